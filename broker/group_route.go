package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/netio"
)

// maxRepeatedGroups keeps an answer in proportion to what exists.
const maxRepeatedGroups = 10

// A question is a request, or one group's part of it, whose answer is an A.
type question[A any] struct {
	// ask runs on the coordinator's shard, and calls done once.
	ask func(g *group.Coordinator, done func(A))
	// refusal is the answer when no coordinator can be asked.
	refusal func(*kerr.Error) A
}

// toGroup asks a group's coordinator. then runs on the call's loop.
func (q question[A]) toGroup(c *call, groupID string, then func(A)) {
	t := c.offsetsTopic()
	if t == nil {
		then(q.refusal(kerr.NotCoordinator))
		return
	}
	q.toPartition(c, engine.LogID{Topic: t.ID, Partition: group.PartitionOf(groupID, len(t.Partitions))}, then)
}

func (q question[A]) toPartition(c *call, id engine.LogID, then func(A)) {
	home, owner := c.loop(), c.node.shards[c.node.shardOf(id)]
	done := func(answer A) { owner.loop.Send(home, &netio.Task{Run: func() { then(answer) }}) }
	home.Send(owner.loop, &netio.Task{Run: func() {
		if g, err := owner.groups.coordinator(id); err != nil {
			done(q.refusal(err))
		} else {
			q.ask(g, done)
		}
	}})
}

// askGroup answers a call that is about one group with its coordinator's response.
func askGroup[R kmsg.Response](c *call, groupID string, q question[R]) {
	q.toGroup(c, groupID, func(resp R) { c.respond(resp) })
}

// askGroups puts question i to the coordinator of ids[i], and gathers the answers in order.
func askGroups[A any](c *call, ids []string, about func(i int) question[A], then func([]A)) {
	answers, pending := make([]A, len(ids)), len(ids)+1
	finish := func() {
		if pending--; pending == 0 {
			then(answers)
		}
	}
	seen := map[string]bool{}
	for i, id := range ids {
		keep := func(answer A) {
			answers[i] = answer
			finish()
		}
		if q, repeats := about(i), i-len(seen); seen[id] && repeats >= maxRepeatedGroups {
			keep(q.refusal(kerr.InvalidRequest))
		} else {
			q.toGroup(c, id, keep)
		}
		seen[id] = true
	}
	finish()
}

// offsetsTopic is nil until the first group has looked for its coordinator.
func (c *call) offsetsTopic() *metadata.Topic {
	return c.conn.shard.topics.byName[metadata.OffsetsTopic]
}

// client is who sent the call, as a group describes its members.
func (c *call) client() group.Client {
	return group.Client{ID: string(c.header.ClientID), Host: "/" + c.conn.client.Addr().Unmap().String()}
}
