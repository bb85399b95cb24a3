package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group"
	"millrace/coordinator/metadata"
	"millrace/coordinator/statelog"
	"millrace/coordinator/txn"
	"millrace/engine"
	"millrace/netio"
)

// maxRepeatedIDs keeps an answer in proportion to what exists.
const maxRepeatedIDs = 10

// An inquiry is a request, or one key's part of it, whose answer is an A.
type inquiry[C statelog.Machine, A any] struct {
	// ask runs on the coordinator's shard, and calls done once.
	ask func(c C, done func(A))
	// refusal is the answer when no coordinator can be asked.
	refusal func(*kerr.Error) A
}

type (
	question[A any]    = inquiry[*group.Coordinator, A]
	txnQuestion[A any] = inquiry[*txn.Coordinator, A]
)

// A keySpace is the keys of one kind of coordinator, and where they live.
type keySpace struct {
	topic       string
	partitionOf func(key string, partitions int) int32
	resource    func(key string) access.Resource
}

// A kind is all that it takes to reach a coordinator of type C.
type kind[C statelog.Machine] struct {
	keySpace
	host func(*shard) *coordinatorHost[C]
}

var (
	groupKind = kind[*group.Coordinator]{
		keySpace{metadata.OffsetsTopic, group.PartitionOf, access.Group},
		func(s *shard) *coordinatorHost[*group.Coordinator] { return &s.groups },
	}
	txnKind = kind[*txn.Coordinator]{
		keySpace{metadata.TransactionsTopic, txn.PartitionOf, access.TransactionalID},
		func(s *shard) *coordinatorHost[*txn.Coordinator] { return &s.transactions },
	}
)

// home reports false until the first client has looked for such a coordinator.
func (k keySpace) home(s *shard, key string) (engine.LogID, bool) {
	t := s.topics.byName[k.topic]
	if t == nil {
		return engine.LogID{}, false
	}
	return engine.LogID{Topic: t.ID, Partition: k.partitionOf(key, len(t.Partitions))}, true
}

// toID asks the coordinator of a key. then runs on the call's loop.
func (q inquiry[C, A]) toID(c *call, k kind[C], key string, then func(A)) {
	if id, ok := k.home(c.conn.shard, key); ok {
		q.toPartition(c, k, id, then)
	} else {
		then(q.refusal(kerr.NotCoordinator))
	}
}

func (q inquiry[C, A]) toPartition(c *call, k kind[C], id engine.LogID, then func(A)) {
	home, owner := c.loop(), c.node.shards[c.node.shardOf(id)]
	done := func(answer A) { owner.loop.Send(home, &netio.Task{Run: func() { then(answer) }}) }
	home.Send(owner.loop, &netio.Task{Run: func() {
		if owner.startTiming(c.conn) {
			defer owner.stopTiming()
		}
		if found, err := k.host(owner).coordinator(id); err != nil {
			done(q.refusal(err))
		} else {
			q.ask(found, done)
		}
	}})
}

// askGroup answers a member's call with its coordinator's response.
func askGroup[R kmsg.Response](c *call, groupID string, q question[R]) {
	if err := c.denyMember(groupID); err != nil {
		c.respond(q.refusal(err))
		return
	}
	q.toID(c, groupKind, groupID, func(resp R) { c.respond(resp) })
}

// denyMember is deny for all that a member does in its group.
func (c *call) denyMember(groupID string) *kerr.Error {
	return c.deny(kmsg.ACLOperationRead, access.Group(groupID))
}

// denyProducer is deny for all that a producer does with its transactional id.
func (c *call) denyProducer(transactionalID string) *kerr.Error {
	return c.deny(kmsg.ACLOperationWrite, access.TransactionalID(transactionalID))
}

// denyTransactionalCommit is deny for a producer that adds a group's offsets to its transaction.
func (c *call) denyTransactionalCommit(transactionalID, groupID string) *kerr.Error {
	if err := c.denyProducer(transactionalID); err != nil {
		return err
	}
	return c.denyMember(groupID)
}

// askTxn answers a call that has been authorized with a transaction coordinator's response.
func askTxn[R kmsg.Response](c *call, transactionalID string, q txnQuestion[R]) {
	q.toID(c, txnKind, transactionalID, func(resp R) { c.respond(resp) })
}

// askEach puts question i to the coordinator of keys[i], if the client may do op to that
// key, and gathers the answers in order.
func askEach[C statelog.Machine, A any](c *call, k kind[C], op kmsg.ACLOperation, keys []string, about func(i int) inquiry[C, A], then func([]A)) {
	answers, pending := make([]A, len(keys)), len(keys)+1
	finish := func() {
		if pending--; pending == 0 {
			then(answers)
		}
	}
	seen := map[string]bool{}
	for i, key := range keys {
		keep := func(answer A) {
			answers[i] = answer
			finish()
		}
		switch denied, q := c.deny(op, k.resource(key)), about(i); {
		case denied != nil:
			keep(q.refusal(denied))
		case seen[key] && i-len(seen) >= maxRepeatedIDs:
			keep(q.refusal(kerr.InvalidRequest))
		default:
			q.toID(c, k, key, keep)
		}
		seen[key] = true
	}
	finish()
}

// client is who sent the call, as a group describes its members.
func (c *call) client() group.Client {
	who := c.conn.who
	return group.Client{ID: string(c.header.ClientID), Host: "/" + who.Host.String(), Principal: who.Principal}
}
