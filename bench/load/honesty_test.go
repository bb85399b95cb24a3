package load_test

import (
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/internal/testnode"
	"millrace/bench/load"
)

// start puts p in front of a new broker, and points cfg at it.
func (p *proxy) start(t *testing.T, cfg *load.Config) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p.t, p.listener = t, listener
	go p.serve(testnode.Start(t, listener.Addr().(*net.TCPAddr).Port))
	t.Cleanup(p.die)
	cfg.Brokers = []string{listener.Addr().String()}
}

// onFirstProduce calls f once, before the first records go to the broker.
func (p *proxy) onFirstProduce(f func()) {
	var once sync.Once
	p.onProduce = func(batches []byte) []byte {
		once.Do(f)
		return batches
	}
}

// The window holds 40 records of the 2,000. A client that timed records from
// when it sent them would see the pause in those 40 and nowhere else.
func TestPauseIsChargedToEveryRecordItDelayed(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Rate, cfg.RequestBytes = 2000, 1
		var p proxy
		p.onFirstProduce(func() {
			p.gate.Lock()
			time.AfterFunc(time.Second, p.gate.Unlock)
		})
		p.start(t, &cfg)
		result := mustRun(t, cfg)

		for name, l := range map[string]*load.Latency{"acknowledgement": result.Produced.Latency, "end-to-end": result.Consumed.Latency} {
			if l.P50 < 490_000 || l.P90 < 890_000 || l.Max < 1_000_000 {
				t.Errorf("%s latency hides the pause: p50 %d, p90 %d, max %d us", name, l.P50, l.P90, l.Max)
			}
		}
		if gap := result.Produced.LongestGap; gap < 1 {
			t.Errorf("the longest gap is %v s", gap)
		}
		if !slices.ContainsFunc(result.Timeline, func(s load.Sample) bool { return s.Produced.Max >= 1_000_000 }) {
			t.Errorf("the timeline hides the pause: %+v", result.Timeline)
		}
	})
}

// tamper edits the fetched batch that holds an offset, given that record's index.
func tamper(offset int64, edit func(records []kmsg.Record, i int) []kmsg.Record) func([]byte) []byte {
	return func(batches []byte) []byte {
		return editBatches(batches, func(b *kmsg.RecordBatch, records []kmsg.Record) []kmsg.Record {
			if i := int(offset - b.FirstOffset); 0 <= i && i < len(records) {
				return edit(records, i)
			}
			return records
		})
	}
}

func drop(records []kmsg.Record, i int) []kmsg.Record { return slices.Delete(records, i, i+1) }

func flipBit(records []kmsg.Record, i int) []kmsg.Record {
	records[i].Value[50] ^= 1
	return records
}

func addKey(records []kmsg.Record, i int) []kmsg.Record {
	records[i].Key = []byte("key")
	return records
}

// replay serves an earlier record's value again, at a proper offset.
func replay(offset int64) func([]byte) []byte {
	var earlier []byte
	remember := tamper(offset-1, func(records []kmsg.Record, i int) []kmsg.Record {
		earlier = records[i].Value
		return records
	})
	repeat := tamper(offset, func(records []kmsg.Record, i int) []kmsg.Record {
		records[i].Value = earlier
		return records
	})
	return func(batches []byte) []byte { return repeat(remember(batches)) }
}

// swapValues reorders the first two records of every batch, leaving their offsets.
func swapValues(batches []byte) []byte {
	return editBatches(batches, func(_ *kmsg.RecordBatch, records []kmsg.Record) []kmsg.Record {
		if len(records) > 1 {
			records[0].Value, records[1].Value = records[1].Value, records[0].Value
		}
		return records
	})
}

