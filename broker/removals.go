package broker

import "millrace/coordinator/metadata"

// removals deletes the files of topics that metadata says are deleted, and then
// tells the controller, which can forget them. It runs on the control loop. A
// topic that is merely absent from the image keeps its files.
type removals struct {
	node  *Node
	begun map[metadata.TopicID]bool
}

func (r *removals) init(n *Node) { r.node = n }

func (r *removals) follow(image *metadata.Image) {
	begun := map[metadata.TopicID]bool{}
	for topic := range image.Deleted(r.node.cfg.NodeID) {
		if begun[topic] = true; !r.begun[topic] {
			r.begin(topic)
		}
	}
	r.begun = begun
}

func (r *removals) begin(topic metadata.TopicID) {
	n := r.node
	n.onShards(func(s *shard, done func()) {
		s.refresh() // So that no older image can assign the topic again.
		s.replicas.Remove(topic, done)
	}, func() {
		n.controller.ConfirmRemoved(n.control, n.cfg.NodeID, topic)
	})
}
