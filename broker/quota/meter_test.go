package quota

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"millrace/coordinator/access"
)

const start = time.Hour

var (
	everyUser   = access.Entity{User: access.Part{Scope: access.Default}}
	everyClient = access.Entity{User: access.Part{Scope: access.Default}, ClientID: access.Part{Scope: access.Default}}
)

func quotasOf(e access.Entity, kind access.QuotaKind, rate float64) *access.Quotas {
	var rates access.Rates
	rates[kind] = rate
	return access.NewQuotas().With(e, rates)
}

func meterOf(l *Ledger, now time.Duration, q *access.Quotas, user, clientID string) *Meter {
	m := &Meter{Ledger: l}
	m.Identify(user, []byte(clientID))
	m.Follow(now, q)
	return m
}

// pass returns when a request is let in.
func pass(m *Meter, now time.Duration, kind access.QuotaKind, size int) time.Duration {
	for {
		turn := m.Admit(now, kind, size)
		if turn <= now {
			return now
		}
		now = turn
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestConnectionsTakeTurnsAndOtherUsersDoNotWait(t *testing.T) {
	l, q := new(Ledger), quotasOf(everyUser, access.ProduceBytes, 1000)
	for i, wait := range []time.Duration{0, 0, time.Second, 2 * time.Second} {
		m := meterOf(l, start, q, "alice", fmt.Sprint(i))
		now := pass(m, start, access.ProduceBytes, 1000)
		want(t, "the wait", now-start, wait)
		want(t, "the throttle", m.ThrottleMillis(now), int32(min(i, 1)*1000))
	}
	want(t, "another user's turn", pass(meterOf(l, start, q, "bob", ""), start, access.ProduceBytes, 1000), start)
	want(t, "the turn of alice's consumer", pass(meterOf(l, start, q, "alice", ""), start, access.FetchBytes, 0), start)
}

func TestLongWaitIsToldAsThrottleUpToABound(t *testing.T) {
	l, q := new(Ledger), quotasOf(everyUser, access.ProduceBytes, 1000)
	pass(meterOf(l, start, q, "alice", ""), start, access.ProduceBytes, 61_000)

	m := meterOf(l, start, q, "alice", "")
	now := pass(m, start, access.ProduceBytes, 120_000)
	want(t, "the wait behind a minute's debt", now-start, maxHold)
	want(t, "the throttle", m.ThrottleMillis(now), 170_000)
	want(t, "its next request, of any kind", pass(m, now, access.RequestTime, 0)-start, 3*time.Minute)

	late := meterOf(l, start, q, "alice", "")
	want(t, "the wait behind three minutes", pass(late, start, access.ProduceBytes, 1)-start, 3*time.Minute-MaxAdvance)
}

func TestPauseOutlivesItsConnectionAndItsClientID(t *testing.T) {
	for name, leave := range map[string]func(*Meter, *access.Quotas){
		"close":  func(m *Meter, _ *access.Quotas) { m.Close(start) },
		"rename": func(m *Meter, q *access.Quotas) { m.Identify("alice", []byte("other")); m.Follow(start, q) },
	} {
		l, q := new(Ledger), quotasOf(everyClient, access.ProduceBytes, 1000)
		m := meterOf(l, start, q, "alice", "app")
		pass(m, start, access.ProduceBytes, 61_000)
		leave(m, q)
		want(t, "the wait after a "+name, pass(meterOf(l, start, q, "alice", "app"), start, access.ProduceBytes, 1)-start, time.Minute)
	}
}

func TestFetchIsChargedWhatItCarried(t *testing.T) {
	m := meterOf(new(Ledger), start, quotasOf(everyUser, access.FetchBytes, 1000), "alice", "")
	now, total := start, 0
	for _, size := range []int{5000, 10, 3000, 3000, 20, 970} {
		now = pass(m, now, access.FetchBytes, 0)
		m.Fetched(now, size)
		total += size
	}
	want(t, "when all is paid for", now+time.Duration(m.ThrottleMillis(now))*time.Millisecond, start-burst+time.Duration(total)*time.Millisecond)
}

func TestRequestTimeIsAShareOfAThread(t *testing.T) {
	m := meterOf(new(Ledger), start, quotasOf(everyUser, access.RequestTime, 25), "alice", "")
	now, worked := start, time.Duration(0)
	for ; now < start+time.Minute; worked += 10 * time.Millisecond {
		now = pass(m, now, access.ProduceBytes, 100) + 10*time.Millisecond
		m.Worked(now, 10*time.Millisecond)
	}
	want(t, "the seconds worked in a minute", worked.Round(time.Second), 15*time.Second)
}

func TestStalledThreadCostsItsClientAtMostASecond(t *testing.T) {
	m := meterOf(new(Ledger), start, quotasOf(everyUser, access.RequestTime, 1), "alice", "")
	m.Worked(start, 10*time.Millisecond) // What it had saved up.
	m.Worked(start, time.Minute)
	want(t, "the throttle", m.ThrottleMillis(start), 1000)
}

func TestLenientClientIsRefusedOnlyInThePlaceOfAnother(t *testing.T) {
	l, q := new(Ledger), quotasOf(everyUser, access.Mutations, 1)
	m := meterOf(l, start, q, "alice", "")
	want(t, "the first", m.Mutate(start, 10, true), true)
	want(t, "a strict one in debt", m.Mutate(start, 1, true), false)
	want(t, "a lenient one in debt", m.Mutate(start, 1, false), true)
	want(t, "the throttle", m.ThrottleMillis(start), 10_000)
	m.Close(start)
	want(t, "after reconnecting", meterOf(l, start, q, "alice", "").Mutate(start, 1, false), false)
}

func TestRefusedMutationsCancelNoDebt(t *testing.T) {
	m := meterOf(new(Ledger), start, quotasOf(everyUser, access.Mutations, 1), "alice", "")
	asked := append(slices.Repeat([]int{math.MaxInt32}, 10_000), 101)
	for _, partitions := range asked {
		want(t, "a lenient one", m.Mutate(start, partitions, false), true)
	}
	for _, partitions := range asked {
		m.Mutated(start, partitions, partitions < math.MaxInt32)
	}
	want(t, "the throttle", m.ThrottleMillis(start), 100_000)
}

func TestBytesThatNeverArriveCostNothing(t *testing.T) {
	l, q := new(Ledger), quotasOf(everyUser, access.ProduceBytes, 1000)
	m := meterOf(l, start, q, "alice", "")
	pass(m, start, access.ProduceBytes, 100_000)
	m.Withdraw(start, 3000)
	m.Close(start)
	want(t, "the next one's wait", pass(meterOf(l, start, q, "alice", ""), start, access.ProduceBytes, 1)-start, 2*time.Second)
}

func TestExtremeRatesDoNotOverflow(t *testing.T) {
	l := new(Ledger)
	slow := meterOf(l, start, quotasOf(everyUser, access.Mutations, math.SmallestNonzeroFloat64), "alice", "")
	for range 1_000_000 {
		slow.Mutate(start, math.MaxInt32, false)
		slow.Mutated(start, math.MaxInt32, true)
	}
	want(t, "the throttle at the least rate", slow.ThrottleMillis(start), math.MaxInt32)

	fast := meterOf(l, start, quotasOf(everyUser, access.FetchBytes, math.MaxInt64), "alice", "")
	fast.Fetched(pass(fast, start, access.FetchBytes, 0), math.MaxInt32)
	want(t, "the throttle at the greatest", fast.ThrottleMillis(start), 0)
	want(t, "the size of a fetch", fast.FetchLimit(), math.MaxInt32)
}

func TestLedgerIsBoundedAndForgetsOnlyWhatIsPaid(t *testing.T) {
	l, q := new(Ledger), quotasOf(everyClient, access.ProduceBytes, 1000)
	debtor, idler := meterOf(l, start, q, "alice", "debtor"), meterOf(l, start, q, "alice", "idler")
	pass(debtor, start, access.ProduceBytes, 9000)
	pass(idler, start, access.ProduceBytes, 1)
	for i := range 2 * maxBudgets {
		pass(meterOf(l, start, q, "mallory", fmt.Sprint(strings.Repeat("x", longID), i)), start, access.ProduceBytes, 1)
	}
	want(t, "budgets", len(l.budgets), maxBudgets+1)
	want(t, "the turn of another user", pass(meterOf(l, start, q, "bob", "new"), start, access.ProduceBytes, 1), start)

	later := start + 5*time.Second
	want(t, "the debtor's turn", pass(meterOf(l, later, q, "alice", "debtor"), later, access.ProduceBytes, 1), start+8*time.Second)
	want(t, "budgets after a sweep: the debtor's, and the one that was merged", len(l.budgets), 2)

	pass(idler, later, access.ProduceBytes, 3000)
	want(t, "the turn beside one whose budget was dropped", pass(meterOf(l, later, q, "alice", "idler"), later, access.ProduceBytes, 1), later+2*time.Second)
}

func TestShardsLoseNoCharge(t *testing.T) {
	l, q := new(Ledger), access.Quota{Rate: 1000, Sharers: access.Sharers{Host: netip.MustParseAddr("192.0.2.1")}}
	var shards sync.WaitGroup
	for range 4 {
		shards.Go(func() {
			for range 2500 {
				l.Connect(start, q, time.Hour)
			}
		})
	}
	shards.Wait()
	wait, _ := l.Connect(start, q, time.Hour)
	want(t, "the wait behind 10,000", wait, 10*time.Second-burst)
}
