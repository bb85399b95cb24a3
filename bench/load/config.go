package load

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"millrace/bench/dial"
)

// A Driver is the client that carries the load.
type Driver string

// The drivers.
const (
	Franz Driver = "franz" // stock franz-go
	Lean  Driver = "lean"  // batches built in place, on raw connections
)

// Acks is what a producer waits for.
type Acks string

// Kafka's acknowledgement levels.
const (
	AcksAll    Acks = "all"
	AcksLeader Acks = "1"
	AcksNone   Acks = "0"
)

// A ReadMode says when the consumers read.
type ReadMode string

// The read modes. Only ReadLive measures end-to-end latency.
const (
	ReadLive  ReadMode = "live"
	ReadAfter ReadMode = "after"
)

// A Check is how closely consumers look at what they read. Anything less than
// CheckContent is for fan-out runs in which checking would be the limit.
type Check string

// The checks. Each includes the next.
const (
	CheckContent Check = "content" // every byte of every record
	CheckCRC     Check = "crc"     // each batch's checksum
	CheckOffsets Check = "offsets" // each batch follows the last, up to the right end
)

// A Burst multiplies the rate for a while. Start counts from the warm-up's end.
type Burst struct {
	Factor float64       `json:"factor"`
	Start  time.Duration `json:"start_ns"`
	Length time.Duration `json:"length_ns"`
}

// Config describes a run. Start from DefaultConfig.
type Config struct {
	Brokers  []string      `json:"brokers"`
	Security dial.Security `json:"-"`
	Driver   Driver        `json:"driver"`

	Topic             string            `json:"topic"` // Must not exist. Empty picks a fresh name.
	Partitions        int               `json:"partitions"`
	ReplicationFactor int               `json:"replication_factor"` // -1 is the broker's default.
	TopicConfig       map[string]string `json:"topic_config,omitempty"`
	Keep              bool              `json:"keep"`

	Rate     int64         `json:"rate"` // Records a second; 0 is as fast as the window allows.
	Warmup   time.Duration `json:"warmup_ns"`
	Duration time.Duration `json:"duration_ns"` // After the warm-up; 0 leaves the end to Records.
	Records  int64         `json:"records"`     // With the warm-up's; 0 leaves the end to Duration.
	Burst    Burst         `json:"burst,omitzero"`

	Payload    Payload `json:"payload"`
	RecordSize int     `json:"record_size"`
	Seed       uint64  `json:"seed"`

	Connections  int           `json:"connections"`   // Producers, each with one connection per leader.
	InFlight     int           `json:"in_flight"`     // Unanswered requests per connection.
	BatchBytes   int           `json:"batch_bytes"`   // Before compression. A batch has at least one record.
	RequestBytes int           `json:"request_bytes"` // A request has at least one batch.
	Linger       time.Duration `json:"linger_ns"`
	Acks         Acks          `json:"acks"`
	Idempotent   bool          `json:"idempotent"` // Applies only with AcksAll.
	Compression  Compression   `json:"compression"`

	Consumers     int      `json:"consumers"`      // Each reads everything.
	SlowConsumers int      `json:"slow_consumers"` // More of them, held to SlowRate and reported apart.
	SlowRate      int64    `json:"slow_rate"`
	Read          ReadMode `json:"read"`
	Check         Check    `json:"check"`
	FetchBytes    int      `json:"fetch_bytes"`
	// CopyBrokers, if set, are another cluster, to which something copies the topic with its
	// offsets. The consumers read there, so the copy must exist before the run.
	CopyBrokers []string `json:"copy_brokers,omitempty"`

	// Timeout is how long the run may make no progress, or lag its schedule.
	Timeout time.Duration `json:"timeout_ns"`
	// Stop, once closed, ends a run that has a rate with the records that are due by then.
	Stop <-chan struct{} `json:"-"`
	// OnSample, if set, gets each second of the timeline as it ends.
	OnSample func(Sample) `json:"-"`
	// OnAcks, if set, is lent that second's latencies of acknowledgement just before, if it has any.
	OnAcks func(micros *hdrhistogram.Histogram) `json:"-"`
	// OnWindow, if set, is called with true when the warm-up ends, and with false
	// when the load does. Result.CPU covers the same time.
	OnWindow func(open bool) `json:"-"`
}

