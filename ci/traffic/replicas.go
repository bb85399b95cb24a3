package traffic

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"millrace/ci/history"
	"millrace/ci/node"
)

// readReplicas fetches by hand from each replica, since a consumer would choose among
// them, retry past errors and drop repeats.
func (tr *Traffic) readReplicas() {
	tr.t.Helper()
	client := tr.cluster.Client(kgo.MaxVersions(kversion.V2_4_0())) // Fetch still names its topics.
	defer client.Close()
	for _, topic := range tr.cfg.Topics {
		for _, state := range tr.cluster.Partitions(topic.Name) {
			p := place{topic.Name, state.Partition}
			var scans []*scan
			for _, id := range state.Replicas {
				scans = append(scans, &scan{t: tr.t, place: p, broker: client.Broker(int(id)), log: history.Log{Node: id}})
			}
			tr.cluster.Eventually(fmt.Sprintf("the replicas of %v to end alike", p), func(ctx context.Context) error { return advance(ctx, scans) })
			for _, s := range scans {
				tr.partitions[p].Logs = append(tr.partitions[p].Logs, s.log)
			}
		}
	}
}

// advance fails while the ends differ, as a follower learns the high watermark a little late.
func advance(ctx context.Context, scans []*scan) error {
	for _, s := range scans {
		if err := s.readOn(ctx); err != nil {
			return fmt.Errorf("node %d at offset %d: %w", s.log.Node, s.log.End(), err)
		}
		if first := scans[0].log; s.log.End() != first.End() {
			return fmt.Errorf("node %d ends at %d, and node %d at %d", first.Node, first.End(), s.log.Node, s.log.End())
		}
	}
	return nil
}

// A scan is the reading of one replica. It goes on where an error stopped it.
type scan struct {
	t      *testing.T
	place  place
	broker *kgo.Broker
	log    history.Log
}

func (s *scan) readOn(ctx context.Context) error {
	if err := s.skipTrimmed(ctx); err != nil {
		return err
	}
	for {
		resp, err := node.FetchRequest(s.place.topic, s.place.index, s.log.End(), 1<<20).RequestWith(ctx, s.broker)
		if err != nil {
			return err
		}
		answer := &resp.Topics[0].Partitions[0]
		switch err := kerr.ErrorForCode(answer.ErrorCode); {
		case err != nil:
			return err
		case s.log.End() >= answer.HighWatermark:
			return nil
		}
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: s.log.End()}, answer, kgo.DefaultDecompressor(), nil)
		s.log.Bytes += int64(len(answer.RecordBatches))
		s.add(fetched)
	}
}

func (s *scan) skipTrimmed(ctx context.Context) error {
	start, err := node.LogStart(ctx, s.broker, s.place.topic, s.place.index)
	if err == nil && start > s.log.End() {
		s.log = history.Log{Node: s.log.Node, Start: start}
	}
	return err
}

func (s *scan) add(fetched kgo.FetchPartition) {
	node.Check(s.t, fetched.Err)
	for _, record := range fetched.Records {
		if record.Offset != s.log.End() {
			s.t.Fatalf("%v on node %d skips from offset %d to %d", s.place, s.log.Node, s.log.End(), record.Offset)
		}
		id, err := s.place.identify(record.Value)
		node.Check(s.t, err)
		s.log.Entries = append(s.log.Entries, history.Entry{
			ID: id, LeaderEpoch: record.LeaderEpoch, ProducerID: record.ProducerID, ProducerEpoch: record.ProducerEpoch,
		})
	}
}
