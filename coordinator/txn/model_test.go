package txn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/netio"
	"millrace/replication"
)

// A model has clients fight over one id, while the host delays, refuses and fails
// over. It knows only what clients and partitions are told.
type model struct {
	*rig
	rand    *rand.Rand
	clients []*client
	asked   int // Requests without an answer.

	enlisted map[replication.Serial][]engine.LogID
	owners   map[replication.Serial]*client
	outcomes map[replication.Serial]bool // Whether it commits, by any answer or marker.
	holders  map[Producer]*client        // By Init.
}

// A client has one request in flight, and repeats an EndTxn until it has a final answer.
type client struct {
	raiseEpoch bool
	producer   Producer
	serial     replication.Serial // Of its transaction, if that has begun.
	ending     *Ending
	waiting    bool
	wantsInit  bool
}

func TestEveryTransactionHasOneOutcomeEverywhere(t *testing.T) {
	commits := map[bool]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := newModel(t, seed)
			for range 1500 {
				m.act()
			}
			m.settleAndCheck()
			for _, commit := range m.outcomes {
				commits[commit]++
			}
		})
	}
	if t.Logf("%d commits, %d aborts", commits[true], commits[false]); len(commits) < 2 {
		t.Error("the model does not reach both outcomes")
	}
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		rig: newRig(t), rand: rand.New(rand.NewPCG(seed, 0)),
		enlisted: map[replication.Serial][]engine.LogID{}, owners: map[replication.Serial]*client{},
		outcomes: map[replication.Serial]bool{}, holders: map[Producer]*client{},
	}
	m.startAt(finalEpoch - int16(m.rand.IntN(20)))
	m.holdCommits, m.holdMarkers = true, true
	for range 1 + m.rand.IntN(3) {
		m.clients = append(m.clients, &client{raiseEpoch: m.chance(2), producer: NoProducer, wantsInit: true})
	}
	return m
}

func (m *model) chance(oneIn int) bool { return m.rand.IntN(oneIn) == 0 }

func (m *model) sometimes(err *kerr.Error) *kerr.Error {
	if m.chance(6) {
		return err
	}
	return nil
}

func (m *model) act() {
	switch n := m.rand.IntN(100); {
	case n < 30:
		m.send(m.clients[m.rand.IntN(len(m.clients))])
	case n < 55:
		m.pass(time.Duration(m.rand.IntN(4)) * time.Millisecond)
	case n < 72:
		m.commit(nil)
	case n < 92:
		m.answerOneMarker()
	case n < 96:
		m.appendErr, m.idErr = m.sometimes(kerr.CoordinatorNotAvailable), m.sometimes(kerr.CoordinatorLoadInProgress)
	case n < 98:
		m.failOver(m.rand.IntN(len(m.log) - m.committed + 1))
	case m.chance(5):
		m.pass(timeout)
	default:
		m.pass(time.Second)
	}
	for _, a := range m.attempts {
		m.decided(a.Serial, a.Commit)
	}
}

func (m *model) answerOneMarker() {
	if len(m.attempts) == 0 {
		return
	}
	i := m.rand.IntN(len(m.attempts))
	a, err := m.attempts[i], m.sometimes(kerr.NotLeaderForPartition)
	if m.attempts = slices.Delete(m.attempts, i, i+1); err == nil {
		m.written = append(m.written, a)
	}
	a.done(err)
}

func (m *model) send(c *client) {
	if c.waiting || c.producer == NoProducer && len(m.clients) > 1 && !m.chance(10) {
		return
	}
	c.waiting = true
	m.asked++
	switch {
	case c.wantsInit:
		m.c.Init(testID, timeoutMillis, c.producer, func(p Producer, err *kerr.Error) { m.initialized(c, p, err) })
	case c.ending != nil || c.serial != 0 && m.chance(2):
		if c.ending == nil {
			c.ending = &Ending{Producer: c.producer, Commit: !m.chance(4), RaiseEpoch: c.raiseEpoch}
		}
		m.c.End(testID, *c.ending, func(p Producer, err *kerr.Error) { m.ended(c, p, err) })
	default:
		e := m.enlistment(c.producer, m.rand.Int32N(4), true)
		m.c.Enlist(e, func(serial replication.Serial, err *kerr.Error) { m.joined(c, e.Partition, serial, err) })
	}
}

// heard reports whether a request succeeded, as far as its client knows.
func (m *model) heard(c *client, err *kerr.Error) bool {
	c.waiting = false
	m.asked--
	switch {
	case m.chance(10), err != nil && (err.Retriable || err == kerr.ConcurrentTransactions): // Lost, or to be repeated.
		return false
	case err != nil && c.wantsInit:
		c.producer = NoProducer
	case err != nil:
		c.wantsInit, c.serial, c.ending = true, 0, nil
	}
	return err == nil
}

func (m *model) initialized(c *client, p Producer, err *kerr.Error) {
	if other := m.holders[p]; err == nil && other != nil && other != c {
		m.Fatalf("two clients are %v", p)
	}
	if m.holders[p] = c; m.heard(c, err) {
		c.producer, c.wantsInit = p, false
	}
}

func (m *model) joined(c *client, to engine.LogID, serial replication.Serial, err *kerr.Error) {
	if err == nil {
		if owner := m.owners[serial]; owner != nil && owner != c || c.serial != 0 && c.serial != serial {
			m.Fatalf("a client in transaction %d joined %d", c.serial, serial)
		}
		for earlier := range m.enlisted {
			if earlier < serial {
				m.wantMarked(earlier)
			}
		}
		m.owners[serial], m.enlisted[serial] = c, append(m.enlisted[serial], to)
	}
	if m.heard(c, err) {
		c.serial = serial
	}
}

func (m *model) ended(c *client, next Producer, err *kerr.Error) {
	if err == nil {
		m.decided(c.serial, c.ending.Commit)
	}
	if m.heard(c, err) {
		c.producer, c.serial, c.ending = next, 0, nil
	}
}

func (m *model) decided(serial replication.Serial, commit bool) {
	if before, known := m.outcomes[serial]; known && before != commit {
		m.Fatalf("transaction %d both commits and aborts", serial)
	}
	m.outcomes[serial] = commit
}

func (m *model) wantMarked(serial replication.Serial) {
	for _, to := range m.enlisted[serial] {
		if !slices.ContainsFunc(m.written, func(a attempt) bool { return a.Serial == serial && a.to == to }) {
			m.Fatalf("transaction %d has no marker in partition %d", serial, to.Partition)
		}
	}
}

// settleAndCheck ends the faults, after which everything must end by itself.
func (m *model) settleAndCheck() {
	m.appendErr, m.idErr, m.holdCommits, m.holdMarkers = nil, nil, false, false
	m.pass(idExpiry + 2*timeout)
	for _, a := range m.written {
		m.decided(a.Serial, a.Commit)
	}
	for serial := range m.enlisted {
		m.wantMarked(serial)
	}
	if m.asked != 0 || len(m.c.entries)+len(m.c.active) > 0 || m.loop.Turn() != netio.Forever {
		m.Errorf("left: %d requests, %d ids, %d activities, or a timer", m.asked, len(m.c.entries), len(m.c.active))
	}
}
