package console

import (
	"errors"
	"sync"
	"time"

	"millrace/broker"
	"millrace/coordinator/metadata"
)

const (
	maxViewers = 16
	// viewerLinger is how long a viewer outlives its last request.
	viewerLinger = 30 * time.Second
)

var (
	errCrowded = errors.New("too many users are asking the console at once; try again")
	errClosed  = errors.New("the node is stopping")
)

// viewers holds one viewer for each visitor who has a page open.
type viewers struct {
	fresh time.Duration // How long their answers are reused.
	image func() *metadata.Image

	mu     sync.Mutex
	seats  map[broker.Visitor]*seat
	closed bool
}

type seat struct {
	*viewer
	requests int
	used     time.Time
	expiry   *time.Timer
}

// acquire keeps the visitor's viewer open until release.
func (vs *viewers) acquire(visitor broker.Visitor) (*viewer, error) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.closed {
		return nil, errClosed
	}
	s := vs.seats[visitor]
	if s == nil {
		if len(vs.seats) == maxViewers && !vs.evictOldest() {
			return nil, errCrowded
		}
		v, err := newViewer(visitor, vs.image, vs.fresh)
		if err != nil {
			return nil, err
		}
		s = &seat{viewer: v}
		s.expiry = time.AfterFunc(viewerLinger, func() { vs.expire(s) })
		vs.seats[visitor] = s
	}
	s.requests++
	return s.viewer, nil
}

func (vs *viewers) release(v *viewer) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if s := vs.seats[v.visitor]; s != nil {
		s.requests, s.used = s.requests-1, time.Now()
		s.expiry.Reset(viewerLinger)
	}
}

func (vs *viewers) expire(s *seat) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.seats[s.visitor] == s && s.requests == 0 {
		vs.drop(s)
	}
}

func (vs *viewers) evictOldest() bool {
	var oldest *seat
	for _, s := range vs.seats {
		if s.requests == 0 && (oldest == nil || s.used.Before(oldest.used)) {
			oldest = s
		}
	}
	if oldest != nil {
		vs.drop(oldest)
	}
	return oldest != nil
}

func (vs *viewers) drop(s *seat) {
	delete(vs.seats, s.visitor)
	s.expiry.Stop()
	s.client.Close()
}

func (vs *viewers) close() {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.closed = true
	for _, s := range vs.seats {
		vs.drop(s)
	}
}
