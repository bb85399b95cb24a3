package mirror

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	lanesPerRoute = 4
	// window is the memory for fetched batches. Each lane has a share, so a stuck one starves no other.
	window        = 256 << 20
	maxFetchBytes = 16 << 20
	minFetchBytes = 64 << 10
	// burst is how far a limited mirror may run ahead of its rate.
	burst = 250 * time.Millisecond
)

// A route joins a broker of the source to one of the target.
type route struct{ from, to string }

// lanes deals streams out to the lanes of their routes.
type lanes struct {
	mirror *mirror
	limit  limiter

	mu       sync.Mutex
	byRoute  map[route][]*lane
	count    int
	resuming map[route]*checkQueue
}

// A checkQueue bounds the connections that a route's checks take.
type checkQueue struct {
	turns  chan struct{}
	checks int // Running or waiting.
}

// admit checks a stream, and sets it going.
func (ls *lanes) admit(s *stream) error {
	r := route{s.from.Leader, s.to.Leader}
	turns := ls.enqueue(r)
	defer ls.dequeue(r)
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	if err := s.resume(); err != nil {
		return err
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.byRoute[r]) < lanesPerRoute {
		l := &lane{lanes: ls, route: r}
		ls.byRoute[r] = append(ls.byRoute[r], l)
		ls.count++
		ls.mirror.running.Go(l.run)
	}
	l := slices.MinFunc(ls.byRoute[r], func(a, b *lane) int { return a.load - b.load })
	l.joining = append(l.joining, s)
	l.load++
	return nil
}

func (ls *lanes) enqueue(r route) (turns chan struct{}) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.resuming == nil {
		ls.resuming, ls.byRoute = map[route]*checkQueue{}, map[route][]*lane{}
	}
	if ls.resuming[r] == nil {
		ls.resuming[r] = &checkQueue{turns: make(chan struct{}, maxIdleConns)}
	}
	ls.resuming[r].checks++
	return ls.resuming[r].turns
}

func (ls *lanes) dequeue(r route) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.resuming[r].checks--; ls.resuming[r].checks == 0 {
		delete(ls.resuming, r)
	}
}

// muster brings a lane's streams up to date, and returns how much it may fetch.
func (ls *lanes) muster(l *lane) int32 {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.streams = slices.DeleteFunc(append(l.streams, l.joining...), func(s *stream) bool { return s.ctx.Err() != nil })
	l.joining, l.load = nil, len(l.streams)
	share := float64(window / buffersPerLane)
	if ls.limit.rate > 0 {
		share = min(share, ls.limit.rate*burst.Seconds())
	}
	return int32(min(max(share/float64(max(ls.count, 1)), minFetchBytes), maxFetchBytes))
}

// close takes a lane out of service, and returns all its streams.
func (ls *lanes) close(l *lane) []*stream {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.byRoute[l.route] = slices.DeleteFunc(ls.byRoute[l.route], func(other *lane) bool { return other == l })
	if len(ls.byRoute[l.route]) == 0 {
		delete(ls.byRoute, l.route)
	}
	ls.count--
	return append(l.streams, l.joining...)
}
