package member

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/state"
)

// A store is one partition of a step's state, and its changelog.
type store struct {
	*state.Store
	name      string
	changelog *topic
	partition int32

	end       int64       // Of the changelog: what is to be restored, or what this member has written.
	restoring *cursor     // Nil once the backend has reached end.
	last      *kgo.Record // Written, but not yet flushed.
	located   time.Time   // When end was listed.
	since     time.Time   // The time of the checkpoints on the way.
	kept      bool        // The restore began at a checkpoint.
	applied   int
}

func (s *store) wrap(err error) error {
	if err != nil {
		return fmt.Errorf("state %s, partition %d: %w", s.name, s.partition, err)
	}
	return nil
}

// resumable reports whether the changelog still has all that happened after a checkpoint.
// Tombstones must outlive the restore too, which is given half of their life.
func resumable(at state.Checkpoint, changelog *topic, log span, now time.Time) bool {
	switch {
	case at.TopicID != changelog.id || at.Offset < log.start || at.Offset > log.end:
		return false
	case at.Offset == log.end:
		return true
	}
	return now.Sub(at.Time) < changelog.tombstoneLife/2
}

// beginRestore keeps what it can of the backend.
func (s *store) beginRestore(j *job, log span, now time.Time) error {
	at := s.Backend().Checkpoint()
	if s.kept, s.applied = resumable(at, s.changelog, log, now), 0; !s.kept {
		if at != (state.Checkpoint{}) {
			if err := s.Backend().Reset(); err != nil {
				return s.wrap(err)
			}
		}
		at = state.Checkpoint{Offset: log.start, Time: now}
	}
	s.end, s.located, s.since = log.end, now, at.Time
	if at.Offset < log.end {
		s.restoring = &cursor{topic: s.changelog, partition: s.partition, next: at.Offset, job: j}
	}
	return nil
}

// restore applies what the cursor has just passed.
func (s *store) restore(records []*kgo.Record) error {
	changes := make([]state.Change, len(records))
	for i, r := range records {
		changes[i] = state.Change{Key: r.Key, Value: r.Value}
	}
	s.applied += len(records)
	at := state.Checkpoint{TopicID: s.changelog.id, Offset: s.restoring.next, Time: s.since}
	if at.Offset >= s.end {
		at.Time, s.restoring = s.located, nil
	}
	return s.wrap(s.Backend().Apply(changes, at))
}

// write sends the uncommitted changes to the changelog. Tombstones go last: without a transaction a
// crash can leave any prefix, in which a window must not be gone before what replaces it is there.
func (s *store) write(p *producer, now time.Time) {
	changes := s.Changes()
	var spare []kgo.Record
	for _, tombstones := range []bool{false, true} {
		for _, c := range changes {
			if (c.Value == nil) != tombstones {
				continue
			}
			if len(spare) == 0 {
				spare = make([]kgo.Record, min(len(changes), 256))
			}
			r := &spare[0]
			r.Topic, r.Partition, r.Key, r.Value, r.Timestamp = s.changelog.name, s.partition, c.Key, c.Value, now
			p.produce(r)
			s.last, spare = r, spare[1:]
		}
	}
}

// flushed follows a successful flush, when records know their offsets.
func (s *store) flushed() error {
	if s.last == nil {
		return nil
	}
	if s.last.Offset < s.end {
		// Committing would overwrite the note, which is the only evidence.
		return s.wrap(fmt.Errorf("topic %s went back from offset %d to %d, so it was deleted or has lost records", s.changelog.name, s.end, s.last.Offset))
	}
	s.end, s.last = s.last.Offset+1, nil
	return nil
}

// commit applies the changes that were written at now, and have since been committed.
func (s *store) commit(now time.Time) error {
	if s.DirtyBytes() == 0 {
		return nil
	}
	return s.wrap(s.Commit(state.Checkpoint{TopicID: s.changelog.id, Offset: s.end, Time: now}))
}
