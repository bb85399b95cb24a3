package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A survey is the cluster as one node sees it. Changes go to that node too, so
// that the next survey shows them.
type survey struct {
	cluster *cluster
	source  *kgo.Broker
	address string // The source's.

	id         string
	controller int32
	nodes      []*node           // By id.
	partitions []*partitionState // By topic and number, once loaded.
}

// A node is a registered broker.
type node struct {
	ID      int32  `json:"node"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	State   string `json:"state"`

	formats *formats // Known if it answered a roll call.
}

const (
	nodeUp     = "up"
	nodeDown   = "down"   // The controller has fenced it.
	nodeSilent = "silent" // It is not fenced, but did not answer this command.
)

// patience is how long one node may take while others could be asked instead.
func (c *cluster) patience() time.Duration { return max(c.timeout/10, 500*time.Millisecond) }

// surveyNodes asks the controller, whose view is the newest, or else any node.
func (c *cluster) surveyNodes(ctx context.Context) (v *survey, err error) {
	for _, address := range c.sources {
		if v, err = c.surveyAt(ctx, address); err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if controller := v.node(v.controller); controller != nil && controller.Address != v.address {
		newest, _ := c.surveyAt(ctx, controller.Address)
		v = cmp.Or(newest, v)
	}
	c.sources = []string{v.address}
	for _, n := range v.nodes {
		c.sources = append(c.sources, n.Address)
	}
	return v, nil
}

func (c *cluster) surveyAt(ctx context.Context, address string) (*survey, error) {
	source, err := c.at(address)
	if err != nil {
		return nil, err
	}
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := within(ctx, c.patience(), source, req.RequestWith)
	if err != nil {
		return nil, err
	}
	if err := answerError("the cluster", resp.ErrorCode, resp.ErrorMessage); err != nil {
		return nil, err
	}
	v := &survey{cluster: c, source: source, address: address, id: resp.ClusterID, controller: resp.ControllerID}
	for _, b := range resp.Brokers {
		n := &node{ID: b.NodeID, Address: net.JoinHostPort(b.Host, decimal(b.Port)), Rack: *cmp.Or(b.Rack, new("")), State: nodeUp}
		if b.IsFenced {
			n.State = nodeDown
		}
		v.nodes = append(v.nodes, n)
	}
	slices.SortFunc(v.nodes, func(a, b *node) int { return cmp.Compare(a.ID, b.ID) })
	return v, nil
}

// within sends a request to one broker. The client heeds no context while it greets
// a frozen one, so the wait is bounded here.
func within[R kmsg.Response](ctx context.Context, limit time.Duration, to *kgo.Broker, send func(context.Context, kmsg.Requestor) (R, error)) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type answer struct {
		resp R
		err  error
	}
	answers := make(chan answer, 1)
	go func() {
		resp, err := send(ctx, to)
		answers <- answer{resp, err}
	}()
	select {
	case a := <-answers:
		return a.resp, a.err
	case <-ctx.Done():
		return *new(R), ctx.Err()
	}
}

// surveyed gives work a fresh survey, with its partitions.
func surveyed[T any](work func(context.Context, *survey) (T, error)) func(context.Context, *cluster) (T, error) {
	return func(ctx context.Context, c *cluster) (T, error) {
		v, err := c.surveyNodes(ctx)
		if err == nil {
			err = v.loadPartitions(ctx)
		}
		if err != nil {
			return *new(T), err
		}
		return work(ctx, v)
	}
}

// node is nil for an id that is not registered.
func (v *survey) node(id int32) *node {
	if i := slices.IndexFunc(v.nodes, func(n *node) bool { return n.ID == id }); i >= 0 {
		return v.nodes[i]
	}
	return nil
}

func (v *survey) nodeIDs() (ids []int32) {
	for _, n := range v.nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

// absent picks the nodes that are not up.
func (v *survey) absent(ids []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return v.node(id) != nil && v.node(id).State == nodeUp })
}

func (v *survey) checkNodes(ids []int32) error {
	if unknown := without(ids, v.nodeIDs()); len(unknown) > 0 {
		return fmt.Errorf("the cluster has no node %d; it has %s", unknown[0], nodesNamed(v.nodeIDs()))
	}
	return nil
}

// eachUp visits the nodes that are up, all at once.
func (v *survey) eachUp(visit func(*node, *kgo.Broker)) {
	var visits sync.WaitGroup
	for _, n := range v.nodes {
		if n.State != nodeUp {
			continue
		}
		if broker, err := v.cluster.at(n.Address); err != nil {
			n.State = nodeSilent
		} else {
			visits.Go(func() { visit(n, broker) })
		}
	}
	visits.Wait()
}

// callRoll asks each node itself. The controller takes a moment to fence a dead
// one, and without a quorum it never does.
func (v *survey) callRoll(ctx context.Context) {
	v.eachUp(func(n *node, broker *kgo.Broker) {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "millrace", "1"
		if resp, err := within(ctx, v.cluster.patience(), broker, req.RequestWith); err != nil {
			n.State = nodeSilent
		} else {
			n.formats = formatsOf(resp)
		}
	})
}
