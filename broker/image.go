package broker

import "millrace/coordinator/metadata"

// An image of the metadata comes from the controller to publish, on the control loop, and from
// there to each shard's refresh.

// publish makes an image the newest. A shard takes it up before its next request,
// so an answer that follows from an image is never ahead of any shard.
func (n *Node) publish(image *metadata.Image) {
	n.image.Store(image)
	if !n.lifecycle.serving.Load() {
		return
	}
	for _, s := range n.shards {
		s.imagePublished()
	}
	n.removals.follow(image)
	n.suspects.review()
	n.census.follow(image)
}

// imagePublished may be called from any loop.
func (s *shard) imagePublished() {
	if !s.refreshQueued.Swap(true) {
		s.loop.Post(&s.refreshing)
	}
}

// followPublished is the task that imagePublished posts.
func (s *shard) followPublished() {
	s.refreshQueued.Store(false)
	s.refresh()
	s.groups.follow()
	s.transactions.follow()
}

// refresh brings the shard's view and replicas up to the newest image. It costs
// one atomic load when they are.
func (s *shard) refresh() {
	image, v := s.node.image.Load(), &s.topics
	if image == v.image {
		return
	}
	first := v.image == nil
	if first {
		v.byName, v.byID = map[string]*metadata.Topic{}, map[metadata.TopicID]*metadata.Topic{}
	}
	if first || v.image.BrokersVersion() != image.BrokersVersion() {
		s.followBrokers(image)
	}
	defaultsChanged := first || v.image.BrokerSettingsVersion() != image.BrokerSettingsVersion()
	if v.image = image; defaultsChanged {
		layers := image.Layers(nil, s.node.cfg.NodeID, s.node.cfg.Settings)
		s.replicas.SetCatchUpRate(max(1, layers.CatchUpRate()/int64(len(s.node.shards))))
		s.replicas.SetMoveRate(layers.MoveRate())
	}
	s.followTopics(defaultsChanged)
}

func (s *shard) followTopics(defaultsChanged bool) {
	v, count := &s.topics, 0
	for t := range v.image.Topics() {
		old := v.byID[t.ID]
		if old != nil && old != t {
			s.countISRChanges(t, old)
		}
		if count++; defaultsChanged {
			old = nil
		}
		if old != t {
			v.byName[t.Name], v.byID[t.ID] = t, t
			s.assign(t, old)
		}
	}
	if count < len(v.byID) {
		v.forgetDeleted()
	}
}
