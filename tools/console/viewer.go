package console

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

const (
	// freshFor is a little less than the pages' two seconds between polls.
	freshFor = 1500 * time.Millisecond
	// patience is how long a node may take to answer.
	patience = 2 * time.Second
	// maxResponseBytes bounds what one answer from a node can make the console allocate.
	maxResponseBytes = 32 << 20
	// thisNode stands for the node that serves the console.
	thisNode = -1
)

// A viewer is the cluster as one visitor may see it.
type viewer struct {
	visitor broker.Visitor
	client  *kgo.Client
	// image has everyone's topics. It is only for asking about those that the client was told of.
	image func() *metadata.Image

	layout  memo[*layout]
	extents memo[*extents]
	storage memo[*storage]
	roster  memo[*roster]
	lags    memo[[]groupRow]
}

func newViewer(visitor broker.Visitor, image func() *metadata.Image, fresh time.Duration) (*viewer, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker.VisitorSeed), kgo.Dialer(visitor.DialAddress),
		kgo.ClientID("millrace-console"), kgo.DisableClientMetrics(),
		kgo.FetchMaxBytes(fetchBytes), kgo.BrokerMaxReadBytes(maxResponseBytes),
		// One more try is for a connection that has died since its last use.
		kgo.RequestRetries(1), kgo.RetryBackoffFn(func(int) time.Duration { return 0 }),
		kgo.RequestTimeoutOverhead(patience),
	)
	if err != nil {
		return nil, err
	}
	v := &viewer{visitor: visitor, client: client, image: image}
	v.layout = memo[*layout]{fresh: fresh, load: v.loadLayout}
	v.extents = memo[*extents]{fresh: fresh, load: v.loadExtents}
	v.storage = memo[*storage]{fresh: fresh, load: v.loadStorage}
	v.roster = memo[*roster]{fresh: fresh, load: v.loadRoster}
	v.lags = memo[[]groupRow]{fresh: fresh, load: v.loadLags}
	return v, nil
}

// operator reports whether the visitor may see disks and charts. Asking the rules
// first keeps a page's polls from filling the audit log with denials.
func (v *viewer) operator() bool { return v.visitor.May(kmsg.ACLOperationDescribe, access.Cluster) }

// forget drops the answers that say which topics and groups there are.
func (v *viewer) forget() {
	v.layout.forget()
	v.extents.forget()
	v.roster.forget()
}

// A memo shares one answer among the requests that come while it is fresh or on its way.
type memo[T any] struct {
	fresh time.Duration
	// load gets the last good answer, if there is one. It must end by itself.
	load func(previous T) (T, error)

	mu    sync.Mutex
	value T
	err   error
	at    time.Time
}

func (m *memo[T]) get() (T, error) {
	asked := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if asked.Sub(m.at) >= m.fresh {
		var value T
		if value, m.err = m.load(m.value); m.err == nil {
			m.value = value
		}
		m.at = time.Now()
	}
	return m.value, m.err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.at = time.Time{}
}

// ask sends a request to one node, and waits no longer than patience. It is not tied
// to a page's request, since giving up would close a connection that others are using.
func ask[R kmsg.Response](v *viewer, node int32, req kmsg.Request) (R, error) {
	to := v.client.SeedBrokers()[0]
	if node != thisNode {
		to = v.client.Broker(int(node))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	type answer struct {
		resp kmsg.Response
		err  error
	}
	answers := make(chan answer, 1)
	go func() { // The client heeds no context while it greets a frozen node.
		resp, err := to.RetriableRequest(ctx, req)
		answers <- answer{resp, err}
	}()
	select {
	case a := <-answers:
		resp, _ := a.resp.(R)
		return resp, a.err
	case <-ctx.Done():
		return *new(R), ctx.Err()
	}
}

// A reply is one node's answer.
type reply[T any] struct {
	node  int32
	value T
	err   error
}

// askEach asks some nodes side by side, and returns their replies in the same order.
func askEach[T any](nodes []int32, question func(node int32) (T, error)) []reply[T] {
	replies := make([]reply[T], len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			value, err := question(node)
			replies[i] = reply[T]{node, value, err}
		})
	}
	asking.Wait()
	return replies
}

func nodesOf[T any](byNode map[int32]T) []int32 { return slices.Sorted(maps.Keys(byNode)) }
