package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

var (
	quickTransactions = sim.Settings{"transaction.state.log.num.partitions": "2"}
	// oneCoordinator serves every transactional id and group from one partition each, with one replica.
	oneCoordinator = quickGroups.With(sim.Settings{
		"transaction.state.log.num.partitions": "1", "transaction.state.log.replication.factor": "1",
		"offsets.topic.num.partitions": "1", "offsets.topic.replication.factor": "1",
	})
)

func inBothVersions(t *testing.T, story func(t *testing.T, version sim.Version)) {
	for _, version := range []sim.Version{sim.V1, sim.V2} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) { story(t, version) })
	}
}

func withBothFates(t *testing.T, story func(t *testing.T, fate sim.Fate)) {
	for _, fate := range []sim.Fate{sim.Committed, sim.Aborted} {
		t.Run(fate.String(), func(t *testing.T) { story(t, fate) })
	}
}

func opposite(fate sim.Fate) sim.Fate { return sim.Committed + sim.Aborted - fate }

// A desk is a transactional producer with two partitions to write to, and a group.
type desk struct {
	*sim.Cluster
	t    *testing.T
	tx   *sim.Transactor
	p, q *sim.Partition
	g    *sim.Group
}

func newDesk(t *testing.T, c *sim.Cluster, version sim.Version, p, q *sim.Partition) *desk {
	d := &desk{Cluster: c, t: t, p: p, q: q, g: c.NewGroup("billing", p.Topic())}
	d.g.Verify()
	d.tx = c.NewTransactor(sim.TransactorConfig{ID: "teller", Version: version}).Init()
	return d
}

// atADesk tells a story of one node, in both versions.
func atADesk(t *testing.T, story func(t *testing.T, d *desk)) {
	inBothVersions(t, func(t *testing.T, version sim.Version) {
		sim.OneSeed(t, func(t *testing.T, seed uint64) {
			c := sim.New(t, sim.Config{Seed: seed, Memory: 16 << 20, Settings: oneCoordinator})
			partitions := c.CreateTopic("orders", 2).Partitions
			d := newDesk(t, c, version, partitions[0], partitions[1])
			story(t, d)
			c.AwaitTransactions()
			c.Verify()
		})
	})
}

// A branch is a desk on a stage. Its two first nodes hold the partitions and the group,
// and the third only coordinates transactions, so each link between them has one use.
type branch struct {
	*desk
	stage                      *stage
	first, second, coordinator *sim.Broker
}

func atABranch(t *testing.T, topic sim.Settings, story func(t *testing.T, b *branch)) {
	settings := oneCoordinator.With(patient, unbalanced, eagerCleaner, sim.Settings{"controller.quorum.size": "1"})
	inBothVersions(t, func(t *testing.T, version sim.Version) {
		sim.OneSeed(t, func(t *testing.T, seed uint64) {
			c := sim.New(t, sim.Config{Seed: seed, Brokers: 4, Founders: 1, Shards: 1, Memory: 16 << 20, Settings: settings})
			c.Settle()
			pair := c.Brokers[1:3]
			s := &stage{c, t, c.Node(1), c.Node(2), c.Node(3), c.Node(4), c.CreateOn("orders", pair, minOne, topic)}
			b := &branch{newDesk(t, c, version, s.p, c.CreateOn("receipts", pair, minOne)), s, s.first, s.second, s.third}
			b.tx.Home().MoveTo(b.coordinator)
			b.g.Home().MoveTo(b.first)
			c.Settle() // Or some node may still name the old coordinators.
			story(t, b)
			c.AwaitTransactions()
			wantWhole(t, c)
		})
	})
}

