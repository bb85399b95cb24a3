package traffic

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/history"
)

// Unfinished asks the coordinators and the partitions' leaders. It returns history.ErrHanging
// while any of them has a transaction open.
func (b *Books) Unfinished(ctx context.Context) error {
	admin := kadm.NewClient(b.cluster.Unrestricted().Client())
	defer admin.Close()
	topics := append(b.ledgers(), "__consumer_offsets")
	listed, listErr := admin.ListTransactions(ctx, nil, nil)
	ends, endErr := admin.ListEndOffsets(ctx, topics...)
	stableEnds, stableErr := admin.ListCommittedOffsets(ctx, topics...)
	if err := errors.Join(listErr, endErr, stableErr, ends.Error(), stableEnds.Error()); err != nil {
		return err
	}
	producers, err := admin.DescribeProducers(ctx, ends.Offsets().TopicsSet())
	if err != nil {
		return err
	}

	s := history.Standstill{States: map[string]string{}}
	for id, tx := range listed {
		s.States[id] = tx.State
	}
	for _, p := range producers.SortedPartitions() {
		if p.Err != nil {
			return p.Err
		}
		s.Tails = append(s.Tails, history.Tail{
			Partition: place{p.Topic, p.Partition}.String(), Open: openIn(p),
			StableEnd: stableEnds[p.Topic][p.Partition].Offset, HighWatermark: ends[p.Topic][p.Partition].Offset,
		})
	}
	return s.Check()
}

func openIn(p kadm.DescribedProducersPartition) (producers []int64) {
	for id, producer := range p.ActiveProducers {
		if producer.CurrentTxnStartOffset >= 0 {
			producers = append(producers, id)
		}
	}
	return producers
}

// stableOffsets fails while a transaction holds any of the tellers' offsets.
func (b *Books) stableOffsets(ctx context.Context, client *kgo.Client) (map[int32]int64, error) {
	fetched, err := kadm.NewClient(client).FetchOffsets(kadm.RequireStable(ctx), b.named(BankGroup))
	offsets := map[int32]int64{}
	for queue, commit := range fetched[b.named(Orders)] {
		offsets[queue] = commit.At
	}
	return offsets, errors.Join(err, fetched.Error())
}
