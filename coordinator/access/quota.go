package access

import (
	"fmt"
	"iter"
	"math"
	"net/netip"
	"slices"

	"github.com/google/btree"
)

// A QuotaKind is something that a quota limits.
type QuotaKind uint8

// The kinds.
const (
	ProduceBytes   QuotaKind = iota // A second.
	FetchBytes                      // A second.
	RequestTime                     // Percent of a thread.
	Mutations                       // Partitions made or deleted a second.
	ConnectionRate                  // New connections a second.

	QuotaKinds = iota // Their number.
)

var quotaKeys = [QuotaKinds]string{
	"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate",
}

// String is Kafka's key.
func (k QuotaKind) String() string { return quotaKeys[k] }

// ParseQuotaKind is the inverse of String.
func ParseQuotaKind(key string) (QuotaKind, bool) {
	i := slices.Index(quotaKeys[:], key)
	return QuotaKind(max(i, 0)), i >= 0
}

// Check returns why an entity cannot have this kind of quota at a rate.
func (k QuotaKind) Check(e Entity, rate float64) error {
	most := float64(math.MaxInt64)
	if k == ConnectionRate {
		most = math.MaxInt32
	}
	whole := k != RequestTime && k != Mutations
	switch {
	case e.IP.Scope != Absent && k != ConnectionRate:
		return fmt.Errorf("the only quota of an ip is %v, not %v", ConnectionRate, k)
	case math.IsNaN(rate) || math.IsInf(rate, 0) || rate <= 0:
		return fmt.Errorf("%v must be a finite number greater than 0, not %v", k, rate)
	case whole && (rate > most || rate < 0.5 || math.Abs(rate-math.Round(rate)) > 1e-6):
		return fmt.Errorf("%v must be a whole number from 1 to %.0f, not %v", k, most, rate)
	}
	return nil
}

// Rates holds a rate for each kind. Zero is none.
type Rates [QuotaKinds]float64

// Sharers says who shares one budget. Under a default entity each name has its own.
type Sharers struct {
	User, ClientID     string
	Host               netip.Addr
	ByUser, ByClientID bool
}

// A Quota is a rate, and who shares it.
type Quota struct {
	Rate    float64
	Sharers Sharers
}

// Quotas is every entity's rates at one moment.
type Quotas struct{ tree *btree.BTreeG[allowance] }

type allowance struct {
	entity Entity
	rates  *Rates
}

// NewQuotas returns the set with no quota.
func NewQuotas() *Quotas {
	return &Quotas{btree.NewG(treeDegree, func(a, b allowance) bool { return a.entity.compare(b.entity) < 0 })}
}

// Empty reports whether there is no quota at all.
func (q *Quotas) Empty() bool { return q.Len() == 0 }

// Len is the number of entities that have a quota.
func (q *Quotas) Len() int { return q.tree.Len() }

// Of returns the rates that are set on exactly e, which is canonical.
func (q *Quotas) Of(e Entity) Rates {
	if a, ok := q.tree.Get(allowance{entity: e}); ok {
		return *a.rates
	}
	return Rates{}
}

// All yields every entity that has a quota, in order.
func (q *Quotas) All() iter.Seq2[Entity, Rates] {
	return func(yield func(Entity, Rates) bool) {
		q.tree.Ascend(func(a allowance) bool { return yield(a.entity, *a.rates) })
	}
}

// With returns q with these rates in place of those of e, which is canonical.
func (q *Quotas) With(e Entity, rates Rates) *Quotas {
	if q.Of(e) == rates {
		return q
	}
	next := Fork(q.tree)
	if rates == (Rates{}) {
		next.Delete(allowance{entity: e})
	} else {
		next.ReplaceOrInsert(allowance{e, &rates})
	}
	return &Quotas{next}
}

// For finds the quota of one kind that binds a client. The user's name decides before
// the client id, and for each a name beats the default, which beats saying nothing.
// The user is given without "User:".
func (q *Quotas) For(kind QuotaKind, user, clientID string) (Quota, bool) {
	for _, u := range [...]Part{{Named, user}, {Scope: Default}, {}} {
		for _, c := range [...]Part{{Named, clientID}, {Scope: Default}, {}} {
			if rate := q.Of(Entity{User: u, ClientID: c})[kind]; rate > 0 {
				var s Sharers
				if u.Scope != Absent {
					s.User, s.ByUser = user, true
				}
				if c.Scope != Absent {
					s.ClientID, s.ByClientID = clientID, true
				}
				return Quota{rate, s}, true
			}
		}
	}
	return Quota{}, false
}

// ForAddress finds the connection rate of an address: its own, or the default.
func (q *Quotas) ForAddress(host netip.Addr) (Quota, bool) {
	if q.Empty() {
		return Quota{}, false
	}
	host = plain(host)
	for _, ip := range [...]Part{{Named, host.String()}, {Scope: Default}} {
		if rate := q.Of(Entity{IP: ip})[ConnectionRate]; rate > 0 {
			return Quota{rate, Sharers{Host: host}}, true
		}
	}
	return Quota{}, false
}
