package suite

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"millrace/bench/peer"
	"millrace/bench/results"
	"millrace/bench/tally"
)

// counting is what a rig keeps for the stream processors, from round to round.
type counting struct {
	kept   []string // Topics.
	input  tally.Events
	probes int                           // Those that it has had.
	jvms   map[string]*peer.KafkaStreams // By step, so that none shows another's memory.
	warmed []string                      // Contenders' steps.
}

// keep makes a topic outlast its trial, and reports whether that is news.
func (c *counting) keep(topic string) bool { return addOnce(&c.kept, topic) }

func addOnce(set *[]string, item string) (added bool) {
	if added = !slices.Contains(*set, item); added {
		*set = append(*set, item)
	}
	return added
}

func (t *trial) createTopic(ctx context.Context, name string) error {
	return t.broker.With(func(c *peer.Client) error { return c.CreateTopic(ctx, name, tally.Partitions, nil) })
}

// events are written once, for all who count them.
func (t *trial) events(ctx context.Context) (tally.Events, error) {
	if !t.keep(eventsTopic) {
		return t.input, nil
	}
	t.input = tally.NewEvents(int(t.size(countedRecords)))
	if err := t.createTopic(ctx, eventsTopic); err != nil {
		return t.input, err
	}
	return t.input, t.input.Write(ctx, t.broker.Addr, eventsTopic)
}

// counter returns the contender's.
func (t *trial) counter(ctx context.Context, heap int64) (peer.Counter, error) {
	name := t.step.name()
	dir := filepath.Join(t.dir, string(t.Contender), name)
	if t.Contender == results.MillraceStreams {
		return &peer.GoCounter{Binary: t.Counter, Dir: dir}, nil
	}
	if t.jvms[name] == nil {
		jvm, err := peer.StartKafkaStreams(ctx, t.ClassPath, dir, heap)
		if err != nil {
			return nil, err
		}
		if t.jvms == nil {
			t.jvms = map[string]*peer.KafkaStreams{}
		}
		t.jvms[name] = jvm
	}
	return t.jvms[name], nil
}

// warmCounter laps before a contender's first sample of a step. One lap warms the broker's cache for the Go library.
func (t *trial) warmCounter(counter peer.Counter, limit time.Duration, lap func() error) (err error) {
	switch {
	case !addOnce(&t.warmed, string(t.Contender)+" "+t.step.name()):
	case t.Contender == results.KafkaStreams:
		err = t.warmJVM("Kafka Streams", counter.Process(), limit, lap)
	default:
		err = lap()
	}
	if clear(t.Metrics); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	return nil
}
