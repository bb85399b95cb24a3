package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The kinds of fault.
var (
	ErrLost       = errors.New("lost")
	ErrDuplicated = errors.New("duplicated")
	ErrReordered  = errors.New("reordered")
	ErrInvented   = errors.New("invented")
	ErrTakenBack  = errors.New("taken back")
	ErrSkipped    = errors.New("skipped")
	ErrDiverged   = errors.New("diverged")
	ErrIdle       = errors.New("too little was done")
)

// Check returns the first fault of each replica, writer and reader. Every reader
// must have come to the end.
func (p *Partition) Check() error {
	if len(p.Logs) == 0 {
		return fmt.Errorf("%w: no replica is left", ErrLost)
	}
	fullest := slices.MinFunc(p.Logs, func(a, b Log) int { return cmp.Compare(a.Start, b.Start) })
	faults := []error{p.checkOrder(fullest)}
	for _, log := range p.Logs {
		faults = append(faults, p.checkReplica(log, fullest))
	}
	known := p.recall(fullest)
	for i, w := range p.Writers {
		faults = append(faults, p.checkAcks(i, w, known))
	}
	for _, r := range p.Readers {
		faults = append(faults, r.checkReads(known))
		if p.RetentionBytes == 0 {
			faults = append(faults, r.checkCoverage(fullest.End()))
		}
	}
	return errors.Join(faults...)
}

// checkOrder wants only records that were sent, and an idempotent writer's once and in order.
func (p *Partition) checkOrder(log Log) error {
	seen, next := make(map[ID]int64, len(log.Entries)), make([]int32, len(p.Writers))
	for i, e := range log.Entries {
		offset := log.Start + int64(i)
		if e.Writer < 0 || int(e.Writer) >= len(p.Writers) || e.Sequence < 0 || e.Sequence >= p.Writers[e.Writer].Sent {
			return fmt.Errorf("%w: %v, at offset %d, was never sent", ErrInvented, e.ID, offset)
		}
		if !p.Writers[e.Writer].Idempotent {
			continue
		}
		if first, ok := seen[e.ID]; ok {
			return fmt.Errorf("%w: offset %d holds %v, and offset %d %v", ErrDuplicated, first, log.Entries[first-log.Start], offset, e)
		}
		if e.Sequence < next[e.Writer] {
			return fmt.Errorf("%w: %v, at offset %d, follows record %d", ErrReordered, e, offset, next[e.Writer]-1)
		}
		seen[e.ID], next[e.Writer] = offset, e.Sequence+1
	}
	return nil
}

func (p *Partition) checkReplica(log, fullest Log) error {
	if log.Start > 0 && (p.RetentionBytes == 0 || log.Bytes < p.RetentionBytes) {
		return fmt.Errorf("%w: node %d starts at offset %d, with only %d bytes", ErrLost, log.Node, log.Start, log.Bytes)
	}
	if log.End() != fullest.End() {
		return fmt.Errorf("%w: node %d ends at offset %d, and node %d at %d", ErrDiverged, log.Node, log.End(), fullest.Node, fullest.End())
	}
	for i, e := range log.Entries {
		offset := log.Start + int64(i)
		if other := fullest.Entries[offset-fullest.Start]; e != other {
			return fmt.Errorf("%w: at offset %d, node %d has %v, and node %d has %v", ErrDiverged, offset, log.Node, e, fullest.Node, other)
		}
	}
	return nil
}

// contents says what is, or was, at each offset.
type contents []ID

var nothing = ID{Writer: -1}

// recall fills in what retention has dropped from the acknowledgements, so that those
// and the reads must still agree with each other.
func (p *Partition) recall(log Log) contents {
	known := slices.Repeat(contents{nothing}, int(log.Start))
	for _, w := range p.Writers {
		for _, ack := range w.Acks {
			if ack.Offset >= 0 && ack.Offset < log.Start {
				known[ack.Offset] = ack.ID
			}
		}
	}
	for _, e := range log.Entries {
		known = append(known, e.ID)
	}
	return known
}

func (c contents) contradict(s Sighting) error {
	if s.Offset < 0 || s.Offset >= int64(len(c)) {
		return fmt.Errorf("%v at offset %d, but the log ends at %d", s.ID, s.Offset, len(c))
	}
	if there := c[s.Offset]; there != nothing && there != s.ID {
		return fmt.Errorf("%v at offset %d, which holds %v", s.ID, s.Offset, there)
	}
	return nil
}

// find returns a record's offset, or if retention has dropped it the first that it could
// have had after the earlier ones. Without either, it returns an offset that is not there.
func (c contents) find(id ID, earlier []Sighting) int64 {
	if i := slices.Index(c, id); i >= 0 {
		return int64(i)
	}
	var from int64
	if len(earlier) > 0 {
		from = earlier[len(earlier)-1].Offset + 1
	}
	if i := slices.Index(c[from:], nothing); i >= 0 {
		return from + int64(i)
	}
	return Somewhere
}

func (p *Partition) checkAcks(index int, w Writer, known contents) error {
	acks := slices.SortedFunc(slices.Values(w.Acks), func(a, b Sighting) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for i, ack := range acks {
		if ack.Offset == Somewhere && w.Idempotent {
			ack.Offset = known.find(ack.ID, acks[:i])
			acks[i] = ack
		}
		if err := known.contradict(ack); err != nil {
			return fmt.Errorf("%w: the cluster acknowledged %w", ErrLost, err)
		}
		if w.Idempotent && i > 0 && ack.Offset <= acks[i-1].Offset {
			return fmt.Errorf("%w: %v was acknowledged at offset %d, and the one before at %d", ErrReordered, ack.ID, ack.Offset, acks[i-1].Offset)
		}
	}
	if least := max(p.MinAcks, 1); len(acks) < least {
		return fmt.Errorf("%w: writer %d got %d acknowledgements, and needs %d", ErrIdle, index, len(acks), least)
	}
	return nil
}

func (r Reader) checkReads(known contents) error {
	for _, read := range r.Reads {
		if err := known.contradict(read); err != nil {
			return fmt.Errorf("%w: %s read %w", ErrTakenBack, r.Name, err)
		}
	}
	return nil
}

func (r Reader) checkCoverage(end int64) error {
	reads := r.Reads
	if r.Group {
		reads = slices.Compact(slices.SortedFunc(slices.Values(reads), func(a, b Sighting) int { return cmp.Compare(a.Offset, b.Offset) }))
	}
	for next, read := range reads {
		switch {
		case read.Offset < int64(next):
			return fmt.Errorf("%w: %s read offset %d again", ErrDuplicated, r.Name, read.Offset)
		case read.Offset > int64(next):
			return fmt.Errorf("%w: %s got offset %d in place of %d", ErrSkipped, r.Name, read.Offset, next)
		}
	}
	if int64(len(reads)) < end {
		return fmt.Errorf("%w: %s stopped at offset %d of %d", ErrSkipped, r.Name, len(reads), end)
	}
	return nil
}

// Check wants every acknowledged commit among those that are stored.
func (acknowledged Commits) Check(stored Commits) error {
	if len(acknowledged) == 0 {
		return fmt.Errorf("%w: no commit was acknowledged", ErrIdle)
	}
	for group, want := range acknowledged {
		if got, ok := stored[group]; !ok || got != want {
			return fmt.Errorf("%w: group %s committed offset %d, and has %d (found: %t)", ErrLost, group, want, got, ok)
		}
	}
	return nil
}
