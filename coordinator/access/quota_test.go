package access

import (
	"math"
	"net/netip"
	"strings"
	"testing"
)

var byDefault = Part{Scope: Default}

func named(name string) Part { return Part{Named, name} }

func TestQuotasHaveKafkasPrecedence(t *testing.T) {
	both, user, client := Sharers{User: "u", ClientID: "c", ByUser: true, ByClientID: true}, Sharers{User: "u", ByUser: true}, Sharers{ClientID: "c", ByClientID: true}
	order := []struct {
		entity  Entity
		sharers Sharers
	}{
		{Entity{User: named("u"), ClientID: named("c")}, both},
		{Entity{User: named("u"), ClientID: byDefault}, both},
		{Entity{User: named("u")}, user},
		{Entity{User: byDefault, ClientID: named("c")}, both},
		{Entity{User: byDefault, ClientID: byDefault}, both},
		{Entity{User: byDefault}, user},
		{Entity{ClientID: named("c")}, client},
		{Entity{ClientID: byDefault}, client},
	}
	// Another kind of quota, and other clients' quotas, hide nothing.
	others := NewQuotas().With(order[0].entity, Rates{FetchBytes: 99}).
		With(Entity{User: named("v")}, Rates{99}).With(Entity{User: named("u"), ClientID: named("")}, Rates{99})
	for subset := range 1 << len(order) {
		q, want := others, Quota{}
		for i := len(order) - 1; i >= 0; i-- {
			if subset&(1<<i) != 0 {
				want = Quota{float64(i + 1), order[i].sharers}
				q = q.With(order[i].entity, Rates{want.Rate})
			}
		}
		if got, ok := q.For(ProduceBytes, "u", "c"); got != want || ok != (subset != 0) {
			t.Fatalf("of the levels %08b: got %+v, want %+v", subset, got, want)
		}
	}
}

func TestAddressHasItsOwnRateOrTheDefault(t *testing.T) {
	own := Entity{IP: named("::ffff:10.0.0.1")}.Canonical()
	q := NewQuotas().With(own, Rates{ConnectionRate: 1}).With(Entity{IP: byDefault}, Rates{ConnectionRate: 2})
	for host, rate := range map[string]float64{"10.0.0.1": 1, "::ffff:10.0.0.1": 1, "10.0.0.2": 2} {
		addr := netip.MustParseAddr(host)
		if got, _ := q.ForAddress(addr); got != (Quota{rate, Sharers{Host: addr.Unmap()}}) {
			t.Errorf("%s: %+v", host, got)
		}
	}
	if got, ok := q.For(ConnectionRate, "u", "c"); ok {
		t.Errorf("a user has %+v", got)
	}
	if left := q.With(own, Rates{}); left.Len() != 1 || q.Len() != 2 {
		t.Errorf("%d entities are left of %d", left.Len(), q.Len())
	}
}

func TestBadEntitiesAndRatesAreRefused(t *testing.T) {
	for _, e := range []Entity{
		{}, {User: byDefault, IP: byDefault}, {IP: named("localhost")}, {User: Part{Default, "u"}}, {User: Part{Scope: 3}},
		{ClientID: named(strings.Repeat("x", MaxNameBytes+1))},
	} {
		if e.Check() == nil {
			t.Errorf("%#v passes", e)
		}
	}
	user := Entity{User: byDefault}
	for kind, rates := range map[QuotaKind][]float64{
		ProduceBytes: {0, -1, 1.5, 1e-9, 1e19}, RequestTime: {0, math.NaN(), math.Inf(1)}, ConnectionRate: {0.5, math.MaxInt32 + 1},
	} {
		for _, rate := range rates {
			if kind.Check(user, rate) == nil {
				t.Errorf("%v=%v passes", kind, rate)
			}
		}
	}
	if Mutations.Check(user, 0.01) != nil || ProduceBytes.Check(Entity{IP: byDefault}, 1) == nil {
		t.Error("a mutation rate may be a fraction, and an address has only a connection rate")
	}
}
