package broker_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// quickGroups are settings with which a group notices a death in seconds.
var quickGroups = map[string]string{
	"offsets.topic.num.partitions":     "4",
	"group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "1s",
	"group.consumer.min.session.timeout.ms": "1s", "group.consumer.session.timeout.ms": "2s",
	"group.consumer.min.heartbeat.interval.ms": "50ms", "group.consumer.heartbeat.interval.ms": "50ms",
	"group.consumer.assignment.interval.ms": "0",
}

// The ways in which a member can take part in its group.
var (
	eager       = []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}
	cooperative = []kgo.Opt{kgo.Balancers(kgo.CooperativeStickyBalancer())}
	serverSide  = []kgo.Opt{kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.ServerSideBalancer()}
)

const (
	orders          = "orders"
	orderPartitions = 4
)

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) || t.Failed() {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// produceOrders adds n records to each partition.
func produceOrders(t *testing.T, addr string, n int) {
	t.Helper()
	client := newClient(t, addr, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	var records []*kgo.Record
	for i := range int32(n * orderPartitions) {
		records = append(records, &kgo.Record{Topic: orders, Partition: i % orderPartitions, Value: []byte("order")})
	}
	if err := client.ProduceSync(patiently(t), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// A readerGroup fails its test unless its members, together, get each record once
// and in order, and no two own a partition at once. A member commits what it has
// read before it lets a rebalance go on.
type readerGroup struct {
	t        *testing.T
	addr, id string

	mu        sync.Mutex
	next      [orderPartitions]int64
	committed [orderPartitions]int64
	owners    [orderPartitions]*reader
}

type reader struct {
	group  *readerGroup
	client *kgo.Client
	cancel func()
	done   chan struct{}

	// Under the group's lock.
	conns []net.Conn
	dead  bool
}

func (g *readerGroup) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

func (g *readerGroup) join(protocol []kgo.Opt) *reader {
	ctx, cancel := context.WithCancel(context.Background())
	r := &reader{group: g, cancel: cancel, done: make(chan struct{})}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(g.addr), kgo.ConsumerGroup(g.id), kgo.ConsumeTopics(orders), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(2 * time.Second), kgo.HeartbeatInterval(50 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.OnPartitionsAssigned(r.gained), kgo.OnPartitionsRevoked(r.lost), kgo.OnPartitionsLost(r.lost),
		kgo.Dialer(r.dial), kgo.RequestRetries(1), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	}, protocol...)...)
	if err != nil {
		g.t.Fatal(err)
	}
	r.client = client
	go r.read(ctx)
	g.t.Cleanup(r.leave)
	return r
}

func (r *reader) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	r.group.mu.Lock()
	defer r.group.mu.Unlock()
	if r.dead {
		return nil, errors.New("killed")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err == nil {
		r.conns = append(r.conns, conn)
	}
	return conn, err
}

func (r *reader) gained(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	g := r.group
	g.locked(func() {
		for _, p := range partitions[orders] {
			if owner := g.owners[p]; owner != nil && owner != r && !owner.dead {
				g.t.Errorf("group %s: partition %d has two owners", g.id, p)
			}
			g.owners[p] = r
		}
	})
}

func (r *reader) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	g := r.group
	g.locked(func() {
		for _, p := range partitions[orders] {
			if g.owners[p] == r {
				g.owners[p] = nil
			}
		}
	})
}

func (r *reader) read(ctx context.Context) {
	defer close(r.done)
	defer r.client.Close()
	for g := r.group; ctx.Err() == nil; r.client.AllowRebalance() {
		records := r.client.PollRecords(ctx, 20).Records()
		if len(records) == 0 {
			continue
		}
		g.locked(func() { g.take(records) })
		if err := r.commit(records); err != nil {
			g.t.Errorf("group %s cannot commit: %v", g.id, err)
		}
	}
}

func (g *readerGroup) take(records []*kgo.Record) {
	for _, record := range records {
		if want := g.next[record.Partition]; record.Offset != want {
			g.t.Errorf("group %s got offset %d of partition %d, not %d", g.id, record.Offset, record.Partition, want)
		}
		g.next[record.Partition] = record.Offset + 1
	}
}

func (r *reader) commit(records []*kgo.Record) error {
	g := r.group
	err := r.client.CommitRecords(patiently(g.t), records...)
	g.locked(func() {
		for _, record := range records {
			g.committed[record.Partition] = record.Offset + 1
		}
	})
	return err
}

func (r *reader) leave() {
	r.cancel()
	<-r.done
}

// kill cuts the member off, so that the broker never hears it leave.
func (r *reader) kill() {
	r.group.locked(func() {
		r.dead = true
		for _, conn := range r.conns {
			conn.Close()
		}
	})
	r.cancel()
}

func (g *readerGroup) await(what string, cond func() bool) {
	g.t.Helper()
	eventually(g.t, "group "+g.id+" "+what, func() (holds bool) {
		g.locked(func() { holds = cond() })
		return holds
	})
}

// awaitOwners waits until the partitions are spread over just those members.
func (g *readerGroup) awaitOwners(members ...*reader) {
	g.t.Helper()
	g.await("to settle", func() bool {
		return !slices.ContainsFunc(g.owners[:], func(r *reader) bool { return !slices.Contains(members, r) }) &&
			!slices.ContainsFunc(members, func(r *reader) bool { return !slices.Contains(g.owners[:], r) })
	})
}

// awaitRead waits until n records of each partition are read and committed.
func (g *readerGroup) awaitRead(n int64) {
	g.t.Helper()
	g.await("to read all", func() bool { return g.committed == [orderPartitions]int64{n, n, n, n} })
}
