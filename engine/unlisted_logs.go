package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/engine/batch"
	"millrace/engine/journal"
)

var logDirPattern = regexp.MustCompile(`^(.+)-(\d+)-([\w-]{22})$`)

// parseLogDirName accepts what logDirName returns. The topic's name may have been cut.
func parseLogDirName(name string) (id LogID, topic string, ok bool) {
	parts := logDirPattern.FindStringSubmatch(name)
	if parts == nil {
		return id, "", false
	}
	partition, _ := strconv.ParseInt(parts[2], 10, 32) // A number that does not parse will not be spelt the same.
	id.Topic, _ = decodeUUID(parts[3])
	id.Partition = int32(partition)
	return id, parts[1], name == logDirName(id, parts[1])
}

// unlistedLogs visits the logs that a lost checkpoint may have listed, with what its journal holds for them.
func (in *Inspection) unlistedLogs(wanted LogFilter, visit func(*InspectedLog) error) error {
	topics, err := in.unlistedTopics(wanted)
	if err != nil || len(topics) == 0 {
		return err
	}
	journals, err := in.source.List(in.view().join(journalsName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range journals {
		if !slices.ContainsFunc(in.shards, func(h checkpointHeader) bool { return name == journalName(h.shard, h.tail.Size) }) {
			if err := in.journaledLogs(name, topics, visit); err != nil {
				return err
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(topics), compareLogIDs) {
		l, err := in.pieceTogether(in.view(), id, topics[id])
		if err != nil {
			return err
		}
		if err := l.visitUnlisted(visit); err != nil {
			return err
		}
	}
	return nil
}

func compareLogIDs(a, b LogID) int {
	return cmp.Or(slices.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Partition, b.Partition))
}

func (in *Inspection) unlistedTopics(wanted LogFilter) (map[LogID]string, error) {
	v, topics := in.view(), map[LogID]string{}
	names, err := v.fs.List(v.join(logsName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, name := range names {
		switch id, topic, ok := parseLogDirName(name); {
		case in.listed[strings.TrimSuffix(name, unplacedSuffix)] || ok && !wanted(topic, id.Partition):
		case ok && in.Incomplete:
			topics[id] = topic
		default:
			in.note(Harmless, v.join(logsName, name), "no checkpoint lists it, so the node leaves it alone")
		}
	}
	return topics, nil
}

// journaledLogs visits the logs that a journal has entries for, and takes them out of topics.
func (in *Inspection) journaledLogs(name string, topics map[LogID]string, visit func(*InspectedLog) error) error {
	v, logs := in.view(), map[LogID]*InspectedLog{}
	err := scavenge(v.fs, v.join(journalsName, name), nil, 0, func(e journal.Found) (err error) {
		id := LogID{e.Topic, e.Partition}
		if topic, ok := topics[id]; ok {
			if logs[id], err = in.pieceTogether(v, id, topic); err != nil {
				return err
			}
			delete(topics, id)
		}
		// A segment that is gone may have been deleted on purpose.
		if l := logs[id]; l != nil && len(e.Payload) > 0 && l.recovery.replayable[e.Segment] != "" {
			l.recovery.durable = max(l.recovery.durable, e.Next)
			return l.patch(l.recovery.replayable[e.Segment], e)
		}
		return nil
	})
	for _, id := range slices.SortedFunc(maps.Keys(logs), compareLogIDs) {
		if err == nil {
			err = logs[id].visitUnlisted(visit)
		}
	}
	return err
}

func (in *Inspection) pieceTogether(v view, id LogID, topic string) (*InspectedLog, error) {
	l := newUnlistedLog(v, v.join(logsName, logDirName(id, topic)))
	r := l.recovery
	r.id, r.topic, r.nowMillis = id, topic, in.now.UnixMilli()
	names, err := v.fs.List(r.dir)
	for _, name := range standingSegments(names) {
		s := &segment{id: name.id, revision: name.revision, base: name.base}
		if r.newer = append(r.newer, s); s.revision == 0 { // The journal knows only what compaction has replaced.
			r.replayable[s.id] = s.stem(r.dir) + segmentSuffix
		}
	}
	return l, err
}

func newUnlistedLog(v view, dir string) *InspectedLog {
	r := &logRecovery{ledger: ledger{horizon: batch.NoHorizon}, home: v.Dir, dir: dir, replayable: map[int32]string{}}
	return &InspectedLog{Unlisted: true, EndInDoubt: true, recovery: r, anchors: map[int32][]place{}}
}

// standingSegments returns the segments that no other has replaced, oldest first. Of two with
// one id it takes the earlier, since the compaction may not have finished. One that starts
// at or above a later one was truncated away.
func standingSegments(names []string) (standing []segmentName) {
	var all []segmentName
	for _, name := range names {
		if stem, isSegment := strings.CutSuffix(name, segmentSuffix); isSegment {
			if n, ok := parseSegmentName(stem); ok {
				all = append(all, n)
			}
		}
	}
	slices.SortFunc(all, func(a, b segmentName) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.revision, b.revision))
	})
	for _, n := range slices.CompactFunc(all, func(a, b segmentName) bool { return a.id == b.id }) {
		for len(standing) > 0 && standing[len(standing)-1].base >= n.base {
			standing = standing[:len(standing)-1]
		}
		standing = append(standing, n)
	}
	return standing
}

// visitUnlisted first reads the batches for what a checkpoint would have said.
func (l *InspectedLog) visitUnlisted(visit func(*InspectedLog) error) error {
	r, compacted := l.recovery, false
	var names []segmentName
	for _, s := range r.newer {
		names, compacted = append(names, s.name()), compacted || s.revision > 0
	}
	if len(names) > 0 {
		r.start, r.end = names[0].base, names[0].base
	}
	l.openEnds(names)
	for i := 0; compacted && i < len(l.extents)-1; i++ {
		l.extents[i].end = l.extents[i].base // Compaction leaves gaps between segments.
	}
	if err := l.summarize(); err != nil {
		return err
	}
	err := l.Sweep(0, Visitor{Batch: func(b Swept) error {
		l.End, l.LatestEpoch = max(l.End, b.NextOffset()), max(l.LatestEpoch, b.LeaderEpoch())
		l.LatestProducer = max(l.LatestProducer, b.ProducerID())
		return nil
	}})
	if err != nil {
		return err
	}
	return visit(l)
}
