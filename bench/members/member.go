package members

import (
	"context"
	"fmt"
	"sync"
	"time"

	"millrace/bench/machine"

	"millrace/bench/dial"
)

// The Java client's defaults.
const (
	sessionTimeoutMillis   = 45_000
	rebalanceTimeoutMillis = 300_000
)

// A dialect is one member's side of a group protocol.
type dialect interface {
	// beat does what is due, and returns the time until more is.
	beat() (time.Duration, error)
	leave() error
}

// A member has one connection, which its heartbeats and its commits take in turns.
type member struct {
	group  *Group
	number int
	dialect

	stopBeats  context.CancelFunc
	beatsEnded chan struct{}

	mu sync.Mutex
	*dial.Conn
	id string
	holding
}

func (g *Group) connect(number int) (*member, error) {
	c, err := connect(g.ctx, g.cfg.Addr)
	if err != nil {
		return nil, fmt.Errorf("connecting member %d: %w", number, err)
	}
	m := &member{group: g, number: number, Conn: c}
	if m.dialect = (&classic{m}); g.cfg.Protocol == Consumer {
		m.dialect = newConsumer(m)
	}
	return m, nil
}

// start joins the group, and keeps the member in it until stop.
func (m *member) start() {
	ctx, cancel := context.WithCancel(m.group.ctx)
	m.stopBeats, m.beatsEnded = cancel, make(chan struct{})
	go func() {
		defer close(m.beatsEnded)
		for {
			m.mu.Lock()
			pause, err := m.beat()
			m.mu.Unlock()
			if m.failed(err) || machine.Sleep(ctx, pause) != nil {
				return
			}
		}
	}()
}

// stop waits for the heartbeat that is under way, if any.
func (m *member) stop() {
	m.stopBeats()
	<-m.beatsEnded
}

// failed ends the whole group's run if there is an error.
func (m *member) failed(err error) bool {
	if err != nil {
		m.group.fail(fmt.Errorf("member %d: %w", m.number, err))
	}
	return err != nil
}

func (m *member) hold(h holding) error {
	m.holding = h
	return m.group.ledger.hold(m.number, h)
}
