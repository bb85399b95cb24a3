package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/txn"
)

func handleDescribeTransactions(c *call, req *kmsg.DescribeTransactionsRequest) {
	askEach(c, txnKind, kmsg.ACLOperationDescribe, req.TransactionalIDs, func(i int) txnQuestion[txn.Description] {
		id := req.TransactionalIDs[i]
		return txnQuestion[txn.Description]{
			ask: func(t *txn.Coordinator, done func(txn.Description)) { t.Describe(id, done) },
			refusal: func(err *kerr.Error) txn.Description {
				if err != kerr.TransactionalIDAuthorizationFailed {
					err = cmp.Or(txn.CheckID(id), err)
				}
				return txn.Description{TransactionalID: id, ErrorCode: err.Code}
			},
		}
	}, func(states []txn.Description) {
		for i := range states {
			states[i].Topics = slices.DeleteFunc(states[i].Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
				return c.hidden(access.Topic(t.Topic))
			})
		}
		c.respond(&kmsg.DescribeTransactionsResponse{TransactionStates: states})
	})
}
