package member

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An offset is where a task will go on in one input.
type offset struct {
	partitionID
	next int64
	note string // See job.note.
}

// byTopic groups offsets as requests do.
func byTopic(offsets []offset) map[string][]offset {
	topics := map[string][]offset{}
	for _, o := range offsets {
		topics[o.topic] = append(topics[o.topic], o)
	}
	return topics
}

// commit stores offsets outside a transaction.
func (g *group) commit(ctx context.Context, offsets []offset) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = g.id, g.member, g.generation
	for topic, offsets := range byTopic(offsets) {
		t := kmsg.OffsetCommitRequestTopic{Topic: topic}
		for _, o := range offsets {
			p := kmsg.NewOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.Metadata = o.partition, o.next, &o.note
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, g.client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

// commitWithin adds offsets to a transaction. Once it succeeds, the next owner of those
// inputs waits for the transaction's outcome; if there already is one, it fails (KIP-447).
func (g *group) commitWithin(ctx context.Context, txn transaction, offsets []offset) error {
	if err := persist(ctx, func() error { return g.addTo(ctx, txn) }); err != nil {
		return err
	}
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = txn.id, txn.producer, txn.epoch
	req.Group, req.MemberID, req.Generation = g.id, g.member, g.generation
	for topic, offsets := range byTopic(offsets) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, o := range offsets {
			p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.Metadata = o.partition, o.next, &o.note
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	return persist(ctx, func() error { return g.sendWithin(ctx, req) })
}

func (g *group) addTo(ctx context.Context, txn transaction) error {
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = txn.id, txn.producer, txn.epoch, g.id
	resp, err := req.RequestWith(ctx, g.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (g *group) sendWithin(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) error {
	resp, err := req.RequestWith(ctx, g.client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

// committed returns the group's offsets, with -1 where it has none. It leaves out
// the partitions for which an open transaction may yet commit another.
func (g *group) committed(ctx context.Context, partitions []partitionID) (map[partitionID]offset, error) {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = g.id
	for topic, numbers := range numbersByTopic(partitions) {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: numbers})
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Groups, req.RequireStable = append(req.Groups, asked), true
	resp, err := req.RequestWith(ctx, g.client)
	if err != nil {
		return nil, err
	}
	offsets := map[partitionID]offset{}
	for _, answer := range resp.Groups {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return nil, err
		}
		for _, t := range answer.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
					continue
				}
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return nil, err
				}
				o := offset{partitionID: partitionID{t.Topic, p.Partition}, next: p.Offset}
				if p.Metadata != nil {
					o.note = *p.Metadata
				}
				offsets[o.partitionID] = o
			}
		}
	}
	return offsets, nil
}
