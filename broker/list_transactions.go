package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/txn"
)

func handleListTransactions(c *call, req *kmsg.ListTransactionsRequest) {
	filter, pattern := txn.NewFilter(req), ""
	if req.TransactionalIDPattern != nil {
		pattern = *req.TransactionalIDPattern
	}
	respond := func(ids []txn.Listed, err *kerr.Error) {
		resp := &kmsg.ListTransactionsResponse{ErrorCode: codeOf(err), TransactionStates: ids}
		if err == nil {
			resp.UnknownStateFilters = filter.UnknownStates
		}
		c.respond(resp)
	}
	listAll(c, txnKind, func(t *txn.Coordinator, done func([]txn.Listed, *kerr.Error)) {
		t.List(filter, done)
	}, func(ids []txn.Listed, err *kerr.Error) {
		if err != nil {
			respond(nil, err)
			return
		}
		// Hidden ids go first: their lengths would count towards the search's limit.
		ids = slices.DeleteFunc(ids, func(l txn.Listed) bool { return c.hidden(access.TransactionalID(l.TransactionalID)) })
		txn.Search(c.loop(), pattern, ids, respond)
	})
}
