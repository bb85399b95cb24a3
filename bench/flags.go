package bench

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"millrace/coordinator/settings"
)

func (o *options) declare(f *pflag.FlagSet) {
	f.SortFlags = false
	f.StringVar((*string)(&o.Driver), "driver", string(o.Driver), "franz (stock franz-go) or lean (raw connections)")
	f.Int64Var(&o.Rate, "rate", o.Rate, "records a second; 0 is as fast as the window allows")
	f.DurationVar(&o.Duration, "duration", o.Duration, "how long to measure, after the warm-up")
	f.DurationVar(&o.Warmup, "warmup", o.Warmup, "how long to run before measuring")
	f.Int64Var(&o.Records, "records", 0, "stop after this many records; --duration and --warmup then apply only if given")
	f.Float64Var(&o.Burst.Factor, "burst-factor", 0, "multiply the rate by this during the burst")
	f.DurationVar(&o.Burst.Start, "burst-start", 0, "when the burst starts, after the warm-up")
	f.DurationVar(&o.Burst.Length, "burst-length", 0, "how long the burst lasts")

	f.StringVar(&o.Topic, "topic", "", "name of the topic to create (default a fresh one)")
	f.IntVar(&o.Partitions, "partitions", o.Partitions, "partitions of the topic")
	f.IntVar(&o.ReplicationFactor, "replication-factor", o.ReplicationFactor, "replicas of each partition; -1 is the broker's default")
	f.Var((*settingsFlag)(&o.TopicConfig), "topic-config", "a setting of the topic; repeatable")
	f.BoolVar(&o.Keep, "keep", false, "keep the topic afterwards")

	f.Var((*sizeFlag)(&o.RecordSize), "record-size", "size of each value")
	f.StringVar((*string)(&o.Payload), "payload", string(o.Payload), "random (incompressible) or json")
	f.Uint64Var(&o.Seed, "seed", o.Seed, "seed of the values")
	f.IntVar(&o.Connections, "connections", o.Connections, "producers, each with its own connection")
	f.IntVar(&o.InFlight, "in-flight", o.InFlight, "unanswered requests on each connection")
	f.Var((*sizeFlag)(&o.BatchBytes), "batch-bytes", "largest batch, before compression")
	f.Var((*sizeFlag)(&o.RequestBytes), "request-bytes", "largest Produce request; it holds at least one batch")
	f.DurationVar(&o.Linger, "linger", o.Linger, "how long a batch may wait to fill")
	f.StringVar((*string)(&o.Acks), "acks", string(o.Acks), "all, 1 or 0")
	f.BoolVar(&o.Idempotent, "idempotent", o.Idempotent, "use idempotent producers if acks is all")
	f.StringVar((*string)(&o.Compression), "compression", string(o.Compression), "none, gzip, snappy, lz4 or zstd")

	f.IntVar(&o.Consumers, "consumers", o.Consumers, "consumers, each of which reads everything")
	f.IntVar(&o.SlowConsumers, "slow-consumers", 0, "further consumers, held to --slow-rate")
	f.Int64Var(&o.SlowRate, "slow-rate", 0, "records a second that each slow consumer reads")
	f.StringVar((*string)(&o.Read), "read", string(o.Read), "live (while producing) or after")
	f.StringVar((*string)(&o.Check), "check", string(o.Check), "content; or, for lean consumers that read afterwards, only crc or offsets")
	f.Var((*sizeFlag)(&o.FetchBytes), "fetch-bytes", "largest Fetch response")
	f.StringVar(&o.reread, "reread", "", "write nothing, and read the topic kept by the run whose JSON result is in `FILE`")

	f.DurationVar(&o.Timeout, "timeout", o.Timeout, "fail after this long without progress, or this far behind the schedule")
	f.StringVar(&o.cpuProfile, "cpu-profile", "", "write a CPU profile of the load generator to `FILE`")
}

// applyRecords keeps the default times from cutting short a run of --records.
func (o *options) applyRecords(f *pflag.FlagSet) {
	if o.Records == 0 {
		return
	}
	if !f.Changed("duration") {
		o.Duration = 0
	}
	if !f.Changed("warmup") {
		o.Warmup = 0
	}
}

// A sizeFlag is a number of bytes as people write it.
type sizeFlag int

func (s *sizeFlag) Type() string   { return "SIZE" }
func (s *sizeFlag) String() string { return humanize.IBytes(uint64(*s)) }

func (s *sizeFlag) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt32 {
		return errors.New("want a size such as 100, 1kB or 64KiB")
	}
	*s = sizeFlag(n)
	return nil
}

// A settingsFlag gathers KEY=VALUE pairs. A value may hold commas.
type settingsFlag map[string]string

func (s *settingsFlag) Type() string   { return "KEY=VALUE" }
func (s *settingsFlag) String() string { return "" }

func (s *settingsFlag) Set(text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok || key == "" {
		return errors.New("want KEY=VALUE")
	}
	value, err := settings.Normalize(key, value)
	if err != nil {
		return err
	}
	if *s == nil {
		*s = make(settingsFlag)
	}
	(*s)[key] = value
	return nil
}
