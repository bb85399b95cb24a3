package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group"
)

// txnCommitLoadingSince is the first version of TxnOffsetCommit whose clients all
// survive COORDINATOR_LOAD_IN_PROGRESS.
const txnCommitLoadingSince = 2

func handleTxnOffsetCommit(c *call, req *kmsg.TxnOffsetCommitRequest) {
	plain := group.AsPlainCommit(req)
	respond := func(resp *kmsg.OffsetCommitResponse) { c.respond(txnCommitResponse(req.Version, resp)) }
	if err := c.denyTransactionalCommit(req.TransactionalID, req.Group); err != nil {
		respond(refusedCommit(plain, err))
		return
	}
	ask := func(g *group.Coordinator, done func(*kmsg.OffsetCommitResponse)) {
		g.CommitInTransaction(req, plain, done)
	}
	commitAllowed(c, plain, ask, respond)
}

func txnCommitResponse(version int16, plain *kmsg.OffsetCommitResponse) *kmsg.TxnOffsetCommitResponse {
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, t := range plain.Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			if p.ErrorCode == kerr.CoordinatorLoadInProgress.Code && version < txnCommitLoadingSince {
				p.ErrorCode = kerr.CoordinatorNotAvailable.Code
			}
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
