package relay

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"millrace/netio"
	"millrace/replication/peer"
)

// A line is the calling end of one connection. Its first failure fails all of its calls.
type line struct {
	relay *Relay
	to    Address
	dial  peer.Dial
	conn  *peer.Conn // Nil while it dials.
	err   error

	calls  []call // Unanswered, oldest first.
	bytes  int
	lastID uint64
	timer  netio.Timer
}

type call struct {
	id       uint64
	size     int
	deadline time.Duration
	unsent   []byte
	done     func([]byte, error)
}

func dial(r *Relay, to Address) *line {
	l := &line{relay: r, to: to}
	l.timer.Fire = func() { l.fail(ErrTimeout) }
	l.dial = peer.Dial{
		Sys: r.cfg.Sys, Loop: r.cfg.Loop, Self: r.cfg.Self, Addr: to.Addr, Node: to.Node, Purpose: peer.Calls, Shard: to.Shard, Done: l.dialed,
	}
	l.dial.Start()
	return l
}

func (l *line) call(request []byte, done func([]byte, error)) error {
	if len(l.calls) == maxCalls || l.bytes+len(request) > maxBytes || len(request) > MaxMessage {
		return ErrBusy
	}
	r := l.relay
	l.lastID++
	c := call{id: l.lastID, size: len(request), deadline: r.cfg.Loop.Elapsed() + r.cfg.Timeout, done: done}
	if body := r.frame(c.id, request); l.conn == nil {
		c.unsent = slices.Clone(body)
	} else {
		l.conn.Send(callFrame, body)
	}
	l.calls, l.bytes = append(l.calls, c), l.bytes+c.size
	l.watchOldest()
	return nil
}

// frame returns a body that is valid until the next is made.
func (r *Relay) frame(id uint64, message []byte) []byte {
	r.scratch = append(binary.BigEndian.AppendUint64(r.scratch[:0], id), message...)
	return r.scratch
}

func (l *line) watchOldest() {
	if loop := l.relay.cfg.Loop; len(l.calls) == 0 {
		loop.StopTimer(&l.timer)
	} else {
		loop.After(&l.timer, l.calls[0].deadline-loop.Elapsed())
	}
}

func (l *line) dialed(sock peer.Socket, _ peer.Hello, err error) {
	if err != nil {
		l.end(err)
		return
	}
	l.conn = l.relay.newConn(sock, l.received, l.end)
	if l.err != nil {
		l.conn.Fail(l.err)
	}
	for i := range l.calls {
		l.conn.Send(callFrame, l.calls[i].unsent)
		l.calls[i].unsent = nil
	}
}

func (l *line) received(f peer.Frame) {
	if f.Kind != answerFrame || len(f.Body) < idSize {
		l.fail(errBadFrame)
		return
	}
	i, ok := slices.BinarySearchFunc(l.calls, binary.BigEndian.Uint64(f.Body), func(c call, id uint64) int { return cmp.Compare(c.id, id) })
	if !ok {
		l.fail(errBadFrame)
		return
	}
	c := l.calls[i]
	l.calls, l.bytes = slices.Delete(l.calls, i, i+1), l.bytes-c.size
	l.watchOldest()
	c.done(f.Body[idSize:], nil)
}

// fail has end run later.
func (l *line) fail(err error) {
	if l.err = cmp.Or(l.err, err); l.conn != nil {
		l.conn.Fail(err)
	} else {
		l.dial.Abort()
	}
}

func (l *line) end(err error) {
	r := l.relay
	l.err = cmp.Or(l.err, err)
	r.cfg.Loop.StopTimer(&l.timer)
	for _, c := range l.calls {
		c.done(nil, l.err)
	}
	r.lines = slices.DeleteFunc(r.lines, func(other *line) bool { return other == l })
	r.reportIfClosed()
}
