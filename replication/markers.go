package replication

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Marker ends one transaction in one partition.
type Marker struct {
	batch.Marker
	Serial Serial
}

// errOutdated settles a marker whose transaction has ended already.
var errOutdated = batch.Faultf(kerr.InvalidTxnState, "the marker is that of an earlier transaction")

// WriteMarker appends a marker within the present leader epoch, and calls done once that
// is committed. Serials do not outlast an epoch, so the caller must have checked that the
// marker was meant for this one.
func (r *Replica) WriteMarker(m Marker, timeout time.Duration, done func(*kerr.Error)) {
	p := &Produce{
		Batch: m.Batch(r.manager.loop.Now().UnixMilli()), AcksAll: true, Timeout: timeout,
		marker: &m, epoch: r.assignment.LeaderEpoch,
	}
	p.Done = func() {
		if p.Fault == nil || p.Fault == errOutdated {
			done(nil)
		} else {
			done(p.Fault.Err)
		}
	}
	r.ProduceOwn(p)
}

// tryAppendMarker is tryAppend for a marker.
func (in *intake) tryAppendMarker(p *Produce) bool {
	r := in.replica
	if p.Fault = in.admitMarker(p); p.Fault != nil {
		return true
	}
	if r.assignment.Writer != Producers {
		if p.Fault = in.refuseMarker(p.marker); p.Fault == errOutdated {
			r.leader.endEnlistment(p.marker)
		}
		return true
	}
	room, refusal := in.roomFor(p, len(p.Batch))
	if p.Fault = refusal; !room {
		return refusal != nil
	}
	in.append(p)
	r.leader.endEnlistment(p.marker)
	return true
}

func (l *leader) endEnlistment(m *Marker) {
	if e := l.enlistments[m.ProducerID]; e != nil && e.serial == 0 {
		e.ended = max(e.ended, m.Serial)
	} else {
		delete(l.enlistments, m.ProducerID)
	}
}

func (in *intake) admitMarker(p *Produce) *batch.Fault {
	r := in.replica
	if r.CheckLeader(p.epoch) != nil {
		return batch.NewFault(kerr.NotLeaderForPartition)
	}
	if f := in.admit(p); f != nil {
		return f
	}
	if e := r.leader.enlistments[p.marker.ProducerID]; e != nil && p.marker.Serial < e.latest() {
		return errOutdated
	}
	return r.log.CheckMarker(p.marker.Marker)
}

// Producers describes the producers that the partition remembers.
func (r *Replica) Producers() ([]engine.ProducerState, *kerr.Error) {
	if code := r.checkEpoch(engine.NoEpoch); code != nil {
		return nil, code
	}
	return r.log.ProducerStates(), nil
}
