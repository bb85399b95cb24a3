package limits

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const hourMillis = 3_600_000

var transactionRows = []row{
	{limit: "transaction.max.timeout.ms", try: func(r *rig) {
		r.awaitTransactions()
		r.edge(hourMillis, kerr.InvalidTransactionTimeout, func(n int) int16 { return r.initProducer("id", n).ErrorCode })
	}},
	{limit: "max.partitions.per.transaction", memory: large, try: func(r *rig) {
		r.createTopic("t", 10_001)
		r.awaitTransactions()
		p := r.initProducer("id", hourMillis)
		r.fill(10_000, kerr.PolicyViolation, func(from, to int) int16 {
			return ask[*kmsg.AddPartitionsToTxnResponse](r, &kmsg.AddPartitionsToTxnRequest{
				Version: 3, TransactionalID: "id", ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: each(from, to, func(i int) int32 { return int32(i) })}},
			}).Topics[0].Partitions[0].ErrorCode
		})
		end := &kmsg.EndTxnRequest{Version: 3, TransactionalID: "id", ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: true}
		r.want(nil, ask[*kmsg.EndTxnResponse](r, end).ErrorCode)
	}},
	{limit: "transaction.state.max.bytes", try: mostTransactionalIDs},
	{page: "transactions.md", limit: "32,767 bytes in an id", try: func(r *rig) {
		r.awaitTransactions()
		r.wantHangUp(&kmsg.InitProducerIDRequest{Version: 4, TransactionalID: new(text(32_768))}, "bad InitProducerID request")
		r.want(nil, r.initProducer(text(32_767), hourMillis).ErrorCode)
	}},
	{page: "transactions.md", limit: "A ListTransactions pattern", try: func(r *rig) {
		r.awaitTransactions()
		r.edge(4*kib, kerr.InvalidRegularExpression, func(n int) int16 {
			req := &kmsg.ListTransactionsRequest{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: new(text(n))}
			return ask[*kmsg.ListTransactionsResponse](r, req).ErrorCode
		})
	}},
}

func mostTransactionalIDs(r *rig) {
	r.awaitTransactions()
	id := func(i int) string { return named(i) + text(8*kib) }
	most := r.budget() / 8 * 3 / 4 / (224 + len(id(0)))
	got := r.untilRefused(most, kerr.PolicyViolation, func(i int) int16 { return r.initProducer(id(i), hourMillis).ErrorCode })
	if got < most*9/10 {
		r.Errorf("only %d ids of %d fit", got, most)
	}
	r.want(nil, r.initProducer(id(0), hourMillis).ErrorCode)
}

func (r *rig) awaitTransactions() {
	r.awaitCoordinators(1, func() int16 {
		return ask[*kmsg.ListTransactionsResponse](r, new(kmsg.ListTransactionsRequest)).ErrorCode
	})
}

func (r *rig) initProducer(id string, timeoutMillis int) *kmsg.InitProducerIDResponse {
	return ask[*kmsg.InitProducerIDResponse](r, &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &id, TransactionTimeoutMillis: int32(timeoutMillis), ProducerID: -1, ProducerEpoch: -1,
	})
}
