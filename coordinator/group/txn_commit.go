package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
	"millrace/replication"
)

// The versions of TxnOffsetCommit at which something begins.
const (
	txnAbortableSince = 4
	txnAddsSince      = 5 // No AddOffsetsToTxn comes before it (KIP-890).
	txnTopicIDsSince  = 6 // With them come OffsetCommit's errors for a missing group and a stale epoch (KIP-1319).
)

// A txnCommit is a TxnOffsetCommit request on its way.
type txnCommit struct {
	*commit
	txn   *kmsg.TxnOffsetCommitRequest
	image *metadata.Image // The one in which its topics were looked up.
	done  func(*kmsg.OffsetCommitResponse)
	// passedBy is the newest of the producer's markers that came while it was enlisting.
	passedBy replication.Marker
}

// CommitInTransaction serves TxnOffsetCommit, and answers in the form of an OffsetCommit,
// which has the same fields. The offsets are pending until [Coordinator.EndTransaction].
// They are those of plain, which is [AsPlainCommit] of req, less any topics that are denied.
func (c *Coordinator) CommitInTransaction(req *kmsg.TxnOffsetCommitRequest, plain *kmsg.OffsetCommitRequest, done func(*kmsg.OffsetCommitResponse)) {
	tc := &txnCommit{txn: req, image: c.host.Image(), done: done, commit: c.readCommit(plain)}
	switch open := c.transactions[req.ProducerID]; {
	case !tc.known:
		tc.finish(nil)
	case req.Group == "" || !storable(&req.Group):
		tc.finish(kerr.InvalidGroupID)
	case open != nil && open.epoch == req.ProducerEpoch:
		tc.finish(tc.store(open.serial))
	default:
		tc.enlist()
	}
}

// AsPlainCommit restates a request as the OffsetCommit that names topics as it does.
func AsPlainCommit(req *kmsg.TxnOffsetCommitRequest) *kmsg.OffsetCommitRequest {
	plain := &kmsg.OffsetCommitRequest{
		Version: firstWithTopicIDs - 1, Group: req.Group, Generation: req.Generation, MemberID: req.MemberID, InstanceID: req.InstanceID,
		Topics: make([]kmsg.OffsetCommitRequestTopic, len(req.Topics)),
	}
	if req.Version >= txnTopicIDsSince {
		plain.Version = firstWithTopicIDs
	}
	for i, t := range req.Topics {
		partitions := make([]kmsg.OffsetCommitRequestTopicPartition, len(t.Partitions))
		for j, p := range t.Partitions {
			partitions[j] = kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
		}
		plain.Topics[i] = kmsg.OffsetCommitRequestTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
	}
	return plain
}

// enlist makes sure that a marker will come for what is stored.
func (tc *txnCommit) enlist() {
	c, id := tc.c, tc.txn.ProducerID
	c.enlisting[id] = append(c.enlisting[id], tc)
	c.host.Enlist(tc.enlistment(), tc.enlisted)
}

func (tc *txnCommit) enlistment() replication.Enlistment {
	req := tc.txn
	return replication.Enlistment{
		TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Add: req.Version >= txnAddsSince,
	}
}

func (tc *txnCommit) enlisted(serial replication.Serial, err *kerr.Error) {
	c, id := tc.c, tc.txn.ProducerID
	if c.enlisting[id] = slices.DeleteFunc(c.enlisting[id], func(o *txnCommit) bool { return o == tc }); len(c.enlisting[id]) == 0 {
		delete(c.enlisting, id)
	}
	switch void := tc.enlistment().Overtaken(serial, tc.passedBy.Serial); {
	case c.closed:
		err = kerr.NotCoordinator
	case err != nil:
		err = enlistmentError(err, tc.txn.Version)
	case void == nil:
		err = tc.store(serial)
	case tc.passedBy.ProducerEpoch > tc.txn.ProducerEpoch:
		err = kerr.InvalidProducerEpoch
	default:
		err = void
	}
	tc.finish(err)
}

// enlistmentError puts a transaction coordinator's error as a client of some version expects it.
func enlistmentError(err *kerr.Error, version int16) *kerr.Error {
	switch {
	case err == kerr.ProducerFenced:
		return kerr.InvalidProducerEpoch
	case err == kerr.TransactionAbortable && version < txnAbortableSince:
		return kerr.InvalidTxnState
	case err == kerr.NetworkException:
		return kerr.CoordinatorLoadInProgress
	case err == kerr.RequestTimedOut, err == kerr.NotEnoughReplicas, err == kerr.UnknownTopicOrPartition:
		return kerr.CoordinatorNotAvailable
	}
	return err
}

// store checks the sender in the turn in which it writes, so no rebalance comes between (KIP-447).
func (tc *txnCommit) store(serial replication.Serial) *kerr.Error {
	if tc.image != tc.c.host.Image() {
		tc.commit = tc.c.readCommit(tc.req)
	}
	g, producerID := tc.c.groupOrNew(tc.req.Group), tc.txn.ProducerID
	if err := tc.allow(g); err != nil {
		return err
	}
	for i, r := range tc.records {
		if len(g.stored.Claims[r.Name][r.Partition]) >= maxClaims && g.stored.PendingOf(r.Name, r.Partition, producerID) == nil {
			return kerr.InvalidCommitOffsetSize
		}
		p := &state.Pending{Offset: *r.Value.(*state.Offset), ProducerEpoch: tc.txn.ProducerEpoch, Serial: int64(serial)}
		p.Rank = g.stored.NextRank(r.Name, r.Partition)
		tc.records[i] = p.Of(r.Name, r.Partition, producerID)
	}
	return tc.write(g)
}

// allow differs from a plain commit's check: a producer need not say which member it
// works for, may commit at any stage of a rebalance, and keeps no session alive.
func (tc *txnCommit) allow(g *group) (err *kerr.Error) {
	switch req := tc.req; {
	case g.deleting:
		err = errDeleting
	case req.Generation < 0 && g.empty():
	case req.MemberID == "" && req.InstanceID == nil && (req.Generation == -1 || req.Generation < 0 && g.classic != nil):
	case g.classic != nil:
		_, err = g.classic.current(req.MemberID, req.InstanceID, req.Generation)
	case g.consumer != nil:
		err = g.consumer.allowCommit(req, tc.records)
	default:
		err = kerr.GroupIDNotFound
	}
	if tc.txn.Version < txnTopicIDsSince && (err == kerr.GroupIDNotFound || err == kerr.StaleMemberEpoch) {
		return kerr.IllegalGeneration
	}
	return err
}

func (tc *txnCommit) finish(err *kerr.Error) {
	if err != nil {
		tc.refusal(err)
	}
	answer(tc.c, tc.resp, tc.refusal, tc.done)
}
