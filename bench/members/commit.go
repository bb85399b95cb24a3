package members

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Commits are the requests of one window.
type Commits struct {
	Times []time.Duration // How long each took.
	Took  time.Duration   // Until the last was answered.
}

// Commit has every member of a settled group commit all its partitions again and again,
// each time as soon as it is answered, until the window ends. It then checks that the
// broker has every partition's last offset.
func (g *Group) Commit(window time.Duration) (Commits, error) {
	times, last := make([][]time.Duration, g.joined), make([]int64, g.partitions)
	opened := time.Now()
	err := g.each(func(m *member) error {
		for more := true; more; more = time.Since(opened) < window {
			began := time.Now()
			if err := m.commit(last); err != nil {
				return err
			}
			times[m.number] = append(times[m.number], time.Since(began))
		}
		return nil
	})
	took := time.Since(opened)
	if err != nil {
		return Commits{}, err
	}
	return Commits{slices.Concat(times...), took}, g.checkOffsets(last)
}

// commit notes in last the offsets that it sends, which differ by partition and by request.
func (m *member) commit(last []int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	topic := kmsg.OffsetCommitRequestTopic{Topic: m.group.cfg.Topic, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, len(m.partitions))}
	for i, p := range m.partitions {
		last[p] = int64(m.Sent())*int64(len(last)) + int64(p)
		topic.Partitions[i] = kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: last[p], LeaderEpoch: -1}
	}
	req := kmsg.OffsetCommitRequest{Version: 9, Group: m.group.cfg.Group, Generation: m.epoch, MemberID: m.id, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
	var resp kmsg.OffsetCommitResponse
	if err := m.Ask(&req, &resp); err != nil {
		return err
	}
	answered, code := 0, int16(0)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answered, code = answered+1, cmp.Or(code, p.ErrorCode)
		}
	}
	if answered != len(m.partitions) {
		return fmt.Errorf("it committed %d partitions, and the answer has %d", len(m.partitions), answered)
	}
	return refusal(&req, code)
}

func (g *Group) checkOffsets(last []int64) error {
	fetched, err := g.admin.FetchOffsets(g.ctx, g.cfg.Group)
	if err = cmp.Or(err, fetched.Error()); err != nil {
		return fmt.Errorf("fetching the offsets: %w", err)
	}
	for p, want := range last {
		if got, ok := fetched.Lookup(g.cfg.Topic, int32(p)); !ok || got.At != want {
			return fmt.Errorf("offset %d was committed for partition %d, but the broker has %d", want, p, got.At)
		}
	}
	return nil
}
