package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"millrace/ci/history"
)

// window is how many of a writer's records to one partition may await their answer.
// Past it, the writer skips its turns.
const window = 200

// A writer feeds one producer.
type writer struct {
	*Traffic
	id       int32
	client   Client
	producer producer
	lanes    map[place]*lane
}

// A lane is a writer's progress in one partition.
type lane struct {
	waiting int
	acked   int32 // One more than the highest sequence acknowledged.
	goal    int32 // The sequence that AwaitProgress waits for.
	lastAck time.Time
	gap     time.Duration
}

func (tr *Traffic) addWriter(client Client) {
	w := &writer{Traffic: tr, id: int32(len(tr.writers)), client: client, lanes: map[place]*lane{}}
	for p, h := range tr.partitions {
		h.Writers = append(h.Writers, history.Writer{Idempotent: client != Librdkafka || tr.cfg.Idempotent})
		w.lanes[p] = new(lane)
	}
	w.producer = w.connect()
	tr.writers = append(tr.writers, w)
}

func (w *writer) String() string { return fmt.Sprintf("writer %d (%s)", w.id, w.client) }

func (w *writer) history(p place) *history.Writer { return &w.partitions[p].Writers[w.id] }

func (w *writer) write(ctx context.Context) {
	for pause(ctx, rand.N(2*w.cfg.Interval)) {
		for _, p := range w.places {
			if sequence, ok := w.take(p); ok {
				w.producer.send(p, sequence, p.value(history.ID{Writer: w.id, Sequence: sequence}))
			}
		}
	}
}

func (w *writer) take(p place) (sequence int32, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lanes[p].waiting == window {
		return 0, false
	}
	w.lanes[p].waiting++
	w.history(p).Sent++
	return w.history(p).Sent - 1, true
}

func (w *writer) acknowledged(p place, sequence int32, offset int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h, l, now := w.history(p), w.lanes[p], time.Now()
	h.Acks = append(h.Acks, history.Sighting{ID: history.ID{Writer: w.id, Sequence: sequence}, Offset: offset})
	if l.acked > 0 {
		l.gap = max(l.gap, now.Sub(l.lastAck))
	}
	l.waiting, l.acked, l.lastAck = l.waiting-1, max(l.acked, sequence+1), now
}

// failed takes an error that the client showed its user. No fault lasts as long as a
// client retries, so there must be none.
func (w *writer) failed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(fmt.Errorf("%v: %w", w, err))
}

func (w *writer) setGoals() {
	for p, l := range w.lanes {
		l.goal = w.history(p).Sent
	}
}

func (w *writer) shortOfGoals() error {
	for p, l := range w.lanes {
		if l.acked <= l.goal {
			return fmt.Errorf("%v has no answer for record %d of %v", w, l.acked, p)
		}
	}
	return nil
}

// A Gap is the longest that a writer went without an acknowledgement in any one partition.
type Gap struct {
	Client    Client
	Partition string
	Length    time.Duration
}

// Gaps returns each writer's since the last call. Call AwaitProgress first, so that none is open.
func (tr *Traffic) Gaps() (gaps []Gap) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, w := range tr.writers {
		longest := Gap{Client: w.client}
		for p, l := range w.lanes {
			if l.gap > longest.Length {
				longest.Partition, longest.Length = p.String(), l.gap
			}
			l.gap = 0
		}
		gaps = append(gaps, longest)
	}
	return gaps
}
