package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"millrace/broker/wire/mirrorwire"
)

const (
	buffersPerLane  = 2 // One is fetched into while the other is sent.
	appendsInFlight = 64
	piecesPerAppend = 1000
	fetchWait       = 250 * time.Millisecond // A stream that joins an idle lane waits this long at most.
	// fetchSpacing keeps a lane that has caught up from spending a round of system calls on every batch.
	fetchSpacing = 4 * time.Millisecond
)

var errLaneClosed = errors.New("the connections are being renewed")

// A lane is a connection to each end of a route, and three goroutines: one fetches, one sends
// appends straight from the fetch's buffer, and one reads their answers. Nothing is kept for a retry.
type lane struct {
	lanes *lanes
	route route

	joining []*stream // Under the lock of lanes, like load.
	load    int
	streams []*stream // The fetcher's, those that have waited longest first.

	source, target *conn
	free           chan []byte
	fetched        chan haul
	unanswered     chan []piece
}

// A haul is what one fetch has brought.
type haul struct {
	buf    []byte
	pieces []piece
}

func (l *lane) run() {
	ctx, abort := context.WithCancelCause(l.lanes.mirror.life)
	defer abort(nil)
	var helpers sync.WaitGroup
	err := l.connect(ctx)
	if err == nil {
		helpers.Go(func() { l.send(ctx, abort) })
		helpers.Go(func() { l.receive(abort) })
		err = l.fetch(ctx)
		close(l.fetched)
	}
	streams := l.lanes.close(l)
	helpers.Wait() // What was fetched from a source that has died is worth storing.
	for _, s := range streams {
		s.fail(cmp.Or(context.Cause(ctx), err))
	}
}

// connect makes connections that last as long as ctx.
func (l *lane) connect(ctx context.Context) (err error) {
	if l.source, err = l.lanes.mirror.Source.endpoint.dial(ctx, l.route.from); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	context.AfterFunc(ctx, l.source.close)
	if l.target, err = l.lanes.mirror.Target.endpoint.dial(ctx, l.route.to); err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	context.AfterFunc(ctx, l.target.close)
	l.free, l.fetched, l.unanswered = make(chan []byte, buffersPerLane), make(chan haul, buffersPerLane), make(chan []piece, appendsInFlight)
	for range buffersPerLane {
		l.free <- nil
	}
	return nil
}

func (l *lane) fetch(ctx context.Context) error {
	for {
		buf := <-l.free
		maxBytes := l.lanes.muster(l)
		if len(l.streams) == 0 || l.source.expiring() || l.target.expiring() {
			return errLaneClosed
		}
		if cap(buf) > 2*int(maxBytes) {
			buf = nil // The share has shrunk, or a huge batch has passed.
		}
		began := time.Now()
		answers, buf, err := l.source.fetch(l.asks(maxBytes), maxBytes, fetchWait, buf)
		if err != nil {
			return fmt.Errorf("fetching from %s: %w", l.route.from, err)
		}
		pieces, size, behind := l.take(answers)
		l.fetched <- haul{buf, pieces}
		rest := l.lanes.limit.charge(size, time.Now())
		if !behind || size == 0 {
			rest = max(rest, fetchSpacing-time.Since(began))
		}
		if !sleep(ctx, rest) {
			return context.Cause(ctx)
		}
	}
}

// asks share a fetch among the streams that have a backlog.
func (l *lane) asks(maxBytes int32) []fetchAsk {
	behind := int32(0)
	for _, s := range l.streams {
		if s.behind {
			behind++
		}
	}
	each := min(max(maxBytes/max(behind, 1), pieceBytes), maxBytes)
	asks := make([]fetchAsk, len(l.streams))
	for i, s := range l.streams {
		asks[i] = fetchAsk{s.from, s.next, -1, each}
	}
	return asks
}

// take sends the streams that were served to the back, since only the first with records is sure of a whole batch.
func (l *lane) take(answers []fetchAnswer) (pieces []piece, size int, behind bool) {
	var served []*stream
	waiting := l.streams[:0]
	for i, s := range l.streams {
		pieces = s.take(answers[i], size+answers[i].size == 0, pieces)
		size, behind = size+answers[i].size, behind || s.behind
		if len(answers[i].Batches) > 0 {
			served = append(served, s)
		} else {
			waiting = append(waiting, s)
		}
	}
	copy(l.streams[len(waiting):], served)
	return pieces, size, behind
}

// send goes on after a failure, in vain but at once, so that the fetcher never waits for it.
func (l *lane) send(ctx context.Context, abort context.CancelCauseFunc) {
	defer close(l.unanswered)
	var parts []mirrorwire.AppendPartition
	for h := range l.fetched {
		for rest := h.pieces; len(rest) > 0 && ctx.Err() == nil; rest = rest[len(parts):] {
			parts = nextAppend(rest, parts[:0])
			if err := l.target.sendAppend(parts); err != nil {
				abort(fmt.Errorf("appending at %s: %w", l.route.to, err))
				break
			}
			l.unanswered <- rest[:len(parts)]
		}
		l.free <- h.buf
	}
}

// nextAppend takes the pieces that fit one request, which names a partition only once.
func nextAppend(pieces []piece, parts []mirrorwire.AppendPartition) []mirrorwire.AppendPartition {
	size := 0
	for i, p := range pieces {
		if size += p.bytes; i > 0 && (size > pieceBytes || i == piecesPerAppend || p.stream == pieces[i-1].stream) {
			break
		}
		parts = append(parts, mirrorwire.AppendPartition{TopicID: p.stream.to.ID, Partition: p.stream.index, ExpectedEnd: p.from, Batches: p.batches})
	}
	return parts
}

func (l *lane) receive(abort context.CancelCauseFunc) {
	for pieces := range l.unanswered {
		results, err := l.target.receiveAppend(len(pieces))
		if err != nil {
			abort(fmt.Errorf("appending at %s: %w", l.route.to, err))
			l.target.close() // So that no later answer is taken for the one that is missing.
			continue
		}
		for i := range pieces {
			pieces[i].stored(results[i])
		}
	}
}
