package member

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What ListOffsets takes in place of a time.
const (
	logStart      = -2
	highWatermark = -1
)

// A span is the offsets of a partition from start up to but not including end.
type span struct{ start, end int64 }

// A location is where a task begins, or why it cannot.
type location struct {
	id         taskID
	inputs     []offset
	resumes    bool      // The group has an offset for some input.
	changelogs []span    // By store.
	time       time.Time // Whatever follows the spans was written later.
	err        error
}

// A locator finds where the tasks of one assignment begin, while others run.
type locator struct {
	group  *group // Of which it uses only the client and the id.
	layout *layout
	log    *slog.Logger
	found  chan location
	short  map[taskID]time.Time // Since when a log has seemed to end before what was committed.
}

func (l *locator) run(ctx context.Context, pending []taskID) {
	warned := time.Now()
	for delay := retryDelay / 16; len(pending) > 0; delay = min(2*delay, 2*retryDelay) {
		found, err := l.look(ctx, pending)
		if err != nil && !isDoubt(err) {
			found = []location{{err: err}}
		}
		for _, at := range found {
			if !send(ctx, l.found, at) {
				return
			}
			pending = slices.DeleteFunc(pending, func(id taskID) bool { return id == at.id })
		}
		if len(pending) > 0 && time.Since(warned) > l.group.timeout {
			l.log.Warn("tasks are waiting for a partition's leader, or for their last owner's transaction", "tasks", len(pending), "error", err)
			warned = time.Now()
		}
		if !sleep(ctx, delay) {
			return
		}
	}
}

// A survey is taken in the order of its fields. Logs only grow and are trimmed only
// up to a commit, so start <= committed <= end holds even if another member is at work.
type survey struct {
	starts    map[partitionID]int64
	committed map[partitionID]offset
	time      time.Time
	ends      map[partitionID]int64
}

// look returns the locations of those tasks that are ready.
func (l *locator) look(ctx context.Context, tasks []taskID) (found []location, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.group.timeout)
	defer cancel()
	var inputs, all []partitionID
	for _, id := range tasks {
		inputs, all = append(inputs, l.layout.inputs(id)...), append(all, l.layout.changelogs(id)...)
	}
	all = append(all, inputs...)

	var s survey
	if s.starts, err = l.list(ctx, all, logStart); err != nil {
		return nil, err
	}
	if s.committed, err = l.group.committed(ctx, inputs); err != nil {
		return nil, failed("reading the offsets of group "+l.group.id, err)
	}
	s.time = time.Now()
	if s.ends, err = l.list(ctx, all, highWatermark); err != nil {
		return nil, err
	}
	for _, id := range tasks {
		if at, ok := l.place(id, &s); ok {
			found = append(found, at)
		}
	}
	return found, nil
}

func (s *survey) span(p partitionID) (span, bool) {
	start, hasStart := s.starts[p]
	end, hasEnd := s.ends[p]
	return span{start, end}, hasStart && hasEnd
}

func (l *locator) place(id taskID, s *survey) (at location, ready bool) {
	at = location{id: id, time: s.time}
	var short error
	for _, p := range l.layout.inputs(id) {
		log, known := s.span(p)
		o, stable := s.committed[p]
		at.resumes = at.resumes || o.next >= 0
		switch {
		case !known || !stable:
			return at, false
		case o.next < 0:
			o.next = log.start
		case o.next < log.start:
			at.err = fmt.Errorf("%v now begins at offset %d, so records from %d on were deleted before they were processed; "+
				"to go on without them, stop every instance and reset the offsets of group %s", p, log.start, o.next, l.group.id)
		case o.next > log.end:
			short = fmt.Errorf("%v ends at offset %d, before the committed %d; stop every instance and reset the offsets of group %s",
				p, log.end, o.next, l.group.id)
		}
		at.inputs = append(at.inputs, o)
	}
	for _, store := range l.layout.plan.Stages[id.stage].Stores {
		p := partitionID{store.Changelog, id.partition}
		log, known := s.span(p)
		if !known {
			return at, false
		}
		if noted := notedEnd(at.inputs, store.Name); log.end < noted {
			short = fmt.Errorf("%v ends at offset %d, but state was committed up to %d, so it was deleted or has lost records; "+
				"to build the state again, stop every instance and delete group %s and its changelog and repartition topics", p, log.end, noted, l.group.id)
		}
		at.changelogs = append(at.changelogs, log)
	}
	if short == nil || at.err != nil {
		return at, true
	}
	// A leader that was replaced without knowing it gives an old end, but not for long.
	if l.short[id].IsZero() {
		l.short[id] = time.Now()
	}
	at.err = short
	return at, time.Since(l.short[id]) > l.group.timeout
}

// list returns one end of each partition whose leader answers.
func (l *locator) list(ctx context.Context, partitions []partitionID, which int64) (map[partitionID]int64, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	for topic, numbers := range numbersByTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, number := range numbers {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = number, which
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	offsets := map[partitionID]int64{}
	for _, shard := range l.group.client.RequestSharded(ctx, req) {
		if err := failed("listing offsets", shard.Err); isDoubt(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				err := failed("listing the offsets of topic "+t.Topic, kerr.ErrorForCode(p.ErrorCode))
				if err == nil && p.Offset >= 0 {
					offsets[partitionID{t.Topic, p.Partition}] = p.Offset
				} else if err != nil && !isDoubt(err) {
					return nil, err
				}
			}
		}
	}
	return offsets, nil
}
