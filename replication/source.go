package replication

import (
	"errors"
	"math"
	"slices"
	"time"

	"millrace/netio"
	"millrace/replication/peer"
)

// A refused call or follow is repeated after a pause that doubles. The first is short,
// since the usual cause is metadata that reaches the leader a moment later.
const minRetry, maxRetry = 2 * time.Millisecond, 400 * time.Millisecond

// A sourceKey names a shard of another node.
type sourceKey struct {
	node  int32
	shard int
}

// A source is the follower's end of a link. This file keeps it connected and speaks for
// the followers, and source_receive.go takes in what the leader sends.
type source struct {
	sourceKey
	links *links

	dial    peer.Dial
	dialing bool
	conn    *peer.Conn // Nil while there is none.
	pulse   pulse

	followers  int
	streams    map[streamID]*follower
	lastStream streamID
	resting    []*follower // They wait for the connection, or for retry.
	retry      netio.Timer
	pause      time.Duration

	// Of the window, granted is with the leader or in flight, and held is in frames here.
	granted, held int
	spare         []*keptFrame
	reporting     []*follower
	fetching      netio.Task
}

func newSource(k *links, at sourceKey) *source {
	s := &source{sourceKey: at, links: k, streams: map[streamID]*follower{}, pause: minRetry}
	s.retry.Fire, s.fetching.Run = s.wakeResting, s.fetch
	return s
}

// rest has f try again later.
func (s *source) rest(f *follower) {
	if !f.resting {
		f.resting, s.resting = true, append(s.resting, f)
	}
	s.retryLater()
}

func (s *source) retryLater() {
	if m := s.links.manager; !s.retry.Pending() && !s.dialing && !m.closed {
		m.loop.After(&s.retry, s.pause)
		s.pause = min(2*s.pause, maxRetry)
	}
}

// hurry is for a new follower, which says that the leader is probably there.
func (s *source) hurry() {
	if s.pause > 2*minRetry {
		s.links.manager.loop.StopTimer(&s.retry)
		s.pause = minRetry
		s.retryLater()
	}
}

func (s *source) wakeResting() {
	s.resting = slices.DeleteFunc(s.resting, func(f *follower) bool { return f.stopped })
	if s.conn == nil {
		s.connect()
		return
	}
	resting := s.resting
	s.resting = nil
	for _, f := range resting {
		f.resting = false
		f.replica.update()
	}
}

func (s *source) connect() {
	if s.followers == 0 || s.dialing {
		return
	}
	k, cfg := s.links, &s.links.manager.cfg
	s.dial = peer.Dial{
		Sys: cfg.Sys, Loop: k.manager.loop, Self: cfg.Self, Addr: k.peers[s.node].Addr, Node: s.node,
		Purpose: peer.Data, Shard: int32(s.shard), Done: s.dialed,
	}
	s.dialing = true
	k.busy++
	s.dial.Start()
}

func (s *source) dialed(sock peer.Socket, _ peer.Hello, err error) {
	k := s.links
	if s.dialing = false; err != nil {
		if errors.As(err, new(peer.Refusal)) {
			k.complain("a leader refused this node", "node", s.node, "cause", err)
		}
		s.retryLater()
		k.finished()
		return
	}
	s.conn = peer.NewConn(peer.ConnConfig{
		Sys: k.manager.cfg.Sys, Loop: k.manager.loop, Sock: sock, Pool: k.pool, MaxFrame: maxLeaderFrame,
		OnFrame: s.received, OnClose: s.disconnected,
	})
	s.pulse, s.granted, s.lastStream = pulse{}, 0, 0
	s.fetch()
	s.wakeResting()
}

func (s *source) disconnected(error) {
	s.conn = nil
	for _, r := range s.links.manager.ordered {
		if f := r.follower; f != nil && f.source == s && f.stream != 0 {
			f.interrupt()
			r.update()
		}
	}
	s.retryLater()
	s.links.finished()
}

func (s *source) hangUp() {
	s.links.manager.loop.StopTimer(&s.retry)
	if s.dial.Abort(); s.conn != nil {
		s.conn.Close()
	}
}

func (s *source) unused() bool { return s.followers == 0 && s.held == 0 && s.conn == nil && !s.dialing }

func (s *source) tick() {
	if s.conn == nil {
		return
	}
	if len(s.resting) == 0 {
		s.pause = minRetry
	}
	s.pulse.check(s.conn)
	s.fetch()
}

// begin sends a follower's position, and returns the id of its stream.
func (s *source) begin(f *follower, request follow) streamID {
	if s.lastStream++; s.lastStream == math.MaxInt32 {
		s.conn.Close()
	}
	request.stream, s.streams[s.lastStream] = s.lastStream, f
	w := s.links.message()
	request.encode(w)
	s.conn.Send(followFrame, *w)
	return request.stream
}

func (s *source) end(id streamID) {
	if delete(s.streams, id); s.conn != nil {
		w := s.links.message()
		w.Int32(int32(id))
		s.conn.Send(unfollowFrame, *w)
	}
}

// window is the bytes that may be outstanding or waiting for the disk. A kept frame's
// buffer may be twice its size.
func (s *source) window() int {
	cfg := &s.links.manager.cfg
	return max(cfg.FetchBytes, min(cfg.FetchBytes*cfg.Fetches, cfg.Memory/2/len(s.links.sources), math.MaxInt32))
}

func (s *source) fetchSoon() { s.links.manager.loop.Defer(&s.fetching) }

// fetch grants what is free of the window, and reports all that this turn has made durable.
func (s *source) fetch() {
	const maxReports = (maxFollowerFrame - fetchSize) / reportSize
	reporting := s.reporting
	for more := s.conn != nil; more; more = len(reporting) > 0 {
		grant, n := min(max(0, s.window()-s.granted-s.held), math.MaxInt32), min(len(reporting), maxReports)
		s.granted += grant
		w := s.links.message()
		fetch{grant, s.links.manager.syncTimes()}.encode(w)
		for _, f := range reporting[:n] {
			if f.agreed { // Otherwise the report is for a stream that has ended.
				f.told.encode(w, f.stream)
			}
		}
		s.conn.Send(fetchFrame, *w)
		reporting = reporting[n:]
	}
	for _, f := range s.reporting {
		f.reporting = false
	}
	s.reporting = slices.Delete(s.reporting, 0, len(s.reporting))
}
