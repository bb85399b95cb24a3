package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/statelog"
	"millrace/engine"
)

// A listing is one coordinator's part of a list.
type listing[T any] struct {
	items []T
	err   *kerr.Error
}

// listAll joins the lists of all this node's coordinators of a kind. then runs on the call's loop.
func listAll[C statelog.Machine, T any](c *call, k kind[C], list func(C, func([]T, *kerr.Error)), then func([]T, *kerr.Error)) {
	t := c.conn.shard.topics.byName[k.topic]
	if t == nil {
		then(nil, nil)
		return
	}
	q := inquiry[C, listing[T]]{
		ask: func(coordinator C, done func(listing[T])) {
			list(coordinator, func(items []T, err *kerr.Error) { done(listing[T]{items, err}) })
		},
		refusal: func(err *kerr.Error) listing[T] { return listing[T]{err: err} },
	}
	parts, pending := make([]listing[T], len(t.Partitions)), len(t.Partitions)
	for i := range parts {
		q.toPartition(c, k, engine.LogID{Topic: t.ID, Partition: int32(i)}, func(part listing[T]) {
			if parts[i], pending = part, pending-1; pending == 0 {
				then(joinListings(parts, c.image().TopicByID(t.ID), c.node.cfg.NodeID))
			}
		})
	}
}

// joinListings gives all of a node's items or none, since a client cannot tell that some are
// missing. t is their topic as it is now, or nil if it has been deleted.
func joinListings[T any](parts []listing[T], t *metadata.Topic, self int32) (items []T, _ *kerr.Error) {
	for i, part := range parts {
		switch {
		case part.err == nil:
			items = append(items, part.items...)
		case part.err != kerr.NotCoordinator:
			return nil, part.err
		case t != nil && t.Partitions[i].Leader == self:
			// Its disk has failed, say, or the node is stopping. Nobody else lists it yet, and clients retry this.
			return nil, kerr.CoordinatorLoadInProgress
		}
	}
	return items, nil
}
