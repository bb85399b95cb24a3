package cli

import (
	"errors"
	"math"
	"strings"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
	"millrace/tools/cli/rate"
)

const (
	minThrottle = 1 << 10
	unthrottled = math.MaxInt64 // Kafka's settings have no word for it.

	throttleWords = "; none is no limit, and default removes a stored one"
)

// A throttle is a flag that holds bytes a second. Zero is the default, which is not always unlimited.
type throttle struct {
	given bool
	rate  int64
}

func (t *throttle) Type() string   { return "rate" }
func (t *throttle) String() string { return "" }

func (t *throttle) Set(text string) error {
	if *t = (throttle{given: true}); strings.EqualFold(text, "default") {
		return nil
	}
	switch n, err := rate.Parse(access.FetchBytes, text); {
	case err != nil:
		return err
	case n == 0 || n >= unthrottled:
		t.rate = unthrottled
	case n < minThrottle:
		return errors.New(`give at least 1KiB/s, or "none"`)
	default:
		t.rate = int64(n)
	}
	return nil
}

// throttledTo completes "the moves stay".
func throttledTo(rate int64) string {
	if rate == unthrottled {
		return "unlimited"
	}
	return "limited to " + display.Size(rate) + " a second"
}
