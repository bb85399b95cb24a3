package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/coordinator/statelog"
	"millrace/engine"
)

// A groupHost runs a group coordinator on each of a shard's replicas of
// __consumer_offsets. That topic never grows, and is deleted only when it is damaged.
type groupHost struct {
	shard   *shard
	runtime *statelog.Runtime
	budget  group.Budget

	image *metadata.Image // The last that the coordinators were told of.
	topic metadata.TopicID
	logs  []*statelog.Log[*group.Coordinator] // By partition; nil where the shard has no replica.
}

func (h *groupHost) init(s *shard) {
	n := s.node
	h.shard, h.runtime = s, statelog.NewRuntime(s.loop, s.memory.limit/4, n.cfg.Logger)
	h.budget.Limit = cmp.Or(n.limits.Groups.MaxStateBytes, n.cfg.Memory/4) / int64(n.cfg.Shards)
	h.follow()
}

// follow brings the coordinators up to the shard's image.
func (h *groupHost) follow() {
	if h.image == h.shard.topics.image {
		return
	}
	if h.image = h.shard.topics.image; h.image.TopicByID(h.topic) == nil {
		h.close()
	}
	for partition := range h.logs {
		if c, err := h.loaded(int32(partition)); err == nil {
			c.TopicsChanged()
		}
	}
	if t := h.image.Topic(metadata.OffsetsTopic); t != nil {
		h.open(t)
	}
}

func (h *groupHost) open(t *metadata.Topic) {
	if h.logs == nil {
		h.topic, h.logs = t.ID, make([]*statelog.Log[*group.Coordinator], len(t.Partitions))
	}
	for i := range int32(len(h.logs)) {
		r := h.shard.replicas.Replica(engine.LogID{Topic: t.ID, Partition: i})
		if l := h.logs[i]; l != nil && l.Replica() != r { // It was moved away, or is being copied anew.
			l.Close()
			h.logs[i] = nil
		}
		if r != nil && h.logs[i] == nil {
			h.logs[i] = statelog.Open(h.runtime, r, i, h.newCoordinator)
		}
	}
}

func (h *groupHost) close() {
	for _, l := range h.logs {
		if l != nil {
			l.Close()
		}
	}
	h.logs = nil
}

func (h *groupHost) newCoordinator(w *statelog.Writer) *group.Coordinator {
	n := h.shard.node
	return group.New(group.Config{
		Loop: h.shard.loop, Host: coordinatorHost{w, h}, Limits: n.limits.Groups, Budget: &h.budget, Logger: n.cfg.Logger,
	})
}

// coordinator returns a partition's coordinator, up to date and for use in this turn.
func (h *groupHost) coordinator(id engine.LogID) (*group.Coordinator, *kerr.Error) {
	h.shard.refresh()
	if h.follow(); h.logs == nil || id.Topic != h.topic {
		return nil, kerr.NotCoordinator
	}
	return h.loaded(id.Partition)
}

func (h *groupHost) loaded(partition int32) (*group.Coordinator, *kerr.Error) {
	if h.logs[partition] == nil {
		return nil, kerr.NotCoordinator
	}
	return h.logs[partition].Machine()
}

// A coordinatorHost is the group.Host of one coordinator.
type coordinatorHost struct {
	*statelog.Writer
	groups *groupHost
}

// Image is the one that made this node the leader, or a later one. Earlier leaders wrote
// their records before they saw that image, so it has every topic that they name, and a
// topic that it lacks has been deleted.
func (h coordinatorHost) Image() *metadata.Image { return h.groups.shard.topics.image }

func (h coordinatorHost) Settings(groupID string) settings.Group {
	return h.groups.shard.node.limits.Groups.Of(h.Image().GroupSettings(groupID))
}

func (h coordinatorHost) Random(p []byte) { h.groups.shard.node.sys.Random(p) }
