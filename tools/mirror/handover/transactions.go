package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/broker/wire/mirrorwire"
	"millrace/engine/batch"
	"millrace/tools/mirror"
	"millrace/tools/mirror/compare"
)

// The search for a transaction's commit in another partition begins markerMargin offsets before
// the transaction's time, since a seek by time may pass over markers, and reads markerReach at most.
const (
	markerMargin = 1000
	markerReach  = 10_000_000
)

// A Transaction is one that is open in a partition of the target.
type Transaction struct {
	ProducerID  int64        `json:"producer_id"`
	FirstOffset batch.Offset `json:"first_offset"`
	// CommittedIn are the partitions in which its producer has committed since it began.
	CommittedIn []string `json:"committed_in"`

	epoch int16
	began int64 // The timestamp of its first batch.
}

// producers returns those that a partition knows.
func (p *partition) producers(ctx context.Context) ([]kadm.DescribedProducer, error) {
	return askLeader(ctx, p, func(ctx context.Context) ([]kadm.DescribedProducer, error) {
		described, err := p.site.Admin.DescribeProducers(ctx, kadm.TopicsSet{p.Topic: {p.Index: {}}})
		answer, answered := described[p.Topic].Partitions[p.Index]
		if !answered {
			return nil, cmp.Or(err, errNotYet)
		}
		return answer.ActiveProducers.Sorted(), answer.Err
	})
}

func (p *partition) openTransaction(ctx context.Context, producer kadm.DescribedProducer) (*Transaction, error) {
	t := &Transaction{ProducerID: producer.ProducerID, FirstOffset: batch.Offset(producer.CurrentTxnStartOffset), CommittedIn: []string{}, epoch: producer.ProducerEpoch}
	page, err := p.Read(ctx, t.FirstOffset)
	if len(page.Batches) > 0 {
		t.began = page.Batches[0].FirstTimestamp()
	}
	return t, err
}

// abortAll ends a sealed partition's open transactions. The append is conditional on the end at
// which they were seen, so no marker is ever written twice.
func (p *partition) abortAll(ctx context.Context) error {
	for {
		probe, err := p.seen(ctx)
		if err != nil {
			return err
		}
		producers, err := p.producers(ctx)
		if err != nil {
			return err
		}
		markers := abortMarkers(producers, batch.Offset(probe.End))
		if len(markers) == 0 {
			return nil
		}
		_, err = askLeader(ctx, p, func(ctx context.Context) (mirrorwire.AppendResult, error) {
			return p.site.Append(ctx, p.Place, probe.End, true, markers)
		})
		if err != nil && !errors.Is(err, mirrorwire.ErrMismatch) {
			return fmt.Errorf("cannot abort the open transactions: %w", err)
		}
	}
}

// abortMarkers raises no epoch, so that a log that goes home does not fence its own producers or coordinator.
func abortMarkers(producers []kadm.DescribedProducer, end batch.Offset) (markers []byte) {
	for _, p := range producers {
		if p.CurrentTxnStartOffset >= 0 {
			b := batch.Marker{ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: max(0, p.CoordinatorEpoch)}.Batch(time.Now().UnixMilli())
			b.Place(end, -1)
			markers, end = append(markers, b...), b.NextOffset()
		}
	}
	return markers
}

// findTorn fills in CommittedIn. Partitions are copied independently, so a commit can reach one and not another.
func findTorn(ctx context.Context, all []*Handed) error {
	open := map[int64][]*Transaction{}
	for _, h := range all {
		for _, t := range h.Aborted {
			open[t.ProducerID] = append(open[t.ProducerID], t)
		}
	}
	var mu sync.Mutex
	return inParallel(ctx, all, func(ctx context.Context, h *Handed) error {
		var suspects []*Transaction
		for _, id := range h.producers {
			suspects = append(suspects, open[id]...)
		}
		suspects = slices.DeleteFunc(suspects, func(t *Transaction) bool { return slices.Contains(h.Aborted, t) })
		committed, err := h.log.committedAmong(ctx, suspects, h.End)
		mu.Lock()
		defer mu.Unlock()
		for t := range committed {
			t.CommittedIn = append(t.CommittedIn, h.log.String())
			slices.Sort(t.CommittedIn)
		}
		return err
	})
}

// committedAmong finds the transactions whose producers have committed here since they began elsewhere.
// Where each transaction has an epoch of its own (KIP-890), that rules out the late marker of the one before.
func (p *partition) committedAmong(ctx context.Context, suspects []*Transaction, end batch.Offset) (map[*Transaction]bool, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	earliest := slices.MinFunc(suspects, func(a, b *Transaction) int { return cmp.Compare(a.began, b.began) })
	offsets, err := p.site.list(ctx, []topic{{Topic: mirror.Topic{Name: p.Topic}}}, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return p.site.Admin.ListOffsetsAfterMilli(ctx, max(0, earliest.began), topics...)
	})
	if err != nil {
		return nil, err
	}
	committed, written := map[*Transaction]bool{}, map[int64]int16{}
	bulk := &partition{p.Place, p.site, bulkBytes}
	return committed, compare.Each(ctx, bulk, max(0, offsets[p.key()]-markerMargin, end-markerReach), end, func(b batch.Batch) error {
		marker, ok := b.Marker()
		if !ok && b.Transactional() {
			written[b.ProducerID()] = b.ProducerEpoch()
		}
		if !marker.Commit {
			return nil
		}
		epoch, seen := written[marker.ProducerID]
		if !seen {
			epoch = marker.ProducerEpoch
		}
		for _, t := range suspects {
			if t.ProducerID == marker.ProducerID && epoch >= t.epoch && (marker.ProducerEpoch > t.epoch || b.MaxTimestamp() >= t.began) {
				committed[t] = true
			}
		}
		return nil
	})
}
