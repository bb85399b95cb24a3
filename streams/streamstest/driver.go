// Package streamstest runs an application's topology with no broker, no goroutines and no clock.
//
//	d, err := streamstest.New(app)
//	lines := streamstest.NewInput(d, "lines", streams.String(), streams.String())
//	counts := streamstest.NewOutput(d, "word-counts", streams.String(), streams.Int64())
//	err = lines.Send("", "to be or not to be")
//	records, err := counts.Read()
//
// Each send is one transaction: when it returns, its records have passed through every step and repartition
// topic, and its results show in outputs, in tables' Get and in the application's Stats.
// Time moves only with the records, so a window closes when a later one is sent.
//
// State is kept in memory, whatever the application's Storage, and topics take records of up to 1 MiB.
// A Driver is for one goroutine at a time.
package streamstest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/internal/task"
)

// A Driver stands in for Run and for the broker. It holds nothing that needs closing.
type Driver struct {
	host *host
	now  time.Time // The latest timestamp sent.
}

// An Option changes the topics that a Driver provides.
type Option struct {
	topic      string
	partitions int32
}

// Partitions gives a source or a sink n partitions instead of one.
func Partitions(topic string, n int32) Option { return Option{topic, n} }

// New starts app, which cannot be run again. Like Run, it reports mistakes in building,
// and topics that are not partitioned alike.
func New(app *streams.App, options ...Option) (*Driver, error) {
	if app == nil {
		return nil, errors.New("streamstest: the App is nil")
	}
	d := &Driver{now: time.UnixMilli(0)}
	err := task.Start(app, func(plan *task.Plan) (task.Host, error) {
		partitions, err := partitionCounts(plan, options)
		if err == nil {
			d.host, err = newHost(plan, partitions)
		}
		return d.host, err
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

func partitionCounts(plan *task.Plan, options []Option) (map[string]int32, error) {
	counts := map[string]int32{}
	for _, topic := range slices.Concat(plan.Sources(), plan.Sinks) {
		counts[topic] = 1
	}
	for _, o := range options {
		switch {
		case counts[o.topic] == 0:
			return nil, fmt.Errorf("streamstest: Partitions names topic %q, which is neither a source nor a sink", o.topic)
		case o.partitions < 1:
			return nil, fmt.Errorf("streamstest: topic %s needs at least one partition, not %d", o.topic, o.partitions)
		}
		counts[o.topic] = o.partitions
	}
	return counts, nil
}

// Send appends copies of records to their topics, and then processes them as an application would that found
// them all waiting. Use it for headers, null keys and bytes that should not decode.
//
// A record's key chooses its partition; without one, its Partition does. A zero Timestamp becomes the latest
// sent so far, or the start of 1970.
//
// A bad record that would stop the application undoes the whole send and stops the Driver:
// this and every later send return the [*streams.RecordError].
func (d *Driver) Send(records ...*kgo.Record) error {
	for _, r := range records {
		if err := d.host.check(r); err != nil {
			return err
		}
	}
	copies := make([]*kgo.Record, len(records))
	for i, r := range records {
		c := clone(r)
		if c.Timestamp.IsZero() {
			c.Timestamp = d.now
		}
		c.Timestamp = time.UnixMilli(c.Timestamp.UnixMilli())
		if c.Timestamp.After(d.now) {
			d.now = c.Timestamp
		}
		copies[i] = c
	}
	return d.host.transact(copies)
}

// Read returns what the application has written to a sink or to its dead letters since they were last read.
func (d *Driver) Read(topic string) ([]*kgo.Record, error) {
	if !slices.Contains(d.host.plan.Sinks, topic) {
		return nil, fmt.Errorf("streamstest: the application does not write topic %q; it writes %q", topic, d.host.plan.Sinks)
	}
	records := d.host.written[topic]
	delete(d.host.written, topic)
	return records, nil
}

// Restart rebuilds the steps from committed state, as a crash or a rebalance would. No result should change.
func (d *Driver) Restart() { d.host.open() }

func clone(r *kgo.Record) *kgo.Record {
	c := &kgo.Record{
		Topic: r.Topic, Partition: r.Partition, Timestamp: r.Timestamp,
		Key: slices.Clone(r.Key), Value: slices.Clone(r.Value),
	}
	for _, h := range r.Headers {
		c.Headers = append(c.Headers, kgo.RecordHeader{Key: h.Key, Value: slices.Clone(h.Value)})
	}
	return c
}