// amongEquals tells a story of three founders that fail over quickly. The desk has committed
// "a" to a partition that its coordinator does not lead.
func amongEquals(t *testing.T, settings sim.Settings, story func(t *testing.T, d *desk)) {
	inBothVersions(t, func(t *testing.T, version sim.Version) {
		sim.OneSeed(t, func(t *testing.T, seed uint64) {
			c := sim.New(t, sim.Config{Seed: seed, Brokers: 3, Memory: 16 << 20, Settings: quickGroups.With(quickTransactions, quickFailover, settings)})
			c.Settle()
			orders := c.CreateTopic("orders", 3).Partitions
			d := newDesk(t, c, version, orders[0], nil)
			d.p = orders[slices.IndexFunc(orders, func(p *sim.Partition) bool { return p.Leader() != d.tx.Home().Leader() })]
			d.write(d.p, "a")
			d.tx.End(sim.Committed)
			c.RunFor(100 * time.Millisecond)
			story(t, d)
		})
	})
}

// another is a producer like the desk's, with that transactional id and no epoch yet.
func (d *desk) another(id string) *sim.Transactor {
	return d.NewTransactor(sim.TransactorConfig{ID: id, Version: d.tx.Version})
}

// write has the value acknowledged in the desk's transaction.
func (d *desk) write(p *sim.Partition, value string) {
	d.t.Helper()
	d.tx.Send(p, value)
	wantErr(d.t, "a write", d.tx.Flush(), nil)
}

// consume has the group's offset in p acknowledged in the desk's transaction.
func (d *desk) consume(offset int64) {
	d.t.Helper()
	d.tx.SendOffsets(d.g, nil, d.p.At(offset))
	wantErr(d.t, "a commit of offsets", d.tx.Flush(), nil)
}

// wantVisible checks what a reader of committed records gets now.
func (d *desk) wantVisible(p *sim.Partition, values ...string) {
	d.t.Helper()
	if got := sim.ValuesOf(p.Verify()); !slices.Equal(got, values) {
		d.t.Fatalf("%s shows %.12q, want %.12q", p, got, values)
	}
}

// wantInTheEnd is wantVisible once no transaction is open.
func (d *desk) wantInTheEnd(p *sim.Partition, values ...string) {
	d.t.Helper()
	d.AwaitTransactions()
	d.wantVisible(p, values...)
}

// ifCommitted is what a transaction of these values leaves visible.
func ifCommitted(fate sim.Fate, values ...string) []string {
	if fate == sim.Committed {
		return values
	}
	return nil
}

// deliver sends a transaction's request to where it belongs, and returns its error.
func (d *desk) deliver(req kmsg.Request) (err error) {
	d.t.Helper()
	switch req.(type) {
	case *kmsg.ProduceRequest:
		return produceCode(d.p.Leader().Ask(req))
	case *kmsg.TxnOffsetCommitRequest:
		_, err = d.g.Ask(req)
	default:
		_, err = d.tx.Ask(req)
	}
	return err
}

// wantStillOpen checks that, for a while, readers are held at the transaction's first record.
func (d *desk) wantStillOpen(p *sim.Partition, first int64) {
	d.t.Helper()
	d.RunFor(500 * time.Millisecond)
	want(d.t, "the last stable offset", p.StableEnd(), first)
	open := p.OpenTransactions()
	want(d.t, "open transactions", len(open), 1)
	want(d.t, "the open transaction's start", open[0].CurrentTxnStartOffset, first)
}

func produceCode(answer kmsg.Response) error {
	return kerr.ErrorForCode(answer.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
}

func wantOneOf(t *testing.T, what string, got error, errs ...error) {
	t.Helper()
	if !slices.ContainsFunc(errs, func(err error) bool { return errors.Is(got, err) }) {
		t.Fatalf("%s: got %v, want one of %v", what, got, errs)
	}
}

// wantFenced allows for the two names that requests have for it.
func wantFenced(t *testing.T, what string, got error) {
	t.Helper()
	wantOneOf(t, what, got, kerr.ProducerFenced, kerr.InvalidProducerEpoch)
}

// wantOutside checks the refusal of a write that is in no transaction.
func wantOutside(t *testing.T, what string, got error) {
	t.Helper()
	wantOneOf(t, what, got, kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.InvalidProducerEpoch)
}
