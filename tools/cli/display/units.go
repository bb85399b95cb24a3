package display

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Size writes a number of bytes that is not negative, rounded: "512 MiB".
func Size(bytes int64) string {
	return strings.Replace(humanize.IBytes(uint64(bytes)), ".0 ", " ", 1)
}

// Millis writes a number of milliseconds that is not negative, exactly: "1d12h".
func Millis(ms int64) string {
	const day = 24 * time.Hour
	var text string
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		if n := ms / unit.length.Milliseconds(); n > 0 {
			text += strconv.FormatInt(n, 10) + unit.name
			ms %= unit.length.Milliseconds()
		}
	}
	return cmp.Or(text, "0ms")
}

// Setting writes a Kafka setting's value and, for a size or a time, what it
// amounts to: "172800000 (2d)".
func Setting(key, value string) string {
	n, err := strconv.ParseInt(value, 10, 64)
	switch {
	case err != nil || n < 1000 || n == math.MaxInt64:
		return value
	case strings.HasSuffix(key, ".ms"):
		return fmt.Sprintf("%s (%s)", value, Millis(n))
	case strings.HasSuffix(key, ".bytes"):
		return fmt.Sprintf("%s (%s)", value, Size(n))
	default:
		return value
	}
}
