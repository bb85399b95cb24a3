package replication

import (
	"time"

	"millrace/engine"
)

// marksLinger is how long a new high watermark waits for batches to ride with. Under
// load that halves the frames, and it delays only consumers that read from a follower.
const marksLinger = time.Millisecond

// A stream is one partition on a feed: the leader's cursor for one follower.
type stream struct {
	id          streamID
	feed        *feed
	leader      *leader
	follower    *progress
	brokerEpoch int64

	next   engine.Offset // All below it has been sent. That says nothing of what is durable.
	cursor engine.Cursor
	told   marks

	// A follower that may have missed batches, to retention or compaction, is primed with
	// the producers and epochs that they would have told of, before it may join the ISR.
	needsState bool
	primedAt   engine.Offset

	// paid is the log's Appended, less the new bytes that the stream has yet to match.
	// Only the backlog is throttled, or a follower of a busy log would never catch up.
	paid int64

	due, cold, throttled, reading, closed bool
}

func newStream(f *feed, l *leader, p *progress, request *follow) *stream {
	log := l.replica.log
	s := &stream{
		id: request.stream, feed: f, leader: l, follower: p, brokerEpoch: request.brokerEpoch,
		next: request.at.Offset, told: marks{highWatermark: -1},
		needsState: !p.InSync || request.at.Epoch == engine.NoEpoch && log.End() > 0, primedAt: unprimed,
		paid: log.Appended(),
	}
	p.stream = s
	s.wake()
	return s
}

func (s *stream) log() *engine.Log { return s.leader.replica.log }

func (s *stream) primed() bool { return !s.needsState && s.follower.primedAt == s.primedAt }

// waitsForOurDisk reports whether it is the leader that holds the follower up.
func (s *stream) waitsForOurDisk() bool {
	return (s.reading || s.cold && len(s.feed.reads) == 0) && s.follower.durableEnd == s.next
}

// catchingUp reports whether the partition can do without the follower for now.
func (s *stream) catchingUp() bool {
	return !s.follower.awaited() && !s.leader.replica.BelowMinInSync()
}

// wake has the stream looked at by the end of this turn.
func (s *stream) wake() {
	s.enqueue()
	s.feed.schedule()
}

func (s *stream) wakeSoon() {
	if f := s.feed; !s.due && !f.linger.Pending() {
		f.links.manager.loop.After(&f.linger, marksLinger)
	}
	s.enqueue()
}

func (s *stream) enqueue() {
	if !s.due && !s.closed {
		s.due, s.feed.due = true, append(s.feed.due, s)
	}
}

// end closes the stream and says so. The follower will ask again if it still should.
func (s *stream) end() {
	s.feed.sendEnd(s.id)
	s.close()
}

func (s *stream) close() {
	s.closed, s.follower.stream = true, nil
	delete(s.feed.streams, s.id)
}

// part begins the stream's next part, and notes that the follower has its marks.
func (s *stream) part() part {
	s.told = s.leader.marks()
	return part{stream: s.id, from: s.next, marks: s.told}
}
