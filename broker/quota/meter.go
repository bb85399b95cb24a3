package quota

import (
	"math"
	"time"

	"millrace/coordinator/access"
)

// fetchShare is the part of a second's quota that one fetch may carry, so that a consumer
// gets a steady flow and not one huge answer and a long silence.
const fetchShare = 8

// A Meter holds one connection to its quotas. The zero value needs a Ledger.
type Meter struct {
	Ledger *Ledger

	quotas         *access.Quotas
	user, clientID string
	accounts       [access.QuotaKinds]account

	queued    bool // The request at the door has been charged for.
	announced int  // The size that the last request was charged on its word, if it is a Produce.
	lastFetch int  // The size of the last answer, which stands for the next until that is known.
	connected bool // The connection itself has been charged for.
}

// Identify says who sends the next request.
func (m *Meter) Identify(user string, clientID []byte) {
	if user != m.user || string(clientID) != m.clientID {
		m.user, m.clientID, m.quotas = user, string(clientID), nil
	}
}

// ClientID is the last one that Identify was given.
func (m *Meter) ClientID() string { return m.clientID }

// Follow finds the quotas that apply, unless neither they nor the client have changed.
func (m *Meter) Follow(now time.Duration, quotas *access.Quotas) {
	if quotas == m.quotas {
		return
	}
	m.quotas = quotas
	for kind := range access.QuotaKind(len(m.accounts)) {
		var next account
		if q, ok := quotas.For(kind, m.user, m.clientID); ok {
			next = account{ledger: m.Ledger, key: key{kind, q}}
		}
		if a := &m.accounts[kind]; a.key != next.key || a.ledger != next.ledger {
			a.close(now)
			if *a = next; kind == access.ProduceBytes {
				m.announced = 0
			}
		}
	}
}

// Limits reports whether there is a quota of a kind.
func (m *Meter) Limits(kind access.QuotaKind) bool { return m.accounts[kind].limited() }

// Connect charges once for the connection. It reports false if that is to be closed.
func (m *Meter) Connect(now time.Duration) bool {
	a := &m.accounts[access.ConnectionRate]
	if m.connected || !a.limited() {
		m.connected = true
		return true
	}
	wait, ok := m.Ledger.Connect(now, a.key.Quota, maxHold)
	m.connected, a.paidAt = true, now+wait
	return ok
}

// Admit returns when a request may be read, and is called again until that is not after now.
// kind is ProduceBytes, FetchBytes, or RequestTime for any other request.
func (m *Meter) Admit(now time.Duration, kind access.QuotaKind, size int) time.Duration {
	bytes, work := &m.accounts[kind], &m.accounts[access.RequestTime]
	if !m.queued {
		m.announced = 0
		bytes.open(now)
		work.open(now)
		if until := max(m.pausedUntil(), bytes.inherited, work.inherited); until > now {
			return until
		}
		switch work.queue(now, 0); kind {
		case access.ProduceBytes:
			bytes.queue(now, float64(size))
			m.announced = size
		case access.FetchBytes:
			bytes.queue(now, float64(m.lastFetch))
		default:
		}
	}
	turn := max(bytes.turn, work.turn)
	m.queued = turn > now
	return turn
}

// Withdraw is for a request that was given up after so many of its bytes. The rest cost nothing.
func (m *Meter) Withdraw(now time.Duration, arrived int) {
	if arrived < m.announced {
		m.accounts[access.ProduceBytes].correct(now, float64(arrived-m.announced))
	}
	m.announced = 0
}

// FetchLimit is the most that the answer to a fetch should hold.
func (m *Meter) FetchLimit() int {
	if a := &m.accounts[access.FetchBytes]; a.limited() {
		return int(min(a.key.Rate/fetchShare+1, math.MaxInt32))
	}
	return math.MaxInt32
}

// Fetched charges for the answer to a fetch.
func (m *Meter) Fetched(now time.Duration, size int) {
	if a := &m.accounts[access.FetchBytes]; a.limited() {
		a.correct(now, float64(size-m.lastFetch))
		m.lastFetch = size
	}
}

// Worked charges for the processor's time. As in Kafka, one charge costs at most a second
// of the quota, since took includes any time for which the thread was kept from running.
func (m *Meter) Worked(now, took time.Duration) {
	m.work(now, took, burst)
}

// Recompressed charges for a worker's time on one batch, which may really take seconds, and
// for the bytes by which the batch grew, since the disk gets those too.
func (m *Meter) Recompressed(now, took time.Duration, grew int) {
	m.work(now, took, maxHold)
	if grew > 0 {
		m.accounts[access.ProduceBytes].owe(now, float64(grew))
	}
}

func (m *Meter) work(now, took, limit time.Duration) {
	const percent = 100
	a := &m.accounts[access.RequestTime]
	a.owe(now, min(took.Seconds()*percent, a.key.Rate*limit.Seconds()))
}

// Mutate takes a deposit for partitions that are to be created or deleted (KIP-599). A strict
// client is refused while the budget is in debt. Any other pauses afterwards, and is refused
// only if it has come in the place of one that did not.
func (m *Meter) Mutate(now time.Duration, partitions int, strict bool) bool {
	a := &m.accounts[access.Mutations]
	if a.owe(now, 0) > now && (strict || a.inherited > now) {
		return false
	}
	a.owe(now, m.deposit(partitions))
	return true
}

// Mutated charges the rest for a change that was made, or gives back the deposit.
func (m *Meter) Mutated(now time.Duration, partitions int, made bool) {
	due := -m.deposit(partitions)
	if made {
		due += float64(partitions)
	}
	m.accounts[access.Mutations].correct(now, due)
}

// deposit is small, since nobody has yet checked that the number is possible.
func (m *Meter) deposit(partitions int) float64 {
	return min(float64(partitions), m.accounts[access.Mutations].key.Rate*maxHold.Seconds())
}

// ThrottleMillis is how long the client is to pause. It is held to that by Admit.
func (m *Meter) ThrottleMillis(now time.Duration) int32 {
	pause := max(0, m.pausedUntil()-now)
	return int32(min((pause+time.Millisecond-1)/time.Millisecond, math.MaxInt32))
}

// PaidAt is when the connection's charges of one kind will have been paid for.
func (m *Meter) PaidAt(kind access.QuotaKind) time.Duration { return m.accounts[kind].paidAt }

func (m *Meter) pausedUntil() (until time.Duration) {
	for i := range m.accounts {
		until = max(until, m.accounts[i].paidAt)
	}
	return until
}

// Close is called when the connection has ended.
func (m *Meter) Close(now time.Duration) {
	for i := range m.accounts {
		m.accounts[i].close(now)
	}
}
