package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

// producerBlock is how many ids one record reserves. A restart forfeits the rest.
const producerBlock = 1000

// producerIDs is this node's reserved ids, from next up to but not including end.
type producerIDs struct {
	next, end int64
	// waiting is not empty exactly while a reservation is under way.
	waiting []func(int64, *metadata.Error)
}

// NewProducerID gets, from any loop, an id that no producer has ever had. done
// runs on that loop; its error is always worth a retry.
func (c *Controller) NewProducerID(from *netio.Loop, done func(id int64, err *metadata.Error)) {
	answer := func(id int64, err *metadata.Error) {
		c.loop.Send(from, &netio.Task{Run: func() { done(id, err) }})
	}
	from.Send(c.loop, &netio.Task{Run: func() { c.takeProducerID(answer) }})
}

func (c *Controller) takeProducerID(answer func(int64, *metadata.Error)) {
	ids := &c.producerIDs
	switch {
	case ids.next < ids.end:
		ids.next++
		answer(ids.next-1, nil)
	case !c.serving || len(ids.waiting) >= maxWaiting:
		answer(-1, metadata.Errorf(kerr.CoordinatorLoadInProgress, "no producer ids are reserved yet"))
	default:
		if ids.waiting = append(ids.waiting, answer); len(ids.waiting) == 1 {
			c.reserveProducerIDs()
		}
	}
}

func (c *Controller) reserveProducerIDs() {
	self, _ := c.image.Broker(c.cfg.Broker.ID)
	first := c.image.FreeProducerID(c.ClusterID())
	reserve := chore{&metadata.ReserveProducerIDs{Node: self.ID, BrokerEpoch: self.Epoch, First: first, Count: producerBlock}}
	c.place(&call{
		Request: Request{Changes: []Change{reserve}},
		done:    func(a answer) { c.producerIDsReserved(first, a.outcomes[0].Err) },
	})
}

func (c *Controller) producerIDsReserved(first int64, err *metadata.Error) {
	if err != nil && c.closed == nil && c.image.FreeProducerID(c.ClusterID()) != first { // Another node was quicker.
		c.reserveProducerIDs()
		return
	}
	waiting := c.producerIDs.waiting
	c.producerIDs = producerIDs{}
	if err == nil {
		c.producerIDs = producerIDs{next: first, end: first + producerBlock}
	}
	for _, answer := range waiting {
		if err == nil {
			c.takeProducerID(answer)
		} else {
			answer(-1, metadata.Errorf(kerr.CoordinatorLoadInProgress, "%s", err.Reason))
		}
	}
}