func TestTamperingFailsTheRun(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Partitions, cfg.Records, cfg.Linger = 1, 200, 5*time.Millisecond
		for name, tc := range map[string]struct {
			onFetch func([]byte) []byte
			want    error
		}{
			"nothing":    {tamper(100, func(records []kmsg.Record, _ int) []kmsg.Record { return records }), nil},
			"dropped":    {tamper(100, drop), load.ErrLost},
			"changed":    {tamper(100, flipBit), load.ErrChanged},
			"keyed":      {tamper(100, addKey), load.ErrChanged},
			"duplicated": {replay(100), load.ErrDuplicated},
			"reordered":  {swapValues, load.ErrLost},
		} {
			t.Run(name, func(t *testing.T) {
				cfg, p := cfg, proxy{onFetch: tc.onFetch}
				p.start(t, &cfg)
				result, err := load.Run(t.Context(), cfg)
				if !errors.Is(err, tc.want) || (result.Error == "") != (tc.want == nil) {
					t.Fatalf("got %v, want %v", err, tc.want)
				}
			})
		}
	})
}

// No later record betrays the loss of the last.
func TestDroppedLastRecordFailsTheRun(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Partitions, cfg.Records, cfg.Timeout = 1, 200, shortTimeout
		p := proxy{onFetch: tamper(199, drop)}
		p.start(t, &cfg)
		if _, err := load.Run(t.Context(), cfg); !errors.Is(err, load.ErrLost) {
			t.Fatalf("got %v, want lost records", err)
		}
	})
}

func TestLossOnTheWayInFailsARunWithoutConsumers(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Records, cfg.Consumers, cfg.Idempotent = 200, 0, false
		cfg.Linger, cfg.Timeout = 5*time.Millisecond, shortTimeout
		p := proxy{onProduce: func(batches []byte) []byte {
			return editBatches(batches, func(b *kmsg.RecordBatch, records []kmsg.Record) []kmsg.Record {
				b.LastOffsetDelta = 0
				return records[:1]
			})
		}}
		p.start(t, &cfg)
		if _, err := load.Run(t.Context(), cfg); !errors.Is(err, load.ErrLost) {
			t.Fatalf("got %v, want lost records", err)
		}
	})
}

func TestLighterChecksCatchWhatTheyPromise(t *testing.T) {
	breakCRC := func(batches []byte) []byte {
		batches[100] ^= 1
		return batches
	}
	for _, tc := range []struct {
		check   load.Check
		onFetch func([]byte) []byte
		want    error
	}{
		{load.CheckContent, breakCRC, load.ErrChanged},
		{load.CheckCRC, breakCRC, load.ErrChanged},
		{load.CheckCRC, tamper(100, drop), load.ErrLost},
		{load.CheckOffsets, tamper(100, drop), load.ErrLost},
		{load.CheckOffsets, func(batches []byte) []byte { return slices.Concat(batches, batches) }, load.ErrDuplicated},
	} {
		cfg, p := smallRun(load.Lean), proxy{onFetch: tc.onFetch}
		cfg.Read, cfg.Check, cfg.FetchBytes = load.ReadAfter, tc.check, 1
		p.start(t, &cfg)
		if _, err := load.Run(t.Context(), cfg); !errors.Is(err, tc.want) {
			t.Errorf("checking %s: got %v, want %v", tc.check, err, tc.want)
		}
	}
}

func TestRefusedRecordFailsTheRun(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		cfg.Brokers = []string{testnode.Start(t, 0)}
		cfg.RecordSize, cfg.TopicConfig = 2000, map[string]string{"max.message.bytes": "1000"}
		if _, err := load.Run(t.Context(), cfg); !errors.Is(err, kerr.MessageTooLarge) {
			t.Fatalf("got %v, want the broker's refusal", err)
		}
	})
}

func TestRunEndsWhenTheBrokerDoes(t *testing.T) {
	for name, end := range map[string]func(*proxy){
		"dies": (*proxy).die,
		"hangs": func(p *proxy) {
			p.gate.Lock()
			p.t.Cleanup(p.gate.Unlock)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachDriver(t, func(t *testing.T, cfg load.Config) {
				cfg.Rate, cfg.Records, cfg.Duration, cfg.Timeout = 1_000_000, 0, time.Hour, shortTimeout
				var p proxy
				p.onFirstProduce(func() { end(&p) })
				p.start(t, &cfg)
				result, err := load.Run(t.Context(), cfg)
				if result == nil || err == nil || !strings.Contains(result.Error, "may be left behind") {
					t.Fatalf("got %v, want a failed run that names its topic", err)
				}
			})
		})
	}
}
