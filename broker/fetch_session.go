package broker

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/engine/batch"
	"millrace/replication"
)

// Session epochs with a meaning of their own (KIP-227).
const (
	openSession = 0
	noSession   = -1
)

// A fetchSession is the partitions that a connection fetches. An incremental
// request changes some of them (KIP-227), and a full one replaces them all.
//
// A session belongs to its connection and ends with it. Clients start a new one
// after reconnecting anyway, and so there is no cache to evict from or to share.
type fetchSession struct {
	fetcher   *fetcher
	id, epoch int32 // The id is zero without a session. The epoch is the next expected.
	byID      bool  // Topics are named by id.
	full      bool  // The current request is.

	weight  int  // The most entries that it has had, or been sent; see fetch_memory.go.
	evicted bool // It ends with the current request.

	entries []*fetchEntry // In the order of the last full request, then of arrival.
	byKey   map[fetchKey]*fetchEntry
	image   *metadata.Image // By which topic names were resolved, and the ACLs asked.
}

type fetchKey struct {
	name      string
	id        [16]byte
	partition int32
}

func (s *fetchSession) init(f *fetcher) { s.fetcher, s.byKey = f, map[fetchKey]*fetchEntry{} }

func (s *fetchSession) shard() *shard { return s.fetcher.conn.shard }

func (s *fetchSession) update(req *wire.Fetch, byID bool) *kerr.Error {
	s.full = req.SessionEpoch == openSession || req.SessionEpoch == noSession
	s.weigh(len(req.Partitions) + len(req.Forgotten))
	switch {
	case s.full:
		s.replace(req, byID)
	case s.id == 0 || req.SessionID != s.id:
		return kerr.FetchSessionIDNotFound
	case req.SessionEpoch != s.epoch:
		return kerr.InvalidFetchSessionEpoch
	case byID != s.byID:
		return kerr.FetchSessionTopicIDError
	default:
		s.amend(req)
	}
	s.followImage()
	s.weigh(len(s.entries))

	switch {
	case s.evicted || len(s.entries) == 0 && !s.full || req.SessionEpoch == noSession:
		s.id = 0
	case s.full:
		var random [4]byte
		s.shard().node.sys.Random(random[:])
		s.id, s.epoch = max(1, int32(binary.BigEndian.Uint32(random[:])&math.MaxInt32)), 1
	default:
		s.epoch = max(1, (s.epoch+1)&math.MaxInt32)
	}
	return nil
}

// replace keeps the entries that the request names again, with their watchers and
// cursors, so a client without sessions allocates nothing either.
func (s *fetchSession) replace(req *wire.Fetch, byID bool) {
	s.byID = byID
	for _, e := range s.entries {
		e.wanted = false
	}
	for i := range req.Partitions {
		if e := s.find(req.Partitions[i].Topic, req.Partitions[i].Index); e != nil {
			e.wanted = true
		}
	}
	s.dropUnwanted()
	for _, e := range s.entries {
		e.wanted = false
	}
	s.entries = s.entries[:0]
	for i := range req.Partitions {
		s.want(&req.Partitions[i]).told = untold
	}
}

func (s *fetchSession) amend(req *wire.Fetch) {
	for i := range req.Partitions {
		s.want(&req.Partitions[i])
	}
	for _, gone := range req.Forgotten {
		if e := s.find(gone.Topic, gone.Index); e != nil {
			e.wanted = false
		}
	}
	if len(req.Forgotten) > 0 {
		s.dropUnwanted()
	}
}

func (s *fetchSession) find(topic wire.Topic, partition int32) *fetchEntry {
	return s.byKey[fetchKey{string(topic.Name), topic.ID, partition}]
}

func (s *fetchSession) want(p *wire.FetchPartition) *fetchEntry {
	e := s.find(p.Topic, p.Index)
	if e == nil {
		e = s.add(wire.Topic{Name: slices.Clone(p.Topic.Name), ID: p.Topic.ID}, p.Index)
	}
	if !e.wanted {
		e.wanted, s.entries = true, append(s.entries, e)
	}
	e.want = replication.Fetch{
		Offset: engine.Offset(p.Offset), MaxBytes: int(p.MaxBytes),
		LeaderEpoch: batch.Epoch(p.CurrentLeaderEpoch), LastFetchedEpoch: batch.Epoch(p.LastFetchedEpoch),
	}
	e.lane.changed = append(e.lane.changed, e)
	return e
}

func (s *fetchSession) add(topic wire.Topic, partition int32) *fetchEntry {
	home := s.shard()
	id := home.topics.logID(topic, partition)
	e := s.fetcher.lane(home.node.shardOf(id)).newEntry(topic, id)
	s.byKey[e.key()], e.refusal = e, s.refusal(topic)
	return e
}

func (s *fetchSession) refusal(topic wire.Topic) *kerr.Error {
	if !s.shard().guarded() {
		return nil
	}
	return s.fetcher.conn.topicRefusal(kmsg.Fetch, kmsg.ACLOperationRead, topic, s.byID)
}

func (s *fetchSession) drop(e *fetchEntry) {
	delete(s.byKey, e.key())
	e.dropped, e.lane.changed = true, append(e.lane.changed, e)
}

func (s *fetchSession) dropUnwanted() {
	s.entries = slices.DeleteFunc(s.entries, func(e *fetchEntry) bool {
		if !e.wanted {
			s.drop(e)
		}
		return !e.wanted
	})
}

func (s *fetchSession) clear() {
	for _, e := range s.entries {
		s.drop(e)
	}
	s.entries = nil
}

// followImage replaces the entries whose name has come to mean another topic, and asks
// the ACLs again about the rest.
func (s *fetchSession) followImage() {
	topics := &s.shard().topics
	if s.image == topics.image {
		return
	}
	s.image = topics.image
	for i, old := range s.entries {
		if topics.logID(old.topic, old.id.Partition) != old.id {
			s.drop(old)
			e := s.add(old.topic, old.id.Partition)
			e.want, e.wanted, e.lane.changed = old.want, true, append(e.lane.changed, e)
			s.entries[i] = e
		} else if refusal := s.refusal(old.topic); refusal != old.refusal {
			old.refusal, old.lane.changed = refusal, append(old.lane.changed, old)
		}
	}
}

// withholdRevoked takes out of an answer what the client has lost the right to read while
// its fetch waited. The wait is the client's to choose, so it must not prolong a right.
func (s *fetchSession) withholdRevoked(found []*fetchEntry) {
	home := s.shard()
	if home.refresh(); home.topics.image.Policy() == s.image.Policy() {
		return
	}
	for _, e := range found {
		if e.refusal == nil {
			e.refusal = s.refusal(e.topic)
		}
		if e.refusal != nil {
			e.found.Records.Release(home.loop)
			e.found, e.redirect = replication.Refused(e.refusal), noRedirect
		}
	}
}

// firstLane picks where a tour starts, and so who is served when the response is
// too small for all: the client's first choice if it gave one, or else each in turn.
func (s *fetchSession) firstLane(previous int) int {
	if s.full && len(s.entries) > 0 {
		return s.entries[0].lane.shard.index
	}
	return (previous + 1) % len(s.fetcher.lanes)
}
