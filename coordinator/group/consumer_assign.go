package group

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"slices"

	"millrace/coordinator/group/assignor"
	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

func (g *consumerGroup) assignmentDue() bool { return g.Epoch.Epoch > g.TargetEpoch.Epoch }

// updateTargets runs the assignor if the group or its topics have changed. It does so
// at most once in an assignment interval, so members that arrive together share
// one run (KIP-1263). If a write is refused, a later heartbeat tries again.
func (g *consumerGroup) updateTargets() {
	image := g.c.host.Image()
	if !g.assignmentDue() {
		if g.hashed == image {
			return
		}
		// An upgrade may leave epoch zero, which a member could not tell from joining.
		if _, hash := g.assignable(image); g.Epoch.Epoch > 0 && hash == g.Epoch.TopicsHash {
			g.hashed = image
			return
		}
		if g.write(g.nextEpoch().Record()) != nil {
			return
		}
	}
	since := g.c.now() - g.TargetEpoch.ComputedAt // Negative if the clock was set back.
	if since < 0 || since >= g.c.host.Settings(g.id).AssignmentInterval.Milliseconds() {
		g.assign(image)
	}
}

// assign writes the targets that change. The target's epoch goes last, so if only
// some are stored, the assignment is still due.
func (g *consumerGroup) assign(image *metadata.Image) {
	topics, hash := g.assignable(image)
	members := g.SortedMembers()
	specs := make([]assignor.Topic, len(topics))
	for i, t := range topics {
		specs[i] = assignor.Topic{ID: t.ID, Partitions: int32(len(t.Partitions))}
	}
	var records []state.Record
	for i, assignment := range assignor.Named(g.assignor())(g.assignees(members, topics, image), specs) {
		var grants []state.Grant
		for id, indexes := range assignment {
			grants = state.AppendGrants(grants, id, indexes)
		}
		if target := state.SetOf(grants); !target.Same(members[i].Target.Partitions) {
			records = append(records, (&state.Target{Partitions: target}).Of(members[i].ID))
		}
	}
	epoch := &state.Epoch{Epoch: g.Epoch.Epoch, TopicsHash: hash}
	done := &state.TargetEpoch{Epoch: epoch.Epoch, ComputedAt: g.c.now()}
	switch g.writeInParts(append(records, epoch.Record(), done.Record())) {
	case nil:
		g.hashed = image
	case errTooLarge:
		g.c.log.Warn("a member has more partitions than a record can hold", "group", g.id)
	}
}

func (g *consumerGroup) assignees(members []*state.Member, topics []*metadata.Topic, image *metadata.Image) []assignor.Member {
	ids := make(map[string]metadata.TopicID, len(topics))
	for _, t := range topics {
		ids[t.Name] = t.ID
	}
	assignees := make([]assignor.Member, len(members))
	for i, m := range members {
		s := m.Subscription
		a := assignor.Member{ID: m.ID, InstanceID: givenOr(s.InstanceID, ""), Current: assignor.Assignment{}}
		if i > 0 && alike(members[i-1].Subscription, s, image) {
			a.Topics = assignees[i-1].Topics
		} else {
			a.Topics = topicIDs(ids, slices.DeleteFunc(g.namesOf(s), sightOf(s, image).misses))
		}
		for id, grants := range m.Target.Partitions.ByTopic() {
			a.Current[id] = grants.Indexes()
		}
		assignees[i] = a
	}
	return assignees
}

func topicIDs(known map[string]metadata.TopicID, names []string) (ids []metadata.TopicID) {
	for _, name := range names {
		if id, ok := known[name]; ok {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b metadata.TopicID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(ids)
}

// assignor is the one that most members ask for. The broker's order settles a tie.
func (g *consumerGroup) assignor() string { return g.assignorAfter("", "") }

// assignorAfter is what assignor would be if one member changed its choice.
func (g *consumerGroup) assignorAfter(from, to string) string {
	votes := maps.Clone(g.Assignors)
	votes.Add(from, -1)
	votes.Add(to, +1)
	return slices.MaxFunc(g.c.limits.Assignors, func(a, b string) int { return votes[a] - votes[b] })
}

// existingTopics returns the subscribed topics that exist, in order of name.
func (g *consumerGroup) existingTopics(image *metadata.Image) (topics []*metadata.Topic) {
	for _, name := range g.subscribedTopics() {
		if t := image.Topic(name); t != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// hashTopics changes whenever the partitions that there are to assign do.
func hashTopics(topics []*metadata.Topic) int64 {
	if len(topics) == 0 {
		return 0
	}
	hash := fnv.New64a()
	var buf []byte
	for _, t := range topics {
		buf = binary.BigEndian.AppendUint32(append(buf[:0], t.ID[:]...), uint32(len(t.Partitions)))
		hash.Write(buf)
	}
	return int64(hash.Sum64())
}
