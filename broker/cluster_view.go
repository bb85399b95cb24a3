package broker

import (
	"maps"
	"slices"

	"millrace/coordinator/metadata"
	"millrace/replication"
)

// A clusterView is a shard's copy of the newest image's brokers. Like a topicView, it
// can be read without allocating.
type clusterView struct {
	live map[int32]metadata.Broker
	// near has the live brokers of each rack but this node's own. Its slices never change.
	near map[vicinity][]int32
}

// A vicinity is a rack as the clients of one listener see it. Metadata does not show them
// a broker that lacks their listener, so one that was sent there would only come back.
type vicinity struct {
	listener int
	rack     string
}

func (s *shard) followBrokers(image *metadata.Image) {
	self, _ := image.Broker(s.node.cfg.NodeID)
	v := clusterView{live: map[int32]metadata.Broker{}, near: map[vicinity][]int32{}}
	var peers []replication.Peer
	for b := range image.Brokers() {
		peers = append(peers, replication.Peer{Node: b.ID, Epoch: b.Epoch, Fenced: b.Fenced, Addr: b.Peer, Shards: int(b.Shards)})
		if b.Fenced {
			continue
		}
		if v.live[b.ID] = b; s.node.limits.NearFollowers && b.Rack != "" && b.Rack != self.Rack {
			v.addNear(s.node, b)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.cluster.live)) {
		if now, ok := v.live[id]; !ok || now.Epoch != s.cluster.live[id].Epoch { // No errand waits for a node that is gone.
			s.errands.relay.HangUp(id)
		}
	}
	s.cluster = v
	s.replicas.SetPeers(peers)
}

func (v *clusterView) addNear(n *Node, b metadata.Broker) {
	for listener := range n.cfg.Listeners {
		if _, listens := n.endpointOf(b, listener); listens {
			at := vicinity{listener, b.Rack}
			v.near[at] = append(v.near[at], b.ID)
		}
	}
}