// DefaultConfig is a short, moderate run. It lacks only Brokers.
func DefaultConfig() Config {
	return Config{
		Driver: Franz, Partitions: 16, ReplicationFactor: -1,
		Rate: 100_000, Warmup: 2 * time.Second, Duration: 10 * time.Second,
		Payload: PayloadRandom, RecordSize: 100, Seed: 1,
		Connections: 1, InFlight: idempotentInFlight, BatchBytes: 64 << 10, RequestBytes: 1 << 20,
		Acks: AcksAll, Idempotent: true, Compression: "none",
		Consumers: 1, Read: ReadLive, Check: CheckContent, FetchBytes: 16 << 20,
		Timeout: 30 * time.Second,
	}
}

const (
	idempotentInFlight = 5 // franz-go's fixed limit for an idempotent producer.
	maxBytes           = 64 << 20
	maxRate            = 1_000_000_000
	maxConsumers       = 10_000
	maxDuration        = 72 * time.Hour
)

// Validate reports everything that is wrong with c.
func (c *Config) Validate() error {
	errs := []error{
		oneOf("driver", c.Driver, Franz, Lean),
		oneOf("payload", c.Payload, PayloadRandom, PayloadJSON),
		oneOf("acks", c.Acks, AcksAll, AcksLeader, AcksNone),
		oneOf("compression", c.Compression, "none", "gzip", "snappy", "lz4", "zstd"),
		oneOf("read", c.Read, ReadLive, ReadAfter),
		oneOf("check", c.Check, CheckContent, CheckCRC, CheckOffsets),
		within("partitions", c.Partitions, 1, maxStreams),
		within("replication factor", c.ReplicationFactor, -1, 1<<15-1),
		within("rate", c.Rate, 0, maxRate),
		within("warm-up", c.Warmup, 0, maxDuration),
		within("duration", c.Duration, 0, maxDuration),
		within("records", c.Records, 0, maxSequence),
		within("record size", c.RecordSize, c.Payload.minSize(), maxBytes),
		within("connections", c.Connections, 1, maxStreams),
		within("in-flight", c.InFlight, 1, 1024),
		within("batch bytes", c.BatchBytes, 1, maxBytes),
		within("request bytes", c.RequestBytes, 1, maxBytes),
		within("linger", c.Linger, 0, min(time.Minute, max(c.Timeout/2, 0))),
		within("consumers", c.Consumers, 0, maxConsumers),
		within("slow consumers", c.SlowConsumers, 0, maxConsumers),
		within("fetch bytes", c.FetchBytes, 1, maxBytes),
		within("timeout", c.Timeout, time.Second, time.Hour),
		need(len(c.Brokers) > 0, "no broker given"),
		need(c.Duration != 0 || c.Records != 0, "the run needs a duration or a number of records"),
		need(c.Check == CheckContent || c.Driver == Lean && c.Read == ReadAfter,
			"only the lean driver, reading afterwards, can check less than content"),
		need(c.Stop == nil || c.Rate > 0, "only a run with a rate can be stopped"),
		need(c.SlowConsumers == 0 || c.SlowRate > 0, "slow consumers need a slow rate"),
		need(c.Driver != Franz || !c.idempotent() || c.InFlight == idempotentInFlight,
			"an idempotent franz-go keeps 5 requests in flight: turn idempotence off or use the lean driver"),
	}
	if c.Burst != (Burst{}) {
		errs = append(errs,
			need(c.Rate > 0, "a burst needs a rate"),
			within("burst factor", c.Burst.Factor, 0.001, 1000),
			within("burst start", c.Burst.Start, 0, maxDuration),
			within("burst length", c.Burst.Length, time.Millisecond, maxDuration),
			need(c.Duration == 0 || c.Burst.Start < c.Duration, "the burst starts after the run's end"))
	}
	return errors.Join(errs...)
}

func (c *Config) idempotent() bool { return c.Idempotent && c.Acks == AcksAll }

func oneOf[T ~string](name string, v T, allowed ...T) error {
	if slices.Contains(allowed, v) {
		return nil
	}
	return fmt.Errorf("%s is %q, but must be one of %q", name, v, allowed)
}

func within[T ~int | ~int64 | ~float64](name string, v, lo, hi T) error {
	if lo <= v && v <= hi {
		return nil
	}
	return fmt.Errorf("%s is %v, but must be from %v to %v", name, v, lo, hi)
}

func need(ok bool, complaint string) error {
	if ok {
		return nil
	}
	return errors.New(complaint)
}
