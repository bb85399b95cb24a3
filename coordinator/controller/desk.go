package controller

import (
	"millrace/coordinator/controller/link"
	"millrace/coordinator/metadata"
)

// A desk is the leader's side: it turns what waits into batches (batch.go). Nodes' own requests and
// what they tell have queues and bounds apart from clients' requests, and every batch takes from each.
type desk struct {
	controller *Controller

	own, clients queue
	told         []metadata.Record
	inFlight     *batch
}

func (d *desk) waiting() bool { return !d.own.empty() || !d.clients.empty() || len(d.told) > 0 }

// drop forgets everything, and answers nothing.
func (d *desk) drop() { *d = desk{controller: d.controller} }

// pending is a request on the leader.
type pending struct {
	Request
	origin   int32
	own      bool
	outcomes []Outcome
	reply    func(answer)
}

func (d *desk) receiveRequest(from *link.Peer, body []byte) error {
	m, req, err := decodeRequest(body)
	if err != nil {
		return err
	}
	reply := func(a answer) { from.Send(link.Answer, encodeAnswer(m.ID, a)) }
	if m.Term == d.controller.quorum.Term() {
		d.serve(&pending{Request: req, origin: from.Node, own: m.Own, reply: reply}, m.Describe)
	} else {
		reply(answer{retry: true})
	}
	return nil
}

func (d *desk) serve(p *pending, describe bool) {
	c, q := d.controller, &d.clients
	if p.own {
		q = &d.own
	}
	switch {
	case !c.leads():
		p.reply(answer{retry: true})
	case describe:
		p.reply(c.describeQuorum())
	case q.weight+p.weight() > maxWaiting:
		p.reply(answer{err: errTooMany})
	default:
		q.push(p)
	}
}

// step proposes the next batch. A node that leads no more sends back what is waiting.
func (d *desk) step() {
	c := d.controller
	if !c.leads() {
		for _, q := range []*queue{&d.own, &d.clients} {
			for !q.empty() {
				q.pop().reply(answer{retry: true})
			}
		}
		d.told = nil
		c.duties.forget()
		return
	}
	if d.inFlight == nil && (d.waiting() || c.duties.due()) && c.quorum.CanPropose() {
		d.propose()
	}
}

type queue struct {
	requests []*pending
	weight   int
}

func (q *queue) empty() bool { return len(q.requests) == 0 }

func (q *queue) push(p *pending) {
	q.requests = append(q.requests, p)
	q.weight += p.weight()
}

func (q *queue) pop() *pending {
	p := q.requests[0]
	q.requests[0], q.requests = nil, q.requests[1:]
	q.weight -= p.weight()
	return p
}
