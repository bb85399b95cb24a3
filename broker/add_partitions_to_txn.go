package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/txn"
	"millrace/engine"
)

// addFencedSince is the version of AddPartitionsToTxn, and of AddOffsetsToTxn, that knows PRODUCER_FENCED.
const addFencedSince = 2

// handleAddPartitionsToTxn adds all of the partitions or none.
func handleAddPartitionsToTxn(c *call, req *kmsg.AddPartitionsToTxnRequest) {
	req.Topics = distinctPartitions(req.Topics)
	resp, outsider := kmsg.NewPtrAddPartitionsToTxnResponse(), c.denyProducer(req.TransactionalID)
	var partitions []txn.Partition
	faulty := outsider != nil
	for _, asked := range req.Topics {
		t, out, denied := c.image().Topic(asked.Topic), kmsg.AddPartitionsToTxnResponseTopic{Topic: asked.Topic}, outsider
		if denied == nil {
			denied = c.denyTxnTopic(asked.Topic)
		}
		for _, index := range asked.Partitions {
			err := denied
			if err == nil && (t == nil || index < 0 || int(index) >= len(t.Partitions)) {
				err = kerr.UnknownTopicOrPartition
			}
			if faulty = faulty || err != nil; !faulty {
				partitions = append(partitions, txn.Partition{ID: engine.LogID{Topic: t.ID, Partition: index}, Topic: t.Name})
			}
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: codeOf(err)})
		}
		resp.Topics = append(resp.Topics, out)
	}
	respond := func(err *kerr.Error) { c.respond(withOutcome(resp, txnCode(err, req.Version >= addFencedSince))) }
	if faulty {
		respond(kerr.OperationNotAttempted)
	} else {
		addToTransaction(c, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, partitions, respond)
	}
}

// distinctPartitions names each partition once, and no topic without one.
func distinctPartitions(topics []kmsg.AddPartitionsToTxnRequestTopic) []kmsg.AddPartitionsToTxnRequestTopic {
	slices.SortFunc(topics, func(a, b kmsg.AddPartitionsToTxnRequestTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	merged := topics[:0]
	for _, t := range topics {
		if last := len(merged) - 1; last >= 0 && merged[last].Topic == t.Topic {
			merged[last].Partitions = append(merged[last].Partitions, t.Partitions...)
		} else if len(t.Partitions) > 0 {
			merged = append(merged, t)
		}
	}
	for i := range merged {
		slices.Sort(merged[i].Partitions)
		merged[i].Partitions = slices.Compact(merged[i].Partitions)
	}
	return merged
}

// denyTxnTopic has Kafka's answer for an internal topic, even without ACLs.
func (c *call) denyTxnTopic(name string) *kerr.Error {
	if metadata.Internal(name) {
		return kerr.TopicAuthorizationFailed
	}
	return c.deny(kmsg.ACLOperationWrite, access.Topic(name))
}

// addToTransaction calls then on the call's loop.
func addToTransaction(c *call, id string, p txn.Producer, partitions []txn.Partition, then func(*kerr.Error)) {
	if err := txn.CheckID(id); err != nil {
		then(err)
		return
	}
	txnQuestion[*kerr.Error]{
		ask:     func(t *txn.Coordinator, done func(*kerr.Error)) { t.Add(id, p, partitions, done) },
		refusal: func(err *kerr.Error) *kerr.Error { return err },
	}.toID(c, txnKind, id, then)
}

// withOutcome gives code to each partition that has no fault of its own.
func withOutcome(resp *kmsg.AddPartitionsToTxnResponse, code int16) kmsg.Response {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].ErrorCode = cmp.Or(t.Partitions[i].ErrorCode, code)
		}
	}
	return resp
}
