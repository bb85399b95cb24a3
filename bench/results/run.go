package results

import (
	"slices"
	"time"
)

// A Run is everything that one run of the suite measured.
type Run struct {
	Part    Part      `json:"part,omitempty"`
	Date    time.Time `json:"date"`
	Seconds float64   `json:"seconds"` // How long it took.
	Commit  string    `json:"commit"`  // Of the measured binary; ends in "+" if its tree had changes.
	Machine Machine   `json:"machine"`

	KafkaVersion string   `json:"kafka_version,omitempty"`
	JavaVersion  string   `json:"java_version,omitempty"`
	JVMFlags     []string `json:"jvm_flags,omitempty"`

	MemoryLimit  int64  `json:"memory_limit_bytes"`  // Of each broker's cgroup, with its page cache.
	MemoryBudget int64  `json:"memory_budget_bytes"` // Millrace's --memory.
	Cgroup       string `json:"cgroup"`              // "v1" or "v2"; empty if the limit was not enforced.

	Rounds int     `json:"rounds"`
	Scale  float64 `json:"scale"` // Of windows and sizes; 1 in a full run.
	// Notes are sentences on what was left out or could not be enforced, and why.
	Notes   []string `json:"notes,omitempty"`
	Samples []Sample `json:"samples,omitempty"`
}

// Machine describes where a run took place.
type Machine struct {
	CPU        string `json:"cpu"`
	Cores      int    `json:"cores"`
	Memory     int64  `json:"memory_bytes"`
	Kernel     string `json:"kernel"`
	Filesystem string `json:"filesystem"`
	Device     string `json:"device"`
}

// A Sample is one measurement.
type Sample struct {
	Scenario  Scenario  `json:"scenario"`
	Variant   Variant   `json:"variant,omitempty"`
	Contender Contender `json:"contender"`
	Round     int       `json:"round"` // From 1.

	Metrics  Metrics  `json:"metrics,omitempty"`
	Curve    []Point  `json:"curve,omitempty"`
	Timeline []Second `json:"timeline,omitempty"`
	// Error says why the sample failed. Its figures then do not count.
	Error string `json:"error,omitempty"`
}

// Metrics are a sample's figures.
type Metrics map[Metric]float64

// A Point is one point of a latency curve. Every curve has the same percentiles, ten
// for each further nine from 0 to 99.999, as far as it has records.
type Point struct {
	Percentile float64 `json:"p"`
	Micros     int64   `json:"us"`
}

// A Second is one second of a measured window.
type Second struct {
	Records     int64 `json:"records"` // Acknowledged.
	EndToEndP99 int64 `json:"p99_us,omitempty"`
	AckP50      int64 `json:"ack_p50_us,omitempty"`
	AckP99      int64 `json:"ack_p99_us,omitempty"`
	Slow        bool  `json:"slow,omitempty"` // A disk was throttled.
	Burst       bool  `json:"burst,omitempty"`
	Phase       Phase `json:"phase,omitempty"`
}

// A Phase is what a flooding neighbour does in a second.
type Phase string

// The phases.
const (
	Absent   Phase = "absent"
	Arriving Phase = "arriving" // It connects, logs in and spends the burst that its quota allows.
	Flooding Phase = "flooding"
	Leaving  Phase = "leaving" // It has dropped its connections, and the broker may still be working for it.
)

// Select returns the samples of one case that did not fail, in the order taken.
func (r *Run) Select(s Scenario, v Variant, c Contender) []Sample {
	return slices.DeleteFunc(slices.Clone(r.Samples), func(x Sample) bool {
		return x.Scenario != s || x.Variant != v || x.Contender != c || x.Error != ""
	})
}

// Values returns one metric of those samples, where they have it.
func (r *Run) Values(s Scenario, v Variant, c Contender, m Metric) []float64 {
	var values []float64
	for _, sample := range r.Select(s, v, c) {
		if value, ok := sample.Metrics[m]; ok {
			values = append(values, value)
		}
	}
	return values
}

// Failed returns the samples that have an error.
func (r *Run) Failed() []Sample {
	return slices.DeleteFunc(slices.Clone(r.Samples), func(x Sample) bool { return x.Error == "" })
}
