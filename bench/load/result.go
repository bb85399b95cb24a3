package load

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// A Result is what a run measured. That of a failed run has Error set, and its
// figures cover only the records that got through.
type Result struct {
	Config  Config    `json:"config"`
	Dataset Dataset   `json:"dataset"`
	Start   time.Time `json:"start"` // The timeline's zero.
	Error   string    `json:"error,omitempty"`

	// Produced has the acknowledgement latency, and the other two the end-to-end
	// latency if they read live. Each sums over its producers or consumers.
	Produced     *Flow `json:"produced,omitempty"`
	Consumed     *Flow `json:"consumed,omitempty"`
	SlowConsumed *Flow `json:"slow_consumed,omitempty"`
	// SendDelay is how late each group of records was handed to the driver, by
	// its oldest: pacing, a full window, and the lean driver's linger. It is part
	// of the other latencies.
	SendDelay *Latency `json:"send_delay,omitempty"`

	CPU      CPU      `json:"cpu"`
	Timeline []Sample `json:"timeline"`
}

// A Flow is the records that went one way.
type Flow struct {
	Records int64 `json:"records"` // With the warm-up's.
	// Seconds runs from the warm-up's end to the last record's arrival. The rates
	// count what arrived in that time, and only the bytes of values.
	Seconds          float64  `json:"seconds"`
	RecordsPerSecond float64  `json:"records_per_second"`
	BytesPerSecond   float64  `json:"bytes_per_second"`
	Latency          *Latency `json:"latency,omitempty"`
	// LongestGap is the most seconds that any one producer went without an acknowledgement
	// after the warm-up. The lean driver counts each of a producer's connections apart.
	LongestGap float64 `json:"longest_gap_seconds,omitempty"`
}

// Latency describes, in microseconds, the records due after the warm-up.
type Latency struct {
	Count int64   `json:"count"`
	Mean  float64 `json:"mean_us"`
	P50   int64   `json:"p50_us"`
	P90   int64   `json:"p90_us"`
	P99   int64   `json:"p99_us"`
	P999  int64   `json:"p999_us"`
	P9999 int64   `json:"p9999_us"`
	Max   int64   `json:"max_us"`
	Curve []Point `json:"curve"`
	// Histogram is the whole distribution, in HdrHistogram's compressed encoding.
	Histogram string `json:"histogram,omitempty"`
}

// A Point is one point of a percentile curve.
type Point struct {
	Percentile float64 `json:"percentile"`
	Micros     int64   `json:"us"`
}

// CPU is what this whole process used after the warm-up, in seconds.
type CPU struct {
	User    float64 `json:"user_seconds"`
	System  float64 `json:"system_seconds"`
	Elapsed float64 `json:"elapsed_seconds"`
}

// Cores is the average number of processors kept busy.
func (c CPU) Cores() float64 {
	if c.Elapsed <= 0 {
		return 0
	}
	return (c.User + c.System) / c.Elapsed
}

// A Sample is what arrived in one second of a run. The last may be shorter.
type Sample struct {
	End          float64  `json:"end_seconds"`
	Warmup       bool     `json:"warmup,omitempty"` // It began during the warm-up.
	Produced     Activity `json:"produced,omitzero"`
	Consumed     Activity `json:"consumed,omitzero"`
	SlowConsumed Activity `json:"slow_consumed,omitzero"`
	Cores        float64  `json:"cores"`
}

// Activity is one flow's part of a Sample. Latencies are in microseconds.
type Activity struct {
	Records int64 `json:"records"`
	P50     int64 `json:"p50_us,omitempty"`
	P99     int64 `json:"p99_us,omitempty"`
	Max     int64 `json:"max_us,omitempty"`
}

// newLatency returns nil for an empty histogram.
func newLatency(h *hdrhistogram.Histogram) *Latency {
	if h.TotalCount() == 0 {
		return nil
	}
	at := h.ValueAtPercentile
	l := &Latency{
		Count: h.TotalCount(), Mean: h.Mean(), Curve: curve(h),
		P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), P9999: at(99.99), Max: h.Max(),
	}
	if encoded, err := h.Encode(hdrhistogram.V2CompressedEncodingCookieBase); err == nil {
		l.Histogram = string(encoded)
	}
	return l
}

// curve has ten points for each further nine, as far as there are records.
func curve(h *hdrhistogram.Histogram) []Point {
	var points []Point
	for i := 0.0; math.Pow(10, i/10) <= float64(h.TotalCount()); i++ {
		p := 100 - 100/math.Pow(10, i/10)
		points = append(points, Point{p, h.ValueAtPercentile(p)})
	}
	return append(points, Point{100, h.Max()})
}
