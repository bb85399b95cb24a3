package golden

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
	"millrace/tools/sim"
)

// Kafka's isolation levels.
const uncommitted, committed = 0, 1

type partition struct {
	*metadata.Topic
	index int32
}

// isStored tells the fixture's records from those that the node has written since it started.
func (p partition) isStored(r *kgo.Record) bool {
	return r.LeaderEpoch <= p.Partitions[p.index].LeaderEpoch
}

func (tr *transcript) partitions() (all []partition) {
	for topic := range tr.stored.Topics() {
		for i := range topic.Partitions {
			all = append(all, partition{topic, int32(i)})
		}
	}
	return all
}

func (tr *transcript) topics() {
	for _, p := range tr.partitions() {
		tr.say("# %s-%d", p.Name, p.index)
		if metadata.Internal(p.Name) {
			tr.stateRecords(p)
		} else {
			tr.records(p)
			tr.producers(p)
		}
		tr.say("")
	}
}

func (tr *transcript) records(p partition) {
	tr.say("start %d, stable %d, end %d", tr.offsetAt(p, sim.Earliest, uncommitted), tr.offsetAt(p, sim.Latest, committed), tr.offsetAt(p, sim.Latest, uncommitted))
	for _, r := range tr.read(p, uncommitted) {
		if !p.isStored(r) {
			tr.say("%d: new, key %s", r.Offset, brief(r.Key))
			continue
		}
		at := r.Timestamp.UnixMilli()
		tr.say("%d: key %s, value %s, headers %q; at %s of type %d, which finds %d; codec %d, leader epoch %d, producer %d/%d",
			r.Offset, brief(r.Key), brief(r.Value), r.Headers, when(at), r.Attrs.TimestampType(), tr.offsetAt(p, at, uncommitted),
			r.Attrs.CompressionType(), r.LeaderEpoch, r.ProducerID, r.ProducerEpoch)
	}
	tr.say("read_committed gets %v", tr.committedOffsets(p))
}

func (tr *transcript) committedOffsets(p partition) (offsets []int64) {
	for _, r := range tr.read(p, committed) {
		if !r.Attrs.IsControl() {
			offsets = append(offsets, r.Offset)
		}
	}
	return offsets
}

// stateRecords names the kinds that a coordinator's log has. What they say shows in its answers.
func (tr *transcript) stateRecords(p partition) {
	kinds, states := map[string]bool{}, map[string]kmsg.TransactionState{}
	for _, r := range tr.read(p, uncommitted) {
		if !p.isStored(r) || r.Value == nil {
			continue
		}
		kinds[stateKind(p.Name, binary.BigEndian.Uint16(r.Key), binary.BigEndian.Uint16(r.Value))] = true
		var key kmsg.TxnMetadataKey
		var value kmsg.TxnMetadataValue
		if p.Name == sim.TransactionsTopic && key.ReadFrom(r.Key) == nil && value.ReadFrom(r.Value) == nil {
			states[key.TransactionalID] = value.State
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		tr.say("%s", kind)
	}
	for _, id := range slices.Sorted(maps.Keys(states)) {
		tr.say("%q was left in state %v", id, states[id])
	}
}

func stateKind(topic string, kind, version uint16) string {
	return fmt.Sprintf("%s has kind %d in version %d.", topic, kind, version)
}

func (tr *transcript) producers(p partition) {
	producers := ask[*kmsg.DescribeProducersResponse](tr.node, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.Name, Partitions: []int32{p.index}}},
	}).Topics[0].Partitions[0].ActiveProducers
	slices.SortFunc(producers, func(a, b sim.ProducerState) int { return int(a.ProducerID - b.ProducerID) })
	for _, v := range producers {
		tr.say("producer %d/%d: sequence %d, at %s, transaction from %d", v.ProducerID, v.ProducerEpoch, v.LastSequence, when(v.LastTimestamp), v.CurrentTxnStartOffset)
	}
}

func (tr *transcript) offsetAt(p partition, timestamp int64, isolation int8) int64 {
	return ask[*kmsg.ListOffsetsResponse](tr.node, &kmsg.ListOffsetsRequest{ReplicaID: -1, IsolationLevel: isolation, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: p.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}).Topics[0].Partitions[0].Offset
}

func (tr *transcript) fetch(p partition, offset int64, isolation int8, maxBytes int32) *kmsg.FetchResponseTopicPartition {
	at, req := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	at.Partition, at.FetchOffset, at.PartitionMaxBytes = p.index, offset, maxBytes
	req.ReplicaID, req.IsolationLevel, req.MinBytes, req.MaxWaitMillis = -1, isolation, 1, timeout
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Name, TopicID: p.ID, Partitions: []kmsg.FetchRequestTopicPartition{at}}}
	return &ask[*kmsg.FetchResponse](tr.node, req).Topics[0].Partitions[0]
}

// read returns what franz-go makes of a whole partition, with its markers.
func (tr *transcript) read(p partition, isolation int8) (records []*kgo.Record) {
	opts := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: tr.offsetAt(p, sim.Earliest, isolation)}
	if isolation == committed {
		opts.IsolationLevel = kgo.ReadCommitted()
	}
	for end := tr.offsetAt(p, sim.Latest, isolation); opts.Offset < end; {
		got, next := kgo.ProcessFetchPartition(opts, tr.fetch(p, opts.Offset, isolation, 1<<20), kgo.DefaultDecompressor(), nil)
		if got.Err != nil || next == opts.Offset {
			tr.t.Fatalf("%s-%d cannot be read from offset %d: %v", p.Name, p.index, next, got.Err)
		}
		records, opts.Offset = append(records, got.Records...), next
	}
	return records
}

// retry sends each idempotent producer's last batch again, which must be known for a duplicate.
func (tr *transcript) retry(p partition) {
	last := map[int64]int64{}
	for _, r := range tr.read(p, uncommitted) {
		if r.ProducerID >= 0 && !r.Attrs.IsTransactional() && r.Attrs.TimestampType() == 0 {
			last[r.ProducerID] = r.Offset
		}
	}
	for _, producer := range slices.Sorted(maps.Keys(last)) {
		raw := tr.fetch(p, last[producer], uncommitted, 1).RecordBatches
		raw = raw[:12+binary.BigEndian.Uint32(raw[8:])]
		clear(raw[:8]) // The base offset.
		answer, _ := tr.try(&kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeout, Topics: []kmsg.ProduceRequestTopic{{
			Topic: p.Name, TopicID: p.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.index, Records: raw}},
		}}})
		result := answer.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		check(tr.t, kerr.ErrorForCode(result.ErrorCode))
		tr.say("%s-%d: a retry of producer %d is found at %d", p.Name, p.index, producer, result.BaseOffset)
	}
}
