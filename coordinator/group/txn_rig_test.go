package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
	"millrace/replication"
)

// An enlistment is a question to the transaction coordinator, which the test answers.
type enlistment struct {
	replication.Enlistment
	answer func(replication.Serial, *kerr.Error)
}

func (r *rig) Enlist(e replication.Enlistment, done func(replication.Serial, *kerr.Error)) {
	r.enlistments = append(r.enlistments, enlistment{e, done})
}

// asked takes the oldest question that is unanswered.
func (r *rig) asked() (e enlistment) {
	r.Helper()
	if len(r.enlistments) == 0 {
		r.Fatal("nobody is enlisting")
	}
	e, r.enlistments = r.enlistments[0], r.enlistments[1:]
	return e
}

// A producer keeps its epoch from one transaction to the next, so only serials tell them apart.
type producer struct {
	r      *rig
	id     int64
	epoch  int16
	serial replication.Serial
}

func (r *rig) producer(id int64) *producer { return &producer{r: r, id: id, serial: 1} }

type txnOption = func(*kmsg.TxnOffsetCommitRequest)

func txnVersion(version int16) txnOption {
	return func(req *kmsg.TxnOffsetCommitRequest) { req.Version = version }
}

func forGroup(id string) txnOption { return func(req *kmsg.TxnOffsetCommitRequest) { req.Group = id } }

func forMember(id string, generation int32, instanceID *string) txnOption {
	return func(req *kmsg.TxnOffsetCommitRequest) {
		req.MemberID, req.Generation, req.InstanceID = id, generation, instanceID
	}
}

func (p *producer) send(ps []part, offset int64, options ...txnOption) *future[*kmsg.OffsetCommitResponse] {
	req := &kmsg.TxnOffsetCommitRequest{Version: 4, TransactionalID: "tx", ProducerID: p.id, ProducerEpoch: p.epoch, Group: groupID, Generation: -1}
	for _, part := range ps {
		topic := kmsg.TxnOffsetCommitRequestTopic{
			Topic: part.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: part.index, Offset: offset, LeaderEpoch: 7}},
		}
		if t := p.r.image.Topic(part.topic); t != nil {
			topic.TopicID = t.ID
		}
		req.Topics = append(req.Topics, topic)
	}
	for _, option := range options {
		option(req)
	}
	return ask(p.r, func(done func(*kmsg.OffsetCommitResponse)) { p.r.c.CommitInTransaction(req, AsPlainCommit(req), done) })
}

// pendAll is send with a transaction coordinator that agrees.
func (p *producer) pendAll(ps []part, offset int64, options ...txnOption) int16 {
	sent := p.send(ps, offset, options...)
	if len(p.r.enlistments) > 0 {
		p.r.asked().answer(p.serial, nil)
	}
	return firstCode(sent)
}

func (p *producer) pend(at part, offset int64, options ...txnOption) int16 {
	return p.pendAll([]part{at}, offset, options...)
}

func firstCode(f *future[*kmsg.OffsetCommitResponse]) int16 {
	f.r.Helper()
	return f.get().Topics[0].Partitions[0].ErrorCode
}

func (p *producer) marker(commit bool) replication.Marker {
	return replication.Marker{Marker: batch.Marker{ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}, Serial: p.serial}
}

func (r *rig) mark(m replication.Marker) *future[*kerr.Error] {
	return ask(r, func(done func(*kerr.Error)) { r.c.EndTransaction(m, done) })
}

func (p *producer) end(commit bool) {
	p.r.Helper()
	p.r.want("the marker", code(p.r.mark(p.marker(commit)).get()), nil)
	p.serial++
}

func (r *rig) fetchOne(at part, stableOnly bool) kmsg.OffsetFetchResponseGroupTopicPartition {
	req := kmsg.OffsetFetchRequestGroup{
		Group: groupID, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: at.topic, Partitions: []int32{at.index}}},
	}
	return ask(r, func(done func(kmsg.OffsetFetchResponseGroup)) { r.c.FetchOffsets(8, stableOnly, req, done) }).get().Topics[0].Partitions[0]
}

// wantOffset checks both kinds of fetch.
func (r *rig) wantOffset(at part, offset int64, stable bool) {
	r.Helper()
	r.equal("the offset", r.fetchOne(at, false).Offset, offset)
	var err *kerr.Error
	if !stable {
		offset, err = -1, kerr.UnstableOffsetCommit
	}
	got := r.fetchOne(at, true)
	r.want("a fetch of stable offsets", got.ErrorCode, err)
	r.equal("the stable offset", got.Offset, offset)
}
