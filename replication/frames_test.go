package replication

import (
	"testing"

	"millrace/engine/batch"
	"millrace/engine/format"
)

// connectedRig has one committed record, and open links.
func connectedRig(t *testing.T) *rig {
	r := newRig(t, nil)
	r.nodes[0].send(10, nil).want(nil)
	r.until("a quiet link", func() bool { return r.nodes[1].replica().highWatermark == 1 })
	return r
}

func recordsAt(stream streamID, from, base batch.Offset, epoch batch.Epoch, spoil bool) []byte {
	var builder batch.Builder
	builder.Add(batch.Record{Value: []byte("planted")})
	b, w := builder.Build(), format.Writer(nil)
	if b.Place(base, epoch); spoil {
		b[len(b)-2] ^= 1
	}
	(&part{stream: stream, from: from}).encodeHeader(&w, len(b))
	return append(w, b...)
}

func TestFollowerChecksWhatItIsSent(t *testing.T) {
	for name, c := range map[string]struct {
		from, base batch.Offset
		epoch      batch.Epoch
		spoil, ok  bool
	}{
		"the next batch":       {from: 1, base: 1, ok: true},
		"a gap":                {from: 1, base: 5, ok: true},
		"a part that was lost": {from: 5, base: 5},
		"an offset again":      {from: 1, base: 0},
		"a later epoch":        {from: 1, base: 1, epoch: 1},
		"a bad checksum":       {from: 1, base: 1, spoil: true},
	} {
		r := connectedRig(t)
		leader, follower := r.nodes[0], r.nodes[1].replica()
		feed := leader.replica().leader.follower(1).stream.feed
		leader.do(func() {
			feed.conn.Send(recordsFrame, recordsAt(follower.follower.stream, c.from, c.base, c.epoch, c.spoil))
		})
		r.until("the batch or the end of the link", func() bool { return follower.log.End() > 1 || feed.closed })
		if taken := follower.log.End() > 1; taken != c.ok {
			t.Errorf("%s: taken is %v", name, taken)
		}
	}
}

// Whatever a follower says, the leader goes on, and the link recovers.
func FuzzFrameToLeader(f *testing.F) {
	var w format.Writer
	fetch{grant: 100}.encode(&w)
	(&report{durableEnd: 9}).encode(&w, 1)
	f.Add(fetchFrame, []byte(w))
	w = nil
	request := follow{stream: 9, since: 1, at: EpochOffset{3, 7}}
	request.id.Topic[0] = 1
	request.encode(&w)
	f.Add(followFrame, []byte(w))
	f.Add(unfollowFrame, []byte{0, 0, 0})
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		r := connectedRig(t)
		liar := r.nodes[1]
		conn := liar.links.sources[0].conn
		liar.do(func() { conn.Send(kind, body); conn.CloseAfterSending() })
		r.nodes[0].send(10, nil).want(nil)
	})
}

// Whatever a leader says, the follower keeps to its bounds and does not panic.
func FuzzFrameToFollower(f *testing.F) {
	f.Add(recordsFrame, recordsAt(1, 1, 1, 0, false))
	f.Add(stateFrame, recordsAt(1, 1, 1, 0, false))
	f.Add(cutFrame, []byte{0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0})
	f.Add(endFrame, []byte{0, 0, 0, 1})
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		r := connectedRig(t)
		feed := r.nodes[0].replica().leader.follower(1).stream.feed
		r.nodes[0].do(func() { feed.conn.Send(kind, body); feed.conn.CloseAfterSending() })
		source := r.nodes[1].links.sources[0]
		r.until("every frame to be released", func() bool { return feed.closed && source.held == 0 })
		if log := r.nodes[1].replica().log; log.Err() != nil || log.DurableEnd() < 1 {
			t.Fatalf("the follower's log ends at %d, with %v", log.DurableEnd(), log.Err())
		}
	})
}
