package load

import (
	"context"
	"fmt"
	"math"
	"time"

	"millrace/bench/internal/alarm"
)

// pacingStep is the least time between two wake-ups of a producer. Records that
// fall due meanwhile leave together, and the wait counts in their latency.
const pacingStep = 100 * time.Microsecond

// A span is consecutive records of one stream that are sent together.
type span struct {
	first recordID
	index int64 // Of the first, among its producer's records.
	count int
	taken time.Duration
}

// A feed hands one producer its share of the schedule: every Connections-th
// record. Like Kafka's default partitioner, it stays on a partition for one
// batch's worth of records and then moves to the next.
type feed struct {
	*run
	producer int64
	linger   time.Duration
	alarm    *alarm.Alarm // Nil without a schedule.

	streams []recordID // The next record of each of this producer's streams.
	current int        // Index into streams.
	room    int        // Records left before it moves on.

	next, end int64         // Indexes among this producer's records; end is exclusive.
	now       time.Duration // The latest reading of the clock.
}

// newFeed makes a feed that holds a partial batch back for up to linger.
func newFeed(ctx context.Context, r *run, producer int, linger time.Duration) (*feed, error) {
	f := &feed{run: r, producer: int64(producer), linger: linger, room: r.batchRecords}
	for s := producer; s < len(r.data.Streams); s += r.cfg.Connections {
		f.streams = append(f.streams, firstID(s))
	}
	f.end = f.share(r.plannedRecords())
	if r.schedule == nil {
		return f, nil
	}
	var err error
	if f.alarm, err = alarm.New(); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, f.alarm.Close)
	return f, nil
}

// plannedRecords is the most that the run will write.
func (r *run) plannedRecords() int64 {
	n := int64(math.MaxInt64 / 2)
	if r.cfg.Records > 0 {
		n = r.cfg.Records
	}
	if r.schedule != nil && r.cfg.Duration > 0 {
		n = min(n, r.schedule.dueBy(r.cfg.Warmup+r.cfg.Duration-1))
	}
	return n
}

// share is how many of the run's first n records are this producer's.
func (f *feed) share(n int64) int64 {
	producers := int64(f.cfg.Connections)
	return (n - f.producer + producers - 1) / producers
}

// requestBatches is the most batches in one request, each for another partition.
func (f *feed) requestBatches() int {
	return max(1, min(len(f.streams), f.cfg.RequestBytes/batchSize(f.batchRecords, f.cfg.RecordSize)))
}

// partition is where the next span goes.
func (f *feed) partition() int32 { return f.data.partitionOf(f.streams[f.current].stream()) }

func (f *feed) scheduled(index int64) time.Duration {
	return f.schedule.due(index*int64(f.cfg.Connections) + f.producer)
}

// due is the intended send time of a span's i-th record. Without a schedule,
// that is when the window had room for it. Any goroutine may call it.
func (f *feed) due(s span, i int) time.Duration {
	if f.schedule == nil {
		return s.taken
	}
	return f.scheduled(s.index + int64(i))
}

// more reports whether records remain to be sent.
func (f *feed) more() bool {
	if f.schedule == nil && f.cfg.Duration > 0 && f.now >= f.cfg.Warmup+f.cfg.Duration {
		return false
	}
	select {
	case <-f.cfg.Stop: // A producer that is behind still owes what was due.
		f.end = min(f.end, f.share(f.schedule.dueBy(f.elapsed())))
	default:
	}
	return f.next < f.end
}

// readyAt is when the next span has filled its batch or lingered long enough.
func (f *feed) readyAt() time.Duration {
	last := min(f.next+int64(f.room), f.end) - 1
	return min(f.scheduled(f.next)+f.linger, f.scheduled(last))
}

// ready reports whether a span could be taken when the clock was last read.
func (f *feed) ready() bool {
	return f.next < f.end && (f.schedule == nil || f.readyAt() <= f.now)
}

func (f *feed) readClock() { f.now = f.elapsed() }

// await sleeps until the feed is ready. It must have more.
func (f *feed) await() error {
	if f.schedule == nil {
		return nil
	}
	if !f.ready() {
		wake := max(f.readyAt(), f.now+pacingStep)
		for f.readClock(); f.now < wake; f.readClock() {
			if err := f.alarm.Sleep(wake - f.now); err != nil {
				return err
			}
		}
	}
	if f.now-f.scheduled(f.next) > f.cfg.Timeout {
		return fmt.Errorf("the rate was not held: sending fell more than %v behind the schedule", f.cfg.Timeout)
	}
	return nil
}

// take returns up to limit records that are due. The feed must be ready.
func (f *feed) take(limit int) span {
	end := f.end
	if f.schedule != nil {
		end = min(end, f.share(f.schedule.dueBy(f.now)))
	}
	count := int(min(end-f.next, int64(min(limit, f.room))))
	s := span{first: f.streams[f.current], index: f.next, count: count, taken: f.now}

	f.next += int64(count)
	f.streams[f.current] += recordID(count)
	if f.room -= count; f.room == 0 {
		f.current, f.room = (f.current+1)%len(f.streams), f.batchRecords
	}
	f.sent.Add(int64(count))
	return s
}

// acknowledge records that the broker answered for s at now. One goroutine at a
// time may call it with the same tally.
func (f *feed) acknowledge(t *tally, s span, now time.Duration) {
	for i := range s.count {
		t.note(f.due(s, i))
	}
	first := t.dues[0]
	f.acks.noteGap(t.last, now)
	t.last = now
	t.flush(f.acks, now)
	if f.schedule != nil {
		f.sendDelays.record(s.taken, []time.Duration{first})
	}
}

// report notes what the producer wrote in the run's dataset.
func (f *feed) report() {
	for _, id := range f.streams {
		f.data.Streams[id.stream()] = id.sequence()
	}
}
