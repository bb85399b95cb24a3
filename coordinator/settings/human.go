package settings

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A unit is what an integer setting counts. A unit of time is its own length.
type unit int64

const (
	count   unit = 0
	bytes   unit = 1
	millis       = unit(time.Millisecond)
	seconds      = unit(time.Second)
	minutes      = unit(time.Minute)
	hours        = unit(time.Hour)
)

// Normalize turns a size or time as people write it, such as 512MiB or 2d, into
// the plain integer that the setting named key takes. Any other
// value, and any value of an unknown key, passes through.
func Normalize(key, value string) (string, error) {
	d := cmp.Or(Topics.byName[key], Brokers.byName[key], GroupSettings.byName[key])
	if _, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err == nil || d == nil || d.unit == count {
		return value, nil
	}
	n, err := d.unit.parse(value)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	return strconv.FormatInt(n, 10), nil
}

func (u unit) parse(text string) (int64, error) {
	if u == bytes {
		return ParseSize(text)
	}
	d, err := ParseDuration(text)
	if err == nil && int64(d)%int64(u) != 0 {
		err = fmt.Errorf("%q is not a multiple of %v, the setting's unit", text, time.Duration(u))
	}
	return int64(d) / int64(u), err
}

var sizeSyntax = regexp.MustCompile(`^(\d+|\d{1,3}(,\d{3})+)(\.\d+)? *[A-Za-z]*$`)

// ParseSize reads a number of bytes such as 4096, 512MiB or 1 GB.
func ParseSize(text string) (int64, error) {
	text = strings.TrimSpace(text)
	n, err := humanize.ParseBytes(text)
	// The library drops every comma, and would read 1,5GB as 15GB.
	if err != nil || n > math.MaxInt64 || !sizeSyntax.MatchString(text) {
		return 0, fmt.Errorf("%.80q is not a size such as 4096, 512MiB or 1GB", text)
	}
	return int64(n), nil
}

var durationTerm = regexp.MustCompile(`^ *([\d.]+) *([A-Za-zµ]+) *`)

// ParseDuration reads a time such as 500ms, 1h30m, 2d or 1w, in any letter case.
func ParseDuration(text string) (time.Duration, error) {
	if strings.TrimSpace(text) == "0" {
		return 0, nil
	}
	var total time.Duration
	for rest := text; ; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			break
		}
		if term[2] == "M" && rest == text && len(term[0]) == len(text) {
			return 0, fmt.Errorf("%.80q may be months or minutes; write minutes as m, and months in days", text)
		}
		d, ok := parseTerm(term[1], strings.ToLower(term[2]))
		if !ok || d > math.MaxInt64-total {
			break
		}
		if total, rest = total+d, rest[len(term[0]):]; rest == "" {
			return total, nil
		}
	}
	return 0, fmt.Errorf("%.80q is not a time such as 500ms, 90s, 1h30m, 2d or 1w", text)
}

func parseTerm(number, suffix string) (time.Duration, bool) {
	factor := int64(1)
	switch suffix {
	case "d":
		suffix, factor = "h", 24
	case "w":
		suffix, factor = "h", 7*24
	}
	d, err := time.ParseDuration(number + suffix)
	return time.Duration(int64(d) * factor), err == nil && int64(d) <= math.MaxInt64/factor
}
