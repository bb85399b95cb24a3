package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Writer is who may append to a partition.
type Writer uint8

const (
	// Producers are ordinary clients, and their transactions' coordinators.
	Producers Writer = iota
	// Mirror copies another cluster's log.
	Mirror
	// Promotion closes that copy.
	Promotion
)

func (w Writer) String() string {
	return [...]string{"producers (mirror.state is empty)", "a mirror (mirror.state=following)", "a promotion (mirror.state=sealed)"}[w]
}

// A Conditional is what a Produce has more when a mirror sends it. Its Batch is any number of batches,
// which keep their offsets and are stored only if the log ends at Expected. With none it is a probe.
//
// Even a probe or a mismatch is answered only when the end that it saw is committed, since a
// mirror takes that end for its checkpoint.
type Conditional struct {
	By       Writer
	Expected engine.Offset

	// The outcome, with no Fault or with OffsetOutOfRange, which is a mismatch.
	End   engine.Offset
	Epoch batch.Epoch

	taken   int          // The bytes of Batch that are dealt with.
	begun   bool         // The log holds some of them, so a refusal must wait for it to let go.
	refusal *batch.Fault // For when the end is committed.
}

// tryAppendConditional is tryAppend for a Conditional. It goes on where it last ran out of room.
func (in *intake) tryAppendConditional(p *Produce) bool {
	c := p.Conditional
	f := in.admitConditional(p)
	for f == nil && c.taken < len(p.Batch) {
		var room bool
		if room, f = in.copyNext(p); !room && f == nil {
			return false
		}
	}
	switch {
	case c.begun:
		c.refusal = f
	case f != nil && f.Err != kerr.OffsetOutOfRange:
		p.Fault = f
	case in.replica.mayHandOver():
		return in.awaitFollowers(p)
	default:
		c.refusal = f
		in.place(p, engine.Stored{Next: in.replica.log.End()})
	}
	return true
}

func (in *intake) admitConditional(p *Produce) *batch.Fault {
	r := in.replica
	c, a := p.Conditional, &r.assignment
	switch f := in.admitWrite(); {
	case f != nil:
		return f
	case c.begun && p.epoch != a.LeaderEpoch:
		return batch.NewFault(kerr.NotLeaderForPartition)
	case c.By != a.Writer:
		return batch.Faultf(kerr.InvalidTopicException, "%s is written by %v, and the append is from %v", r.log, a.Writer, c.By)
	case len(p.Batch) == 0 || c.begun:
		return nil
	case c.Expected != r.log.End():
		return batch.Faultf(kerr.OffsetOutOfRange, "%s ends at offset %d, not %d", r.log, r.log.End(), c.Expected)
	}
	return p.Barred
}

// copyNext takes one step through p's batches, unless it must wait for room or refuses.
func (in *intake) copyNext(p *Produce) (room bool, _ *batch.Fault) {
	r := in.replica
	c, epoch := p.Conditional, r.assignment.LeaderEpoch
	b := p.Batch[c.taken:]
	b = b[:b.Size()]
	size := len(b)
	switch {
	case size > maxBatchBytes:
		return false, tooLarge(b)
	case b.Count() == 0 && c.taken+size < len(p.Batch): // It would end a segment, and a gap says as much.
		c.taken += size
		return true, nil
	case b.BaseOffset() > r.log.End() && epoch > r.log.LatestEpoch():
		// An epoch begins at its first batch. Were that beyond a gap, a follower
		// with an earlier leader's batches in the gap would seem to agree with us.
		b, size = batch.Filler(r.log.End()+1), 0
	}
	if f := r.log.CheckMirrored(b); f != nil {
		return false, f
	}
	if room, f := in.roomFor(p, len(b)); !room {
		return false, f
	}
	b.Place(b.BaseOffset(), epoch)
	r.log.AppendCopy(b)
	in.place(p, engine.Stored{Next: b.NextOffset()})
	c.taken, c.begun = c.taken+size, true
	p.StoredRecords, p.StoredBytes = p.StoredRecords+int(b.Count()), p.StoredBytes+len(b)
	return true, nil
}

// refuseProducer is for a partition that producers may not write.
func (in *intake) refuseProducer() *batch.Fault {
	return batch.Faultf(kerr.PolicyViolation, "%s is a mirror of another cluster's topic, and takes no records until \"millrace mirror promote\"", in.replica.Topic())
}

// refuseMarker keeps a marker from taking an offset that is the source's. A transaction
// from before the topic became a mirror ends as the source or the promotion says, and
// its coordinator waits for that.
func (in *intake) refuseMarker(m *Marker) *batch.Fault {
	r := in.replica
	switch {
	case m.Serial == AnySerial:
		return in.refuseProducer()
	case r.log.Undecided(m.ProducerID):
		return batch.Faultf(kerr.NotEnoughReplicas, "%s is a mirror, and holds an open transaction", r.log)
	}
	return errOutdated
}
