package group

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// A commit is an OffsetCommit request on its way.
type commit struct {
	c       *Coordinator
	req     *kmsg.OffsetCommitRequest
	resp    *kmsg.OffsetCommitResponse
	records []state.Record
	known   bool // Some partition of it exists.
}

// CommitOffsets serves OffsetCommit. What it stores of a request is stored atomically.
func (c *Coordinator) CommitOffsets(req *kmsg.OffsetCommitRequest, done func(*kmsg.OffsetCommitResponse)) {
	cm := c.readCommit(req)
	if cm.known {
		if err := cm.store(c.groupOrNew(req.Group)); err != nil {
			cm.refusal(err)
		}
	}
	answer(c, cm.resp, cm.refusal, done)
}

func (c *Coordinator) readCommit(req *kmsg.OffsetCommitRequest) *commit {
	cm := &commit{c: c, req: req, resp: &kmsg.OffsetCommitResponse{Version: req.Version}}
	for i := range req.Topics {
		cm.readTopic(&req.Topics[i])
	}
	return cm
}

// firstWithTopicIDs is the version from which commits and fetches name topics by id.
const firstWithTopicIDs = 10

func findTopic(image *metadata.Image, version int16, name string, id metadata.TopicID) *metadata.Topic {
	if version >= firstWithTopicIDs {
		return image.TopicByID(id)
	}
	return image.Topic(name)
}

func hasPartition(t *metadata.Topic, index int32) bool {
	return t != nil && index >= 0 && int(index) < len(t.Partitions)
}

func (cm *commit) readTopic(asked *kmsg.OffsetCommitRequestTopic) {
	t, unknown := findTopic(cm.c.host.Image(), cm.req.Version, asked.Topic, asked.TopicID), kerr.UnknownTopicOrPartition
	switch {
	case t != nil && len(asked.Partitions) == 0:
		return
	case t != nil:
		cm.c.sweeper.watch(t.ID)
	case cm.req.Version >= firstWithTopicIDs:
		unknown = kerr.UnknownTopicID
	}
	results := make([]kmsg.OffsetCommitResponseTopicPartition, len(asked.Partitions))
	cm.records = slices.Grow(cm.records, len(asked.Partitions))
	for i, p := range asked.Partitions {
		err := unknown
		if hasPartition(t, p.Partition) {
			cm.known, err = true, cm.readPartition(t, p)
		}
		results[i].Partition, results[i].ErrorCode = p.Partition, code(err)
	}
	cm.resp.Topics = append(cm.resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: results})
}

func (cm *commit) readPartition(t *metadata.Topic, p kmsg.OffsetCommitRequestTopicPartition) *kerr.Error {
	text, limit := givenOr(p.Metadata, ""), cm.c.limits.MaxOffsetMetadata
	if !storable(&text) || len(text) > limit && javaLength(text) > limit {
		return kerr.OffsetMetadataTooLarge
	}
	o := &state.Offset{Offset: p.Offset, LeaderEpoch: -1, Metadata: text, CommittedAt: cm.c.now(), TopicID: t.ID}
	switch wanted, copied := settings.CommitCondition(p.LeaderEpoch); {
	case copied && t.Settings.MirrorState() != wanted:
		return kerr.InvalidTopicException
	case !copied && cm.req.Version >= 6:
		o.LeaderEpoch = p.LeaderEpoch
	}
	if retention := cm.req.RetentionTimeMillis; cm.req.Version <= 4 && retention != -1 {
		o.ExpiresAt = max(o.CommittedAt+min(retention, math.MaxInt64/2), 1)
	}
	cm.records = append(cm.records, o.Of(t.Name, p.Partition))
	return nil
}

func (cm *commit) store(g *group) (err *kerr.Error) {
	switch req := cm.req; {
	case !storable(&req.Group):
		err = kerr.InvalidGroupID
	case g.deleting:
		err = errDeleting
	case req.Generation < 0 && g.empty(): // From a tool, or a consumer that picks its own partitions.
	case g.classic != nil:
		err = g.classic.allowCommit(req)
	case g.consumer != nil:
		err = g.consumer.allowCommit(req, cm.records)
	case req.Version >= 9:
		err = kerr.GroupIDNotFound
	default:
		err = kerr.IllegalGeneration
	}
	if err != nil {
		return err
	}
	for _, r := range cm.records {
		if len(g.stored.Claims[r.Name][r.Partition]) > 0 {
			r.Value.(*state.Offset).Rank = g.stored.NextRank(r.Name, r.Partition)
		}
	}
	return cm.write(g)
}

func (cm *commit) write(g *group) *kerr.Error {
	if g.stored.Blank() {
		cm.records = slices.Insert(cm.records, 0, g.blankClassic())
	}
	err := g.grow(cm.records...)
	if err == errNoRoom {
		return kerr.InvalidCommitOffsetSize
	}
	return err
}

// refusal gives an error to every partition that exists.
func (cm *commit) refusal(err *kerr.Error) *kmsg.OffsetCommitResponse {
	for _, t := range cm.resp.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.ErrorCode == 0 || p.ErrorCode == kerr.OffsetMetadataTooLarge.Code {
				p.ErrorCode = err.Code
			}
		}
	}
	return cm.resp
}

// allowCommit lets a member commit while the group is joining, which is when it gives its partitions up.
func (g *classicGroup) allowCommit(req *kmsg.OffsetCommitRequest) *kerr.Error {
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		return err
	case g.phase == syncing:
		return kerr.RebalanceInProgress
	}
	g.keepAlive(m)
	return nil
}

// allowCommit lets a member use an older epoch for partitions that it has held since then (KIP-1251).
func (g *consumerGroup) allowCommit(req *kmsg.OffsetCommitRequest, offsets []state.Record) *kerr.Error {
	m := g.Members[req.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case req.Version < 9 && !m.Subscription.Classic():
		return kerr.UnsupportedVersion
	case req.Generation == m.Current.Epoch:
		return nil
	case req.Generation > m.Current.Epoch:
		return staleEpoch(m)
	}
	for _, r := range offsets {
		p := state.Partition{Topic: r.Value.(*state.Offset).TopicID, Index: r.Partition}
		grant, held := m.Current.Assigned.Find(p)
		if !held {
			grant, held = m.Current.Revoking.Find(p)
		}
		if !held || req.Generation < grant.Since {
			return staleEpoch(m)
		}
	}
	return nil
}

func staleEpoch(m *state.Member) *kerr.Error {
	if m.Subscription.Classic() {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}
