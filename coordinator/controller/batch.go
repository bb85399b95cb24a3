package controller

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/metadata"
)

// A batch is the requests that share one log entry. Even a refusal waits for the
// entry, since it may rest on an earlier request of the batch.
type batch struct {
	requests []*pending
	records  []metadata.Record
	outcomes []*Outcome // Of each record's change.
	at       position
}

// propose turns the oldest requests into the next entry.
func (c *Controller) propose() {
	b, draft := new(batch), c.image.Edit()
	for changes := 0; changes < MaxChanges && !c.queue.empty(); {
		p := c.queue.pop()
		changes += len(p.Changes) + 1
		b.add(p, &planner{Draft: draft, node: c.cfg.Broker.ID, limits: &c.limits, random: c.sys.Random})
	}
	if len(b.records) == 0 {
		b.answer()
		return
	}
	var err error
	c.inFlight = b
	if b.at, err = c.log.propose(metadata.EncodeRecords(b.records)); err != nil {
		c.refuseInFlight(metadata.Errorf(kerr.NotController, "%v", err))
	}
}

func (b *batch) add(p *pending, plan *planner) {
	if p.ValidateOnly {
		plan.Draft = plan.Edit()
	}
	b.requests = append(b.requests, p)
	p.outcomes = plan.findRepeats(p.Changes)
	for i, change := range p.Changes {
		outcome := &p.outcomes[i]
		if outcome.Err != nil {
			continue
		}
		if record := plan.try(change, outcome); record != nil && !p.ValidateOnly {
			b.records, b.outcomes = append(b.records, record), append(b.outcomes, outcome)
		}
	}
}

func (b *batch) answer() {
	for _, p := range b.requests {
		p.done(p.outcomes)
	}
}

func (c *Controller) refuseInFlight(err *metadata.Error) {
	if b := c.inFlight; b != nil {
		c.inFlight = nil
		for _, p := range b.requests {
			p.refuse(err)
		}
	}
}

// apply is the one way that the image changes, live and on replay alike.
func (c *Controller) apply(entry *pb.Entry) error {
	records, err := recordsOf(entry)
	if err != nil {
		return err
	}
	refusals := c.applyRecords(records)
	b := c.inFlight
	if b == nil || entry.GetIndex() != b.at.index {
		return nil
	}
	if entry.GetTerm() != b.at.term {
		c.refuseInFlight(metadata.Errorf(kerr.NotController, "another controller took over"))
		return nil
	}
	for i, outcome := range b.outcomes {
		outcome.Err = refusals[i]
	}
	c.inFlight = nil
	b.answer()
	return nil
}

func recordsOf(entry *pb.Entry) ([]metadata.Record, error) {
	switch {
	case entry.GetType() != pb.EntryNormal:
		return nil, fmt.Errorf("a change of voters: %w", metadata.ErrNewer)
	case len(entry.GetData()) == 0: // A new leader's first entry.
		return nil, nil
	}
	return metadata.DecodeRecords(entry.GetData())
}

func (c *Controller) applyRecords(records []metadata.Record) (refusals []*metadata.Error) {
	if len(records) == 0 {
		return nil
	}
	draft := c.image.Edit()
	for _, r := range records {
		refusals = append(refusals, draft.Apply(r))
	}
	c.image = draft.Freeze()
	if c.serving { // Earlier images would have this node lead in an old epoch.
		c.cfg.Publish(c.image)
	}
	return refusals
}
