package load_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/internal/testnode"
	"millrace/bench/load"
)

// shortTimeout is for runs that are meant to time out.
const shortTimeout = 2 * time.Second

func smallRun(driver load.Driver) load.Config {
	cfg := load.DefaultConfig()
	cfg.Driver, cfg.Partitions, cfg.BatchBytes = driver, 3, 1024
	cfg.Rate, cfg.Records, cfg.Warmup, cfg.Duration = 0, 2000, 0, 0
	return cfg
}

// eachDriver runs both in one parallel slot, since these tests mostly wait.
func eachDriver(t *testing.T, test func(*testing.T, load.Config)) {
	t.Parallel()
	var wg sync.WaitGroup
	for _, driver := range []load.Driver{load.Franz, load.Lean} {
		wg.Go(func() { t.Run(string(driver), func(t *testing.T) { test(t, smallRun(driver)) }) })
	}
	wg.Wait()
}

func mustRun(t *testing.T, cfg load.Config) *load.Result {
	t.Helper()
	result, err := load.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRunFailsIfItsCopyGetsNothing(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		source, stale := []string{testnode.Start(t, 0)}, []string{testnode.Start(t, 0)}
		cfg.Topic, cfg.Keep = "kept", true
		for _, cfg.Brokers = range [][]string{stale, source} {
			mustRun(t, cfg)
		}

		cfg.CopyBrokers, cfg.Timeout = stale, shortTimeout
		result, err := load.Append(t.Context(), cfg)
		if !errors.Is(err, load.ErrLost) || result == nil || result.Consumed.Records != 0 {
			t.Errorf("it ended with %v, want every record lost", err)
		}
	})
}

func TestAppendReadsBackOnlyWhatItAdds(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Brokers, cfg.Topic, cfg.Keep = []string{testnode.Start(t, 0)}, "kept", true
		mustRun(t, cfg)

		var windows []bool
		cfg.Records, cfg.OnWindow = 500, func(open bool) { windows = append(windows, open) }
		result, err := load.Append(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		if result.Produced.Records != 500 || result.Consumed.Records != 500 {
			t.Errorf("wrote %d and read %d, want 500 of each", result.Produced.Records, result.Consumed.Records)
		}
		if !slices.Equal(windows, []bool{true, false}) {
			t.Errorf("the window went %v", windows)
		}
	})
}

func TestStopEndsARunWithAllThatWasDue(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		stop := make(chan struct{})
		cfg.Brokers, cfg.Rate, cfg.Records, cfg.Duration, cfg.Stop = []string{testnode.Start(t, 0)}, 1000, 0, time.Hour, stop
		cfg.OnSample = func(load.Sample) {
			if stop != nil {
				close(stop) // After a second.
				stop = nil
			}
		}
		if r := mustRun(t, cfg); r.Produced.Records < 1000 || r.Consumed.Records != r.Produced.Records {
			t.Errorf("wrote %d and read %d, want 1000 or more of each", r.Produced.Records, r.Consumed.Records)
		}
	})
}

func topics(t *testing.T, cfg load.Config) []string {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(cfg.Brokers...))
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	listed, err := admin.ListTopics(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return listed.Names()
}

