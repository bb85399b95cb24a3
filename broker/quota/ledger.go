package quota

import (
	"crypto/sha256"
	"maps"
	"net/netip"
	"sync"
	"time"

	"millrace/coordinator/access"
)

const (
	// maxBudgets bounds a ledger. Clients choose their ids, and under a default quota each id has a budget.
	maxBudgets = 1 << 15
	// A ledger of at least minSweep budgets drops those that are not in use, once per burst.
	minSweep = 1 << 8
	// longID is the length from which a client id is kept as its digest.
	longID = 64
)

// A Ledger has a node's budgets. Its lock is taken only when a connection first needs one.
type Ledger struct {
	mu      sync.Mutex
	budgets map[key]*budget
	swept   time.Duration
}

// A key includes the rate, so that a debt does not outlive the quota under which it was run up.
type key struct {
	kind access.QuotaKind
	access.Quota
}

func (l *Ledger) find(now time.Duration, k key) *budget {
	if id := k.Sharers.ClientID; len(id) >= longID {
		digest := sha256.Sum256([]byte(id))
		k.Sharers.ClientID = string(digest[:])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.budgets) >= minSweep && now >= l.swept+burst {
		l.swept = now
		maps.DeleteFunc(l.budgets, func(_ key, b *budget) bool { return b.retire(now) })
	}
	if l.budgets[k] == nil && len(l.budgets) >= maxBudgets {
		// Only names that a client can vary are merged, so no user pays for another.
		k.Sharers.ClientID, k.Sharers.Host = "", netip.Addr{}
	}
	if l.budgets[k] == nil {
		if l.budgets == nil {
			l.budgets = map[key]*budget{}
		}
		l.budgets[k] = newBudget()
	}
	return l.budgets[k]
}

// Connect charges for a new connection, and returns how long it must wait. If that would be
// longer than patience, it charges nothing and reports false.
func (l *Ledger) Connect(now time.Duration, q access.Quota, patience time.Duration) (wait time.Duration, ok bool) {
	a := account{ledger: l, key: key{access.ConnectionRate, q}}
	if wait = max(0, a.charge(now, 1)-now); wait > patience {
		a.charge(now, -1)
	}
	return wait, wait <= patience
}
