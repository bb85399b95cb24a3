package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
)

const (
	// A batch takes no more requests from a queue once theirs have fullBatch bytes of
	// records, and one request may have maxRecordBytes. So an entry fits a message.
	fullBatch      = 1 << 20
	maxRecordBytes = 8 << 20
	// Nor does it once it has worked on so many partitions, which refusals and validations
	// do too. The loop must get back to its heartbeats.
	fullWork = 50_000
)

var errTooLarge = metadata.Errorf(kerr.PolicyViolation, "the request is too large for one entry of the metadata log; split it")

// A batch is what shares one log entry. Even a refusal waits for the entry, since it may
// rest on an earlier request of the batch. The entry will meet the image that the batch
// was planned on, so its outcomes stand if it is committed.
type batch struct {
	plan     *planner
	roster   quorum.Roster
	requests []*pending
	records  []metadata.Record
	work     int
	at       quorum.Position
}

// propose turns what is waiting into the next entry.
func (d *desk) propose() {
	c, roster := d.controller, d.controller.quorum.Roster()
	b := &batch{plan: c.newPlanner(c.quorum.Image().Edit(), c.cfg.Broker.ID, roster.Voters()), roster: roster}
	b.drain(&d.own)
	c.duties.do(b)
	told := min(len(d.told), MaxChanges)
	b.record(d.told[:told]...)
	d.told = append([]metadata.Record(nil), d.told[told:]...)
	b.drain(&d.clients)

	// Only an entry proves that no other node has taken over and moved on.
	// It also lets the loop turn between one batch and the next.
	if len(b.records) > 0 || len(b.requests) > 0 && b.roster.Voters() > 1 || d.waiting() {
		b.at, b.plan, d.inFlight = c.quorum.Propose(metadata.EncodeRecords(b.records)), nil, b
		return
	}
	b.answer(answer{index: c.quorum.Applied()})
}

// record adds those of the records that have their effect.
func (b *batch) record(records ...metadata.Record) {
	for _, r := range records {
		if b.plan.Apply(r) == nil {
			b.records = append(b.records, r)
		}
	}
}

func (b *batch) drain(q *queue) {
	b.work = 0
	for changes, size := 0, 0; changes < MaxChanges && size < fullBatch && b.work < fullWork && !q.empty(); {
		p := q.pop()
		changes, size = changes+p.weight(), size+b.add(p)
	}
}

// add plans a request on a draft of its own, and returns the size of its records.
func (b *batch) add(p *pending) int {
	plan := *b.plan
	plan.Draft, plan.node = b.plan.Edit(), p.origin
	p.outcomes = plan.findRepeats(p.Changes)
	var records []metadata.Record
	for i, change := range p.Changes {
		if outcome := &p.outcomes[i]; outcome.Err == nil {
			b.work += partitionsAtStake(&plan, change)
			if record := b.try(&plan, change, outcome); record != nil && !p.ValidateOnly {
				records = append(records, record)
			}
		}
	}
	b.work += plan.dealt + plan.sweep.work()
	size := len(metadata.EncodeRecords(records))
	if size > maxRecordBytes {
		p.reply(answer{err: errTooLarge})
		return size
	}
	if b.requests = append(b.requests, p); !p.ValidateOnly {
		b.plan.Draft, b.records = plan.Draft, append(b.records, records...)
	}
	return size
}

// partitionsAtStake is the size of the topic that a change may have to copy.
func partitionsAtStake(plan *planner, change Change) int {
	s := change.subject(&plan.Image)
	switch change := change.(type) {
	case ElectLeader:
		s = topicSubject(change.Topic)
	case Reassign:
		s = topicSubject(change.Topic)
	}
	if t := plan.topicOf(s); t != nil {
		return len(t.Partitions)
	}
	return 0
}

// try adds to the planner's rules those that concern the roster.
func (b *batch) try(plan *planner, change Change, outcome *Outcome) metadata.Record {
	switch change := change.(type) {
	case RemoveBroker: // A member that joined but never registered can be removed too.
		_, registered := plan.Broker(change.ID)
		if m, ok := b.roster.Member(change.ID); ok && !registered && !m.Leaving {
			return &metadata.UnregisterBroker{ID: change.ID}
		}
	case chore:
		if r, ok := change.record.(*metadata.RegisterBroker); ok {
			if m, _ := b.roster.Member(r.ID); m.RaftID != r.RaftID || m.Leaving {
				outcome.Err = metadata.Errorf(kerr.RequestTimedOut, "node %d is being removed from the cluster", r.ID)
				return nil
			}
		}
	}
	return plan.try(change, outcome)
}

func (b *batch) answer(a answer) {
	for _, p := range b.requests {
		if !a.retry && a.err == nil {
			a.outcomes = p.outcomes
		}
		p.reply(a)
	}
}

// settleBatch answers the batch in flight, once its entry's fate is known.
func (d *desk) settleBatch() {
	b := d.inFlight
	if b == nil {
		return
	}
	switch d.controller.quorum.Fate(b.at) {
	case quorum.Pending:
		return
	case quorum.Committed:
		b.answer(answer{index: b.at.Index})
	case quorum.Lost:
		b.answer(answer{retry: true})
	case quorum.Unknown:
		b.answer(answer{err: errUnknownFate})
	}
	d.inFlight = nil
}
