package members

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const leavingEpoch = -1

// A consumer is a member under KIP-848, with the broker's default assignor. It takes and
// gives up partitions at once, and says so in a heartbeat that does not wait its turn.
type consumer struct {
	*member
	unreported bool // Its partitions have changed since it last named them.
}

func newConsumer(m *member) *consumer {
	m.id = rand.Text()
	return &consumer{member: m, unreported: true}
}

func (c *consumer) request(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Version, req.Group, req.MemberID, req.MemberEpoch = 1, c.group.cfg.Group, c.id, epoch
	return req
}

func (c *consumer) beat() (time.Duration, error) {
	req := c.request(c.epoch)
	if c.epoch == 0 {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames = rebalanceTimeoutMillis, []string{c.group.cfg.Topic}
	}
	if c.unreported {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		if len(c.partitions) > 0 {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: c.group.topicID, Partitions: c.partitions})
		}
	}
	resp, err := c.send(req)
	if err != nil {
		return 0, err
	}
	next := holding{resp.MemberEpoch, c.partitions}
	if resp.Assignment != nil {
		if next.partitions, err = c.partitionsIn(resp.Assignment); err != nil {
			return 0, err
		}
	}
	if c.unreported = !slices.Equal(next.partitions, c.partitions); c.unreported {
		return 0, c.hold(next)
	}
	return time.Duration(resp.HeartbeatIntervalMillis) * time.Millisecond, c.hold(next)
}

func (c *consumer) partitionsIn(a *kmsg.ConsumerGroupHeartbeatResponseAssignment) ([]int32, error) {
	var all []int32
	for _, t := range a.Topics {
		if t.TopicID != c.group.topicID {
			return nil, fmt.Errorf("it was given partitions of topic %x, to which it does not subscribe", t.TopicID)
		}
		all = append(all, t.Partitions...)
	}
	slices.Sort(all)
	return all, nil
}

func (c *consumer) send(req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	var resp kmsg.ConsumerGroupHeartbeatResponse
	if err := c.Ask(req, &resp); err != nil {
		return nil, err
	}
	return &resp, refusal(req, resp.ErrorCode)
}

func (c *consumer) leave() error {
	_, err := c.send(c.request(leavingEpoch))
	return err
}
