package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
)

// listTransactions gives the whole list or an error. Each broker tells only of what it
// coordinates, so a coordinator that is down or on the move would be left out in silence.
func (c *cluster) listTransactions(ctx context.Context, producers []int64, states []string) (kadm.ListedTransactions, error) {
	const subject = "the list of transactions"
	epochs, err := coordinatorEpochs(ctx, c.client)
	if err != nil {
		return nil, refused(subject, err, "")
	}
	listed, err := c.admin.ListTransactions(ctx, producers, states)
	if err != nil {
		return nil, refused(subject, err, "")
	}
	return listed, refused(subject, c.confirmEpochs(ctx, epochs), "")
}

// confirmEpochs asks every broker, because one that is cut off from the quorum may have been
// replaced as a coordinator, and still tell of the past.
func (c *cluster) confirmEpochs(ctx context.Context, epochs map[int32]int32) error {
	for _, broker := range c.client.DiscoveredBrokers() {
		switch seen, err := coordinatorEpochs(ctx, broker); {
		case err != nil:
			return err
		case !maps.Equal(seen, epochs):
			return kerr.NotCoordinator
		}
	}
	return nil
}

// coordinatorEpochs returns the leader epoch of each partition of __transaction_state.
// A cluster that has had no transactions lacks that topic.
func coordinatorEpochs(ctx context.Context, from kmsg.Requestor) (map[int32]int32, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics, req.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: new(metadata.TransactionsTopic)}}, false
	resp, err := req.RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	epochs := map[int32]int32{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if epochs[p.Partition] = p.LeaderEpoch; p.Leader < 0 {
				return nil, kerr.CoordinatorNotAvailable
			}
		}
	}
	return epochs, nil
}

// openTransactions returns, by producer id, what the coordinators have open for some producers.
func (c *cluster) openTransactions(ctx context.Context, producers []producerState) (map[int64]txnDescription, error) {
	open := map[int64]txnDescription{}
	ids := make([]int64, len(producers))
	for i, p := range producers {
		ids[i] = p.ProducerID
	}
	slices.Sort(ids)
	for some := range slices.Chunk(slices.Compact(ids), itemsPerRequest) {
		listed, err := c.listTransactions(ctx, some, openTxnStates)
		if err != nil {
			return nil, err
		}
		for _, t := range listed {
			if open[t.ProducerID], err = c.describeListed(ctx, t); err != nil {
				return nil, err
			}
		}
	}
	return open, nil
}

// describeListed takes no word on an open transaction but that of the coordinator that listed it.
func (c *cluster) describeListed(ctx context.Context, t kadm.ListedTransaction) (txnDescription, error) {
	d, err := c.describeTransaction(ctx, t.TxnID)
	if errors.Is(err, kerr.TransactionalIDNotFound) || err == nil && d.Coordinator != t.Coordinator {
		return txnDescription{}, txnError(t.TxnID, kerr.NotCoordinator)
	}
	return d, err
}

// covers reports whether the coordinator is going to send a marker to p's partition.
func (d txnDescription) covers(p producerState) bool {
	return slices.Contains(openTxnStates, d.State) && slices.Contains(d.Partitions[p.Topic], p.Partition)
}
