package rate

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

// None lifts a limit.
const None = "none"

var (
	bits    = regexp.MustCompile(`([KMGT]i?b|(?i:bps|bits?))$`)
	number  = regexp.MustCompile(`^\d*\.?\d+$`)
	periods = map[string]float64{"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
)

// Parse reads 10MB/s or 10MiB for bytes, 50% for request time, and 5, 5/s or 30/min for the rest. None is zero.
func Parse(kind access.QuotaKind, text string) (float64, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, None) {
		return 0, nil
	}
	amount, period, periodic := strings.Cut(text, "/")
	seconds := periods[strings.ToLower(strings.TrimSpace(period))]
	if !periodic {
		seconds = 1
	} else if seconds == 0 || kind == access.RequestTime {
		return 0, notARate(kind)
	}
	n, err := parseAmount(kind, strings.TrimSpace(amount))
	if err != nil {
		return 0, err
	}
	if n /= seconds; isBytes(kind) {
		n = math.Round(n)
	}
	if n == 0 {
		return 0, fmt.Errorf("a rate is above 0; %q lifts the limit", None)
	}
	return n, kind.Check(access.Entity{}, n)
}

func parseAmount(kind access.QuotaKind, text string) (float64, error) {
	if isBytes(kind) {
		if bits.MatchString(text) {
			return 0, fmt.Errorf("%.80q may mean bits; give bytes, such as 10MB/s", text)
		}
		n, err := settings.ParseSize(text)
		if err != nil {
			return 0, notARate(kind)
		}
		return float64(n), nil
	}
	if kind == access.RequestTime {
		text = strings.TrimSpace(strings.TrimSuffix(text, "%"))
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !number.MatchString(text) {
		return 0, notARate(kind)
	}
	return n, nil
}

func isBytes(kind access.QuotaKind) bool {
	return kind == access.ProduceBytes || kind == access.FetchBytes
}

func notARate(kind access.QuotaKind) error {
	example := "a rate such as 5, 5/s or 120/min"
	if isBytes(kind) {
		example = "a rate such as 10MB/s or 10MiB"
	} else if kind == access.RequestTime {
		example = "a share of one thread, such as 50%"
	}
	return fmt.Errorf("give %s, or %q", example, None)
}

// Format writes bytes exactly, and any other rate to six digits.
func Format(kind access.QuotaKind, rate float64) string {
	if isBytes(kind) {
		return Bytes(int64(min(rate, 1<<62))) + "/s"
	}
	rate, _ = strconv.ParseFloat(strconv.FormatFloat(rate, 'g', 6, 64), 64)
	text := strconv.FormatFloat(rate, 'f', -1, 64)
	if kind == access.RequestTime {
		return text + "%"
	}
	return text + "/s"
}

// Bytes writes a size in the largest unit that divides it, so that 10MB and 10MiB both come back as they were given.
func Bytes(n int64) string {
	for _, unit := range []struct {
		name string
		size int64
	}{{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}} {
		if n > 0 && n%unit.size == 0 {
			return humanize.Comma(n/unit.size) + " " + unit.name
		}
	}
	return humanize.Comma(n) + " B"
}
