package suite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
	"millrace/bench/tally"
)

const (
	countedRecords = 2_000_000
	restoredKeys   = 1_000_000

	// countingHeap is the knee for Kafka Streams: half of it nearly halves the rate.
	countingHeap = 256 << 20
	// restoringHeap is ample, since only time is compared there.
	restoringHeap = 1 << 30

	// collectorThread is the one in which the JVM's serial collector works.
	collectorThread = "VM Thread"

	eventsTopic = "events"
)

func streamsSteps() []step {
	var counts, restores []step
	for _, state := range results.StateKinds {
		counts = append(counts, step{scenario: results.StreamsCount, variant: state, contenders: counters, measure: windowedCount})
		restores = append(restores, step{scenario: results.StreamsRestore, variant: state, contenders: counters, measure: restore})
	}
	return append(counts, restores...)
}

func windowedCount(ctx context.Context, t *trial) error {
	events, err := t.events(ctx)
	if err != nil {
		return err
	}
	counter, err := t.counter(ctx, countingHeap)
	if err != nil {
		return err
	}
	lap := func() error { return t.countEvents(ctx, counter, events) }
	if err := t.warmCounter(counter, 30*time.Second, lap); err != nil {
		return err
	}
	return lap()
}

// countEvents measures from one commit to another: the first beyond a tenth of the input, and the last.
func (t *trial) countEvents(ctx context.Context, counter peer.Counter, events tally.Events) error {
	t.groups++
	job := t.job(fmt.Sprint("count", t.groups), eventsTopic)
	job.Window, job.Grace = tally.WindowSize, tally.Grace
	err := t.runJob(ctx, counter, job, func(p jobProgress) error {
		skipped, err := p.await(ctx, p.total/10)
		if err != nil {
			return err
		}
		if skipped == p.total {
			return errors.New("the input took a single commit, which cannot be timed: raise --scale")
		}
		process := counter.Process()
		w, before := t.openWindow(), usageOf(process)
		if _, err := p.await(ctx, p.total); err != nil {
			return err
		}
		m, after := t.Metrics, usageOf(process)
		m[results.CountedPerSecond] = w.rate(float64(p.total - skipped))
		m[results.CounterCores] = w.rate((after.all - before.all).Seconds())
		if t.Contender == results.KafkaStreams {
			m[results.CompilerCores] = w.rate((after.compiler - before.compiler).Seconds())
			m[results.CollectorCores] = w.rate((after.collector - before.collector).Seconds())
			m[results.HeapBytes] = countingHeap
		}
		// A JVM that has run for hours compiles nothing.
		m[results.CounterCPUPerRecord] = (m[results.CounterCores] - m[results.CompilerCores]) / m[results.CountedPerSecond] * 1e6
		m[results.CounterRSS] = float64(process.PeakResident())
		w.close(m)
		return w.err
	})
	if err != nil {
		return err
	}
	return events.Check(ctx, job.Broker, job.Output)
}

// A usage is the CPU time that a process has had.
type usage struct{ all, compiler, collector time.Duration }

func usageOf(p machine.Process) usage {
	return usage{p.CPU(), compilerCPU(p), p.ThreadCPU(collectorThread)}
}

// restore has both kinds of state restored from one changelog, which the contender wrote itself.
func restore(ctx context.Context, t *trial) error {
	counter, err := t.counter(ctx, restoringHeap)
	if err != nil {
		return err
	}
	id := "restore-" + string(t.Contender)
	job, keys := t.job(id, id+"-keys"), tally.NewKeys(int(t.size(restoredKeys)))
	if t.keep(job.Input) {
		t.keep(job.Changelog())
		if err := t.createTopic(ctx, job.Input); err != nil {
			return err
		}
		if err := t.countKeys(ctx, counter, job, keys); err != nil {
			return fmt.Errorf("building the state: %w", err)
		}
	}
	lap := func() error {
		t.probes++
		return t.countKeys(ctx, counter, job, keys.Probe(t.probes))
	}
	if err := t.warmCounter(counter, 5*time.Second, lap); err != nil {
		return err
	}
	return lap()
}

// countKeys measures from the beginning of a job, without local state, until it has counted the keys.
func (t *trial) countKeys(ctx context.Context, counter peer.Counter, job peer.Job, keys tally.Keys) error {
	if err := keys.Write(ctx, job.Broker, job.Input); err != nil {
		return err
	}
	err := t.runJob(ctx, counter, job, func(p jobProgress) error {
		_, err := p.await(ctx, p.total)
		t.Metrics[results.RestoreSeconds] = time.Since(p.began).Seconds()
		return err
	})
	if err != nil {
		return err
	}
	return keys.Check(ctx, job.Broker, job.Output)
}

func (t *trial) job(id, input string) peer.Job {
	job := peer.Job{Broker: t.broker.Addr, ID: id, Input: input, Output: topic}
	if t.Variant == results.OnDisk {
		job.StateDir = filepath.Join(t.dir, "state")
	}
	return job
}

// runJob lets watch follow a job that has an empty output and no local state.
func (t *trial) runJob(ctx context.Context, counter peer.Counter, job peer.Job, watch func(jobProgress) error) error {
	if err := errors.Join(t.broker.DeleteTopics(ctx, t.kept...), t.createTopic(ctx, job.Output), t.host.Settle(ctx)); err != nil {
		return err
	}
	return t.broker.With(func(c *peer.Client) error {
		ends, err := c.Ends(ctx, job.Input)
		if err != nil {
			return err
		}
		p := jobProgress{client: c, counter: counter, job: job, began: time.Now()}
		for _, end := range ends {
			p.total += end
		}
		if err := counter.Begin(job); err != nil {
			return err
		}
		return errors.Join(watch(p), counter.End(ctx), os.RemoveAll(job.StateDir))
	})
}

// A jobProgress follows a job by the offsets that its transactions commit.
type jobProgress struct {
	client  *peer.Client
	counter peer.Counter
	job     peer.Job
	began   time.Time
	total   int64 // The records in its input.
}

// await returns the records that are committed, as soon as they are at least so many.
func (p jobProgress) await(ctx context.Context, records int64) (committed int64, err error) {
	var unanswered error
	err = machine.Await(ctx, "the count", 10*time.Millisecond, 3*time.Minute, func() bool {
		committed, unanswered = p.client.Committed(ctx, p.job.ID, p.job.Input)
		return committed >= records || p.counter.Exited() != nil
	})
	if err != nil {
		return 0, fmt.Errorf("%w: it is at %d of %d records: %s", errors.Join(err, unanswered), committed, p.total, p.counter.LastWords())
	}
	return committed, p.counter.Exited()
}
