package replication

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Produce is one batch on its way into a partition. The replica holds it, and
// may change the batch's bytes, from Replica.Produce until Done starts.
type Produce struct {
	Batch batch.Batch // As the client sent it, unchecked.
	// AcksAll waits for every in-sync replica's disk, and not only the leader's.
	AcksAll   bool
	AllowZstd bool
	// TransactionalID is the request's. AddsPartition says that the producer leaves it to
	// the broker to add the partition to its transaction.
	TransactionalID string
	AddsPartition   bool
	// Barred, unless nil, refuses the batch if it is not one that the log has already.
	Barred *batch.Fault
	// Conditional, unless nil, makes this a conditional append. It needs AcksAll.
	Conditional *Conditional
	// Timeout bounds the wait for other nodes. Zero is no bound.
	Timeout time.Duration
	// Done may run before Replica.Produce returns.
	Done func()

	// The outcome. With a Fault, the others are -1.
	Fault      *batch.Fault
	BaseOffset engine.Offset
	AppendTime int64 // -1 unless the topic uses log append time.
	LogStart   engine.Offset
	// What a worker spent on the batch, and the bytes by which recompression made it larger.
	Worked time.Duration
	Grew   int
	// What the log took, even if a Fault followed. It takes nothing of a retry that it has already.
	StoredRecords, StoredBytes int
	// Times are set unless there is a Fault.
	Times ProduceTimes

	replica   *Replica
	next      *Produce // In the replica's queue.
	nextCheck *Produce // In the check pool's queue.
	marker    *Marker  // What Batch holds, if it is one.
	checked   bool
	unstaged  bool // It has its offsets, and waits for a round of the group commit.
	rewritten int  // The size of Batch, if the check pool allocated it.
	arrival   time.Duration
	epoch     batch.Epoch
	end       engine.Offset
}

// ProduceTimes say, by Loop.Elapsed, when a batch's write to this node's disk began, when it
// ended, and when the batch was acknowledged.
type ProduceTimes struct{ Staged, Durable, Acknowledged time.Duration }

// Produce checks a batch, appends it behind those that arrived before it, and
// calls p.Done when it is acknowledged or refused.
func (r *Replica) Produce(p *Produce) {
	p.arriveAt(r)
	if code := r.CheckLeader(engine.NoEpoch); code != nil {
		if p.Conditional == nil {
			r.intake.turnAway(p.Batch)
		}
		p.fail(batch.NewFault(code))
		return
	}
	r.intake.arrived.push(p)
	r.manager.checks.check(p)
}

// arriveAt clears what is left of p's last use.
func (p *Produce) arriveAt(r *Replica) {
	p.replica, p.arrival = r, r.manager.loop.Elapsed()
	p.Fault, p.rewritten, p.StoredRecords, p.StoredBytes = nil, 0, 0, 0
}

func (p *Produce) rules() batch.Rules {
	rules := p.replica.assignment.Rules
	rules.Now, rules.AllowZstd = p.replica.manager.loop.Now().UnixMilli(), p.AllowZstd
	return rules
}

func (p *Produce) overdue() bool {
	return p.Timeout > 0 && p.replica.manager.loop.Elapsed()-p.arrival >= p.Timeout
}

// Refuse sets the outcome of a Produce that never reached a replica. It does not call Done.
func (p *Produce) Refuse(code *kerr.Error) {
	p.StoredRecords, p.StoredBytes = 0, 0
	p.setFault(batch.NewFault(code))
}

func (p *Produce) setFault(f *batch.Fault) {
	p.Fault, p.BaseOffset, p.AppendTime, p.LogStart = f, -1, -1, -1
}

func (p *Produce) fail(f *batch.Fault) {
	p.setFault(f)
	p.finish()
}

func (p *Produce) finish() {
	p.replica.manager.checks.release(p)
	p.replica, p.Batch = nil, nil
	p.Done()
}
