package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/machine"
)

// patience is how long a group may take to settle.
const patience = time.Minute

// A Protocol is a way to be a member.
type Protocol string

// The protocols, by their names in the group.protocol setting.
const (
	Classic  Protocol = "classic"
	Consumer Protocol = "consumer"
)

// Config describes a group.
type Config struct {
	Addr     string // Of the broker, which must be the coordinator.
	Group    string // Must not exist.
	Topic    string // Must exist.
	Protocol Protocol
	// Heartbeat is the classic members' interval. The others get theirs from the broker.
	Heartbeat time.Duration
}

// A Group is the members that one goroutine directs. Once any has failed, every method
// returns that error.
type Group struct {
	cfg        Config
	topicID    [16]byte
	partitions int
	admin      *kadm.Client
	ledger     *ledger

	ctx     context.Context // Every connection closes with it.
	fail    context.CancelCauseFunc
	members []*member // Oldest first.
	joined  int
}

// Run lends use a group without members, whose coordinator is ready. If use succeeds, the
// members then leave and the group is deleted.
func Run(ctx context.Context, cfg Config, use func(*Group) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(cfg.Addr), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer admin.Close()
	g := &Group{cfg: cfg, admin: admin}
	g.ctx, g.fail = context.WithCancelCause(ctx)
	defer g.stopAll()
	defer g.fail(nil)
	if err := g.prepare(); err != nil {
		return err
	}
	if err := use(g); err != nil {
		return err
	}
	return g.disband()
}

func (g *Group) prepare() error {
	topics, err := g.admin.ListTopics(g.ctx, g.cfg.Topic)
	topic := topics[g.cfg.Topic]
	if err = cmp.Or(err, topic.Err); err != nil {
		return fmt.Errorf("looking up topic %q: %w", g.cfg.Topic, err)
	}
	g.topicID, g.partitions, g.ledger = topic.ID, len(topic.Partitions), newLedger(len(topic.Partitions))
	// A broker's first group has it create and load its offsets topic, which is not timed.
	waited := machine.Await(g.ctx, "the coordinator", 50*time.Millisecond, patience, func() bool {
		if _, err = g.admin.FetchOffsets(g.ctx, g.cfg.Group); errors.Is(err, kerr.GroupIDNotFound) {
			err = nil
		}
		return !kerr.IsRetriable(err)
	})
	return errors.Join(waited, err)
}

// Join adds n members at once, and returns the time from then until the group has
// settled: every partition has one owner, the shares are even, and all are in one epoch.
func (g *Group) Join(n int) (time.Duration, error) {
	var joining []*member
	var numbers []int
	for ; len(joining) < n; g.joined++ {
		m, err := g.connect(g.joined)
		if err != nil {
			return 0, cmp.Or(context.Cause(g.ctx), err)
		}
		joining, numbers = append(joining, m), append(numbers, m.number)
	}
	settled, began := g.ledger.expect(numbers, nil), time.Now()
	for _, m := range joining {
		m.start()
	}
	g.members = append(g.members, joining...)
	return g.await(settled, began)
}

// Leave has the newest member leave, and returns the time until the rest have settled.
func (g *Group) Leave() (time.Duration, error) {
	m := g.members[len(g.members)-1]
	g.members = g.members[:len(g.members)-1]
	m.stop()
	began := time.Now()
	settled := g.ledger.expect(nil, []int{m.number})
	m.failed(m.leave())
	return g.await(settled, began)
}

func (g *Group) await(settled <-chan time.Time, began time.Time) (time.Duration, error) {
	select {
	case at := <-settled:
		return at.Sub(began), context.Cause(g.ctx)
	case <-time.After(patience):
		g.fail(fmt.Errorf("the group did not settle in %v: %v", patience, g.ledger))
	case <-g.ctx.Done():
	}
	return 0, context.Cause(g.ctx)
}

func (g *Group) stopAll() {
	for _, m := range g.members {
		m.stop()
	}
}

// each has all members do something at once.
func (g *Group) each(do func(*member) error) error {
	var wg sync.WaitGroup
	for _, m := range g.members {
		wg.Go(func() { m.failed(do(m)) })
	}
	wg.Wait()
	return context.Cause(g.ctx)
}

// disband leaves the broker no sessions to expire during a later measurement.
func (g *Group) disband() error {
	g.stopAll()
	if err := g.each((*member).leave); err != nil {
		return err
	}
	if deleted, err := g.admin.DeleteGroup(g.ctx, g.cfg.Group); err != nil || deleted.Err != nil {
		return fmt.Errorf("deleting the group: %w", cmp.Or(err, deleted.Err))
	}
	return nil
}