func TestEveryRecordComesBack(t *testing.T) {
	type config = load.Config
	variants := map[string]func(*config){
		"unpaced":           func(*config) {},
		"paced":             func(c *config) { c.Rate, c.Linger = 50_000, time.Millisecond },
		"burst":             func(c *config) { c.Rate, c.Burst = 20_000, load.Burst{Factor: 3, Length: 20 * time.Millisecond} },
		"shared partitions": func(c *config) { c.Connections = 7 },
		"many partitions":   func(c *config) { c.Connections, c.Partitions = 3, 20 },
		"single records":    func(c *config) { c.BatchBytes, c.InFlight, c.Idempotent, c.Records = 1, 1, false, 20 },
		"large records":     func(c *config) { c.RecordSize, c.Records = 300_000, 8 },
		"small fetches":     func(c *config) { c.FetchBytes = 2500 },
		"acks 1":            func(c *config) { c.Acks = load.AcksLeader },
		"acks 0":            func(c *config) { c.Acks = load.AcksNone },
		"fan-out":           func(c *config) { c.Consumers, c.Read = 3, load.ReadAfter },
		"recompressed":      func(c *config) { c.TopicConfig = map[string]string{"compression.type": "zstd"} },
	}
	for _, codec := range []load.Compression{"gzip", "snappy", "lz4", "zstd"} {
		variants[string(codec)] = func(c *config) { c.Compression, c.Payload, c.Records = codec, load.PayloadJSON, 200 }
	}
	eachDriver(t, func(t *testing.T, base config) {
		base.Brokers = []string{testnode.Start(t, 0)}
		for name, vary := range variants {
			t.Run(name, func(t *testing.T) {
				cfg := base
				vary(&cfg)
				r := mustRun(t, cfg)
				if r.Produced.Latency.Count != cfg.Records || r.Consumed.Records != cfg.Records*int64(cfg.Consumers) {
					t.Errorf("timed %d and read %d of %d records", r.Produced.Latency.Count, r.Consumed.Records, cfg.Records)
				}
				if (r.Consumed.Latency != nil) != (cfg.Read == load.ReadLive) {
					t.Errorf("reading %s gave the end-to-end latency %v", cfg.Read, r.Consumed.Latency)
				}
			})
		}
		if left := topics(t, base); len(left) > 0 {
			t.Errorf("topics left behind: %q", left)
		}
	})
}

func TestWarmupIsCheckedButNotTimed(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Brokers = []string{testnode.Start(t, 0)}
		cfg.Rate, cfg.Records, cfg.Warmup, cfg.Duration = 10_000, 0, 30*time.Millisecond, 70*time.Millisecond
		r := mustRun(t, cfg)
		var inTimeline int64
		for _, s := range r.Timeline {
			inTimeline += s.Produced.Records
		}
		got := []int64{r.Consumed.Records, inTimeline, r.Produced.Latency.Count, r.Consumed.Latency.Count}
		if want := []int64{1000, 1000, 700, 700}; !slices.Equal(got, want) {
			t.Errorf("read, in the timeline, and timed twice: %v, want %v", got, want)
		}
	})
}

func TestSlowConsumerIsHeldBackAndReportedApart(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Brokers = []string{testnode.Start(t, 0)}
		cfg.SlowConsumers, cfg.SlowRate, cfg.Read = 1, 2000, load.ReadAfter
		r := mustRun(t, cfg)
		if r.Consumed.Records != cfg.Records || r.SlowConsumed.Records != cfg.Records || r.SlowConsumed.Seconds < 0.5 {
			t.Errorf("consumed %+v, and slowly %+v", r.Consumed, r.SlowConsumed)
		}
	})
}

func TestKeptTopicIsRereadButNeverRewrittenOrDeleted(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Brokers, cfg.Topic, cfg.Keep = []string{testnode.Start(t, 0)}, "kept", true
		kept := mustRun(t, cfg).Dataset

		cfg.Keep = false
		if _, err := load.Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "exists") {
			t.Fatalf("writing to an existing topic: %v", err)
		}
		for _, driver := range []load.Driver{load.Franz, load.Lean} {
			cfg.Driver, cfg.Consumers = driver, 2
			r, err := load.Reread(t.Context(), cfg, kept)
			if err != nil || r.Produced != nil || r.Consumed.Records != 2*cfg.Records {
				t.Fatalf("rereading with %s: %+v, %v", driver, r, err)
			}
		}
		kept.Seed++
		if _, err := load.Reread(t.Context(), cfg, kept); !errors.Is(err, load.ErrChanged) {
			t.Errorf("rereading with another seed: %v", err)
		}
		if got := topics(t, cfg); !slices.Equal(got, []string{"kept"}) {
			t.Errorf("topics: %q", got)
		}
	})
}

func TestInterruptedRunDeletesItsTopic(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		cfg.Brokers, cfg.OnSample = []string{testnode.Start(t, 0)}, func(load.Sample) { interrupt() }
		cfg.Rate, cfg.Records, cfg.Duration = 100, 0, time.Hour
		if _, err := load.Run(ctx, cfg); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the interruption", err)
		}
		if left := topics(t, cfg); len(left) > 0 {
			t.Errorf("topics left behind: %q", left)
		}
	})
}
