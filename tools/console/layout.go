package console

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
)

var errNoLeader = errors.New("it has no leader")

// A layout is the cluster's nodes, and the topics that the visitor may describe.
type layout struct {
	clusterID string
	nodes     []node   // By id.
	topics    []*topic // By name.
}

type node struct {
	ID      int32     `json:"id"`
	Address string    `json:"address"`
	Rack    string    `json:"rack"`
	State   nodeState `json:"state"`
}

type nodeState string

const (
	nodeUp     nodeState = "up"
	nodeDown   nodeState = "down"   // The controller has fenced it.
	nodeSilent nodeState = "silent" // It is not fenced, but did not answer.
)

type topic struct {
	name       string
	id         [16]byte
	internal   bool
	partitions []*partition // By number.
}

type partition struct {
	kmsg.MetadataResponseTopicPartition
	topic     *topic
	minInSync int
	// unreachable is why its leader cannot be asked, or nil.
	unreachable error
}

// A place names a partition across layouts.
type place struct {
	topic     string
	partition int32
}

func (p *partition) place() place { return place{p.topic.name, p.Partition} }

func (p *partition) offline() bool { return p.Leader < 0 }

func (p *partition) underReplicated() bool { return !p.offline() && len(p.ISR) < len(p.Replicas) }

// stalled reports whether p has a leader, but too few replicas in sync to commit.
func (p *partition) stalled() bool { return !p.offline() && len(p.ISR) < p.minInSync }

func (v *viewer) loadLayout(*layout) (*layout, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	cluster, err := ask[*kmsg.DescribeClusterResponse](v, thisNode, req)
	if err != nil {
		return nil, err
	}
	l := &layout{clusterID: cluster.ClusterID}
	for _, b := range cluster.Brokers {
		n := node{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), *cmp.Or(b.Rack, new("")), nodeUp}
		if b.IsFenced {
			n.State = nodeDown
		}
		l.nodes = append(l.nodes, n)
	}
	slices.SortFunc(l.nodes, func(a, b node) int { return cmp.Compare(a.ID, b.ID) })
	v.callRoll(l)
	described, err := ask[*kmsg.MetadataResponse](v, thisNode, kmsg.NewPtrMetadataRequest())
	if err != nil {
		return nil, err
	}
	for _, t := range described.Topics {
		l.add(t, v.image())
	}
	slices.SortFunc(l.topics, func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
	return l, nil
}

// callRoll finds the nodes that do not answer, so that nothing else waits for them. The
// controller takes a moment to fence a dead node, and without a quorum it never does.
func (v *viewer) callRoll(l *layout) {
	for _, r := range askEach(l.up(), func(node int32) (*kmsg.DescribeClusterResponse, error) {
		return ask[*kmsg.DescribeClusterResponse](v, node, kmsg.NewPtrDescribeClusterRequest())
	}) {
		if r.err != nil {
			l.node(r.node).State = nodeSilent
			v.client.ForceMetadataRefresh() // It may have a new address.
		}
	}
}

func (l *layout) add(described kmsg.MetadataResponseTopic, image *metadata.Image) {
	t := &topic{name: *described.Topic, id: described.TopicID, internal: described.IsInternal}
	for _, p := range described.Partitions {
		var unreachable error
		if leader := l.node(p.Leader); leader == nil {
			unreachable = errNoLeader
		} else if leader.State != nodeUp {
			unreachable = fmt.Errorf("node %d does not answer", p.Leader)
		}
		t.partitions = append(t.partitions, &partition{p, t, minInSync(image, t.name, p.Partition), unreachable})
	}
	slices.SortFunc(t.partitions, func(a, b *partition) int { return cmp.Compare(a.Partition, b.Partition) })
	l.topics = append(l.topics, t)
}

// minInSync is 0 for a partition that has just been deleted. No Kafka request tells it
// to one who may only describe the topic.
func minInSync(image *metadata.Image, topic string, partition int32) int {
	t := image.Topic(topic)
	if t == nil || int(partition) >= len(t.Partitions) {
		return 0
	}
	return image.MinInSync(t, &t.Partitions[partition])
}

func (l *layout) node(id int32) *node {
	if i := slices.IndexFunc(l.nodes, func(n node) bool { return n.ID == id }); i >= 0 {
		return &l.nodes[i]
	}
	return nil
}

func (l *layout) up() (ids []int32) {
	for _, n := range l.nodes {
		if n.State == nodeUp {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// topic says the same of one that is hidden as of one that is missing.
func (l *layout) topic(name string) (*topic, error) {
	i, found := slices.BinarySearchFunc(l.topics, name, func(t *topic, name string) int { return cmp.Compare(t.name, name) })
	if !found {
		return nil, refuse(http.StatusNotFound, "there is no topic %.300q, or you may not see it", name)
	}
	return l.topics[i], nil
}

// partition is nil if there is no such one.
func (l *layout) partition(at place) *partition {
	if t, err := l.topic(at.topic); err == nil && 0 <= at.partition && int(at.partition) < len(t.partitions) {
		return t.partitions[at.partition]
	}
	return nil
}

func (l *layout) partitions() (all []*partition) {
	for _, t := range l.topics {
		all = append(all, t.partitions...)
	}
	return all
}
