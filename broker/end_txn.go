package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/txn"
)

func handleEndTxn(c *call, req *kmsg.EndTxnRequest) {
	const fencedSince, raiseEpochSince = 2, 5
	response := func(next txn.Producer, err *kerr.Error) kmsg.Response {
		return &kmsg.EndTxnResponse{ErrorCode: txnCode(err, req.Version >= fencedSince), ProducerID: next.ID, ProducerEpoch: next.Epoch}
	}
	if err := cmp.Or(c.denyProducer(req.TransactionalID), txn.CheckID(req.TransactionalID)); err != nil {
		c.respond(response(txn.NoProducer, err))
		return
	}
	ending := txn.Ending{
		Producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, Commit: req.Commit, RaiseEpoch: req.Version >= raiseEpochSince,
	}
	askTxn(c, req.TransactionalID, txnQuestion[kmsg.Response]{
		ask: func(t *txn.Coordinator, done func(kmsg.Response)) {
			t.End(req.TransactionalID, ending, func(next txn.Producer, err *kerr.Error) { done(response(next, err)) })
		},
		refusal: func(err *kerr.Error) kmsg.Response { return response(txn.NoProducer, err) },
	})
}
