package node

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// answerTime bounds a question to a cluster that may be unable to answer it.
const answerTime = 2 * time.Second

// AwaitSettled waits until every member is ready and votes, and sees every replica in sync.
func (c *Cluster) AwaitSettled() {
	c.t.Helper()
	for _, m := range c.Members {
		m.AwaitReady()
	}
	c.Eventually("the cluster to settle", c.unsettled)
}

// Eventually waits until try succeeds, and otherwise fails the test with its last error.
func (c *Cluster) Eventually(what string, try func(context.Context) error) {
	c.t.Helper()
	Eventually(c.t, what, answerTime, try)
}

// Eventually is the same without a cluster, and gives each try so long.
func Eventually(t *testing.T, what string, each time.Duration, try func(context.Context) error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), each)
		err := try(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Since(start) > Patience {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
	}
}

func (c *Cluster) unsettled(ctx context.Context) error {
	for _, m := range c.Members {
		if m.Exited() {
			c.t.Fatalf("node %d exited: %v", m.ID, m.cmd.ProcessState)
		}
		if err := c.outOfSync(ctx, m); err != nil {
			return fmt.Errorf("node %d: %w", m.ID, err)
		}
	}
	q, err := c.quorum(ctx)
	if err == nil && (len(q.CurrentVoters) != len(c.Members) || len(q.Observers) > 0) {
		err = fmt.Errorf("the voters are %+v, and the learners %+v", q.CurrentVoters, q.Observers)
	}
	return err
}

func (c *Cluster) outOfSync(ctx context.Context, m *Member) error {
	view, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.admin.Broker(int(m.ID)))
	if err != nil {
		return err
	}
	if len(view.Brokers) != len(c.Members) {
		return fmt.Errorf("it sees %d brokers", len(view.Brokers))
	}
	for _, b := range view.Brokers {
		if addr := fmt.Sprintf("%s:%d", b.Host, b.Port); addr != c.Member(b.NodeID).Addr {
			return fmt.Errorf("it sees node %d at %s", b.NodeID, addr)
		}
	}
	for _, topic := range view.Topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) {
				return fmt.Errorf("%s-%d has leader %d, and %v of %v in sync", *topic.Topic, p.Partition, p.Leader, p.ISR, p.Replicas)
			}
		}
	}
	return nil
}

// Controller is the member that leads the metadata quorum.
func (c *Cluster) Controller() *Member {
	c.t.Helper()
	var q kmsg.DescribeQuorumResponseTopicPartition
	c.Eventually("a controller", func(ctx context.Context) (err error) {
		q, err = c.quorum(ctx)
		return err
	})
	return c.Member(q.LeaderID)
}

func (c *Cluster) quorum(ctx context.Context) (q kmsg.DescribeQuorumResponseTopicPartition, err error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(ctx, c.admin)
	if err != nil {
		return q, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return q, err
	}
	q = resp.Topics[0].Partitions[0]
	return q, kerr.ErrorForCode(q.ErrorCode)
}

// Partitions describes a topic, in the order of its partitions.
func (c *Cluster) Partitions(topic string) []kmsg.MetadataResponseTopicPartition {
	c.t.Helper()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	var view *kmsg.MetadataResponse
	c.Eventually("the metadata of "+topic, func(ctx context.Context) (err error) {
		if view, err = req.RequestWith(ctx, c.admin); err != nil {
			return err
		}
		return kerr.ErrorForCode(view.Topics[0].ErrorCode)
	})
	return view.Topics[0].Partitions
}
