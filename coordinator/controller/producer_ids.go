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
	controller *Controller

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
	from.Send(c.loop, &netio.Task{Run: func() { c.producerIDs.take(answer) }})
}

func (ids *producerIDs) take(answer func(int64, *metadata.Error)) {
	switch {
	case ids.next < ids.end:
		ids.next++
		answer(ids.next-1, nil)
	case !ids.controller.serving || len(ids.waiting) >= maxWaiting:
		answer(-1, metadata.Errorf(kerr.CoordinatorLoadInProgress, "no producer ids are reserved yet"))
	default:
		if ids.waiting = append(ids.waiting, answer); len(ids.waiting) == 1 {
			ids.reserve()
		}
	}
}

func (ids *producerIDs) reserve() {
	c := ids.controller
	self, _ := c.image.Broker(c.cfg.Broker.ID)
	first := c.image.FreeProducerID(c.ClusterID())
	reserve := chore{&metadata.ReserveProducerIDs{Node: self.ID, BrokerEpoch: self.Epoch, First: first, Count: producerBlock}}
	c.calls.place(&call{
		Request: Request{Changes: []Change{reserve}},
		done:    func(a answer) { ids.reserved(first, a.outcomes[0].Err) },
	})
}

func (ids *producerIDs) reserved(first int64, err *metadata.Error) {
	if c := ids.controller; err != nil && c.closed == nil && c.image.FreeProducerID(c.ClusterID()) != first { // Another node was quicker.
		ids.reserve()
		return
	}
	waiting := ids.waiting
	ids.next, ids.end, ids.waiting = 0, 0, nil
	if err == nil {
		ids.next, ids.end = first, first+producerBlock
	}
	for _, answer := range waiting {
		if err == nil {
			ids.take(answer)
		} else {
			answer(-1, metadata.Errorf(kerr.CoordinatorLoadInProgress, "%s", err.Reason))
		}
	}
}
