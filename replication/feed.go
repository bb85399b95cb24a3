package replication

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"millrace/engine/format"
	"millrace/netio"
	"millrace/replication/peer"
)

// A feed is the leader's end of a link. This file takes in what the follower says, and
// feed_send.go answers.
type feed struct {
	links *links
	conn  *peer.Conn
	node  int32
	pulse pulse
	disks diskContest

	streams map[streamID]*stream
	// credit is the bytes that the follower has granted. One batch may overdraw it, so
	// that one of any size can pass.
	credit int

	due     []*stream   // They may have something to send from memory.
	cold    []*stream   // They wait for a read.
	backlog []*stream   // So do these, which are catching up.
	reads   []*fileRead // The idle ones.
	sending netio.Task
	linger  netio.Timer
	urgent  bool // Something in those must not linger.
	closed  bool
}

func newFeed(k *links, sock peer.Socket, node int32) *feed {
	f := &feed{links: k, node: node, streams: map[streamID]*stream{}}
	f.sending.Run, f.linger.Fire = f.send, f.schedule
	for range maxReads {
		f.reads = append(f.reads, newFileRead(f))
	}
	k.busy++
	f.conn = peer.NewConn(peer.ConnConfig{
		Sys: k.manager.cfg.Sys, Loop: k.manager.loop, Sock: sock, Pool: k.pool, MaxFrame: maxFollowerFrame,
		OnFrame: f.received, OnSent: f.resume, OnClose: f.disconnected,
	})
	return f
}

func (f *feed) received(frame peer.Frame) {
	r, err := format.NewReader(frame.Body), error(nil)
	switch frame.Kind {
	case followFrame:
		if request := readFollow(r); r.Finish() == nil {
			err = f.follow(&request)
		}
	case unfollowFrame:
		if s := f.streams[readStreamID(r)]; s != nil {
			s.close()
		}
	case fetchFrame:
		err = f.fetched(r, (len(frame.Body)-fetchSize)/reportSize)
	case auditFrame, soundFrame:
		err = f.links.takeSubject(f.conn, frame.Kind, r)
	default:
		err = errBadFrame
	}
	if err == nil && r.Finish() != nil || err == nil && f.conn.Queued() > maxBacklog {
		err = errBadFrame
	}
	if err != nil {
		f.links.complain("closed a follower's link", "node", f.node, "cause", err)
		f.conn.Fail(err)
	}
}

// maxBacklog is more than a follower that reads its answers can leave unsent.
const maxBacklog = 4 * maxLeaderFrame

// follow begins a stream, if both ends have the same assignment and their logs agree.
func (f *feed) follow(request *follow) error {
	if f.streams[request.stream] != nil {
		return errors.New("a stream was begun twice")
	}
	var p *progress
	r := f.links.manager.replicas[request.id]
	if r != nil && r.leader != nil && r.leader.epoch == request.leaderEpoch {
		p = r.leader.follower(f.node)
	}
	if p == nil || !p.recorded() || p.Since != request.since {
		f.sendEnd(request.stream)
		return nil
	}
	p.disconnect()
	c, agreed := r.leader.compare(p, request.at)
	if r.leader.yieldsTo(p, request.at.Offset, c.Offset) {
		f.sendEnd(request.stream)
		return nil
	}
	if !agreed {
		w := f.links.message()
		w.Int32(int32(request.stream))
		c.encode(w)
		f.conn.Send(cutFrame, *w)
		return nil
	}
	f.streams[request.stream] = newStream(f, r.leader, p, request)
	now := p.report
	now.durableEnd, now.primedAt, now.full = request.at.Offset, unprimed, request.full
	r.leader.reported(p, now)
	return nil
}

func (f *feed) sendEnd(id streamID) {
	w := f.links.message()
	w.Int32(int32(id))
	f.conn.Send(endFrame, *w)
}

func (f *feed) fetched(r *format.Reader, reports int) error {
	head := readFetch(r)
	if head.grant < 0 {
		return errBadFrame
	}
	f.credit, f.disks.theirs = f.credit+head.grant, head.syncs
	for range reports {
		switch id, now := readReport(r); {
		case f.streams[id] == nil:
		case now.durableEnd > f.streams[id].next:
			return fmt.Errorf("it reports offset %d of %s, which was never sent", now.durableEnd, f.streams[id].log())
		default:
			f.streams[id].leader.reported(f.streams[id].follower, now)
		}
	}
	if head.grant > 0 && f.credit-head.grant <= 0 {
		f.resume()
	}
	return nil
}

func (f *feed) tick() {
	k := f.links
	f.pulse.check(f.conn)
	f.disks.tick(k.manager.syncTimes(), k.manager.cfg.SlowSync)
	if f.conn.Queued() == 0 {
		f.conn.Send(recordsFrame, nil)
	}
}

func (f *feed) disconnected(error) {
	k := f.links
	f.closed = true
	k.manager.loop.StopTimer(&f.linger)
	for _, s := range slices.SortedFunc(maps.Values(f.streams), func(a, b *stream) int { return cmp.Compare(a.id, b.id) }) {
		s.close()
	}
	k.feeds = slices.DeleteFunc(k.feeds, func(other *feed) bool { return other == f })
	k.finished()
}
