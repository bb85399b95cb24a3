package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/txn"
)

// handleInitProducerID gives an idempotent producer a new id, also when it names
// an old one. A transactional producer's comes from its coordinator.
func handleInitProducerID(c *call, req *kmsg.InitProducerIDRequest) {
	was := txn.NoProducer
	if req.Version >= 3 {
		was = txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	}
	switch denied := c.denyProducerID(req.TransactionalID); {
	case denied != nil:
		c.respond(noProducerID(denied))
	case (was.ID == -1) != (was.Epoch == -1):
		c.respond(noProducerID(kerr.InvalidRequest))
	case req.TransactionalID != nil:
		initTransactionalID(c, req, was)
	default:
		c.node.controller.NewProducerID(c.loop(), func(id int64, err *metadata.Error) {
			if err != nil {
				c.respond(noProducerID(producerIDRefusal(err.Kind)))
				return
			}
			c.respond(&kmsg.InitProducerIDResponse{ProducerID: id})
		})
	}
}

// denyProducerID lets whoever may write to some topic be idempotent (KIP-679).
func (c *call) denyProducerID(transactionalID *string) *kerr.Error {
	if transactionalID != nil {
		return c.denyProducer(*transactionalID)
	}
	if !c.guarded() || c.policy.DecideAny(c.conn.who, kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic).Allowed {
		return nil
	}
	return c.deny(kmsg.ACLOperationIdempotentWrite, access.Cluster)
}

func initTransactionalID(c *call, req *kmsg.InitProducerIDRequest, was txn.Producer) {
	const fencedSince = 4
	id, timeout := *req.TransactionalID, req.TransactionTimeoutMillis
	if err := cmp.Or(txn.CheckID(id), txn.CheckTimeout(timeout, &c.node.limits.Transactions)); err != nil {
		c.respond(noProducerID(err))
		return
	}
	askTxn(c, id, txnQuestion[kmsg.Response]{
		ask: func(t *txn.Coordinator, done func(kmsg.Response)) {
			t.Init(id, timeout, was, func(p txn.Producer, err *kerr.Error) {
				done(&kmsg.InitProducerIDResponse{ErrorCode: txnCode(err, req.Version >= fencedSince), ProducerID: p.ID, ProducerEpoch: p.Epoch})
			})
		},
		refusal: noProducerID,
	})
}

// txnCode words a transaction coordinator's answer for a request's version. Those
// from before KIP-588 do not know PRODUCER_FENCED.
func txnCode(err *kerr.Error, knowsFenced bool) int16 {
	if err == kerr.ProducerFenced && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return codeOf(err)
}

// producerIDRefusal words the lack of a controller as Kafka does. Older producers give
// up for good on any other error.
func producerIDRefusal(cause *kerr.Error) *kerr.Error {
	if cause == kerr.NotController || cause == kerr.RequestTimedOut || cause == kerr.StaleBrokerEpoch {
		return kerr.CoordinatorLoadInProgress
	}
	return cause
}

func noProducerID(cause *kerr.Error) kmsg.Response {
	return &kmsg.InitProducerIDResponse{ErrorCode: cause.Code, ProducerID: -1, ProducerEpoch: -1}
}
