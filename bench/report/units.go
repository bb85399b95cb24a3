package report

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// A unit is how a metric is shown. A metric keeps one unit everywhere, so that a column
// can be read without looking at each cell's suffix.
type unit struct {
	name  string
	size  float64 // In the metric's own terms.
	whole bool    // It counts things, so an integer needs no decimals.
}

var (
	micros       = unit{name: "µs", size: 1}
	millis       = unit{name: "ms", size: 1e3}
	seconds      = unit{name: "s", size: 1}
	wholeSeconds = unit{name: "s", size: 1, whole: true}
	recordRate   = unit{name: "records/s", size: 1, whole: true}
	recordYield  = unit{name: "records", size: 1, whole: true}
	commitRate   = unit{name: "commits/s", size: 1, whole: true}
	megabyteRate = unit{name: "MB/s", size: 1e6}
	gigabytes    = unit{name: "GB", size: 1e9}
	mebibytes    = unit{name: "MiB", size: 1 << 20}
	gibibytes    = unit{name: "GiB", size: 1 << 30}
	cores        = unit{name: "cores", size: 1}
	count        = unit{size: 1, whole: true}
	fraction     = unit{size: 1}
	times        = unit{name: "×", size: 1}
	percent      = unit{name: "%", size: 0.01}
	wholeMinutes = unit{name: "min", size: 60, whole: true}
)

// number is v to three significant digits.
func (u unit) number(v float64) string { return u.digits(v, 3) }

func (u unit) digits(v float64, n int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v/u.size, 'e', n-1, 64), 64)
	if rounded == 0 {
		return "0"
	}
	decimals := n - 1 - int(math.Floor(math.Log10(math.Abs(rounded))+1e-9))
	if decimals <= 0 || u.whole && rounded == math.Trunc(rounded) {
		return humanize.Commaf(rounded)
	}
	return strconv.FormatFloat(rounded, 'f', decimals, 64)
}

func (u unit) format(v float64) string { return u.suffix(u.number(v)) }

// formatNear is format with enough digits to tell v from a limit that it is close to.
func (u unit) formatNear(v, limit float64) string {
	n := 3
	for n < 7 && v != limit && u.digits(v, n) == u.digits(limit, n) {
		n++
	}
	return u.suffix(u.digits(v, n))
}

func (u unit) suffix(number string) string {
	if u.name == "" || u == times || u == percent {
		return number + u.name
	}
	return number + " " + u.name
}

// compact is number, with thousands as k and millions as M where the unit is small.
func (u unit) compact(v float64) string {
	small := u == recordRate || u == recordYield || u == commitRate
	if small && v >= 999_500 {
		return fraction.number(v/1e6) + "M"
	}
	if small && v >= 999.5 {
		return fraction.number(v/1e3) + "k"
	}
	return u.number(v)
}
