package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/txn"
)

// A txnListing is one coordinator's part of a ListTransactions.
type txnListing struct {
	ids []txn.Listed
	err *kerr.Error
}

// handleListTransactions lists all of this node's ids, or none. Those of a partition
// that it does not lead are another's to list.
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
	txnQuestion[txnListing]{
		ask: func(t *txn.Coordinator, done func(txnListing)) {
			t.List(filter, func(ids []txn.Listed, err *kerr.Error) { done(txnListing{ids, err}) })
		},
		refusal: func(err *kerr.Error) txnListing { return txnListing{err: err} },
	}.toAll(c, txnKind, func(parts []txnListing) {
		if ids, err := joinListings(parts); err != nil {
			respond(nil, err)
		} else {
			// Hidden ids go first: their lengths would count towards the search's limit.
			ids = slices.DeleteFunc(ids, func(l txn.Listed) bool { return c.hidden(access.TransactionalID(l.TransactionalID)) })
			txn.Search(c.loop(), pattern, ids, respond)
		}
	})
}

func joinListings(parts []txnListing) (ids []txn.Listed, _ *kerr.Error) {
	for _, part := range parts {
		if part.err != nil && part.err != kerr.NotCoordinator {
			return nil, part.err
		}
		ids = append(ids, part.ids...)
	}
	return ids, nil
}
