package peer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"millrace/bench/machine"
)

// A Cluster is brokers that found one together, all of them voters.
type Cluster []*Broker

// NewCluster numbers brokers that have never started, from 1, and tells them of each other.
func NewCluster(brokers ...*Broker) Cluster {
	for i, b := range brokers {
		b.ID, b.cluster, b.peerAdvertised = int32(i+1), brokers, b.peer
	}
	return brokers
}

// Detour has the other nodes replicate by way of the address that via returns, given
// that of the broker's listener. It comes between NewCluster and FirstStart.
func (b *Broker) Detour(via func(target string) (string, error)) (err error) {
	b.peerAdvertised, err = via(b.peer)
	return err
}

func (c Cluster) voters(addr func(*Broker) string) string {
	var voters []string
	for _, b := range c {
		voters = append(voters, fmt.Sprint(b.ID, "@", addr(b)))
	}
	return strings.Join(voters, ",")
}

// FirstStart formats and starts all nodes at once, and waits until the cluster is whole.
func (c Cluster) FirstStart(ctx context.Context) error {
	errs := make([]error, len(c))
	var starting sync.WaitGroup
	for i, b := range c {
		starting.Go(func() { errs[i] = b.program.format(ctx, b) })
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return c.Revive(ctx, c...)
}

// Revive starts nodes that do not run, and waits until the cluster is whole.
func (c Cluster) Revive(ctx context.Context, nodes ...*Broker) error {
	for _, b := range nodes {
		if _, err := b.spawn(); err != nil {
			return err
		}
	}
	return c.AwaitWhole(ctx, 0)
}

// AwaitWhole waits until every node has listed every other, without a break, for so long.
func (c Cluster) AwaitWhole(ctx context.Context, lasting time.Duration) error {
	var broken error
	since := time.Now()
	err := machine.Await(ctx, "the cluster to be whole", 200*time.Millisecond, patience, func() bool {
		if broken = c.whole(ctx); broken != nil {
			since = time.Now()
		}
		return broken == nil && time.Since(since) >= lasting || c.Exited() != nil
	})
	return errors.Join(err, c.Exited(), broken)
}

func (c Cluster) whole(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, b := range c {
		err := b.probe(func(client *Client) error {
			view, err := client.View(ctx)
			if err == nil && view.Brokers != len(c) {
				return fmt.Errorf("it lists %d brokers", view.Brokers)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("node %d: %w", b.ID, err)
		}
	}
	return nil
}

// Exited is nil while every node runs.
func (c Cluster) Exited() error { return c.Each((*Broker).Exited) }

// Each calls f for every node, whatever fails.
func (c Cluster) Each(f func(*Broker) error) error {
	var errs []error
	for _, b := range c {
		errs = append(errs, f(b))
	}
	return errors.Join(errs...)
}

// Addrs are the addresses for clients.
func (c Cluster) Addrs() []string {
	var addrs []string
	for _, b := range c {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// FromController returns the nodes with the leader of the metadata quorum first.
func (c Cluster) FromController(ctx context.Context) (Cluster, error) {
	var id int32
	err := c[0].With(func(client *Client) (err error) {
		id, err = client.controller(ctx)
		return err
	})
	if err == nil && (id < 1 || int(id) > len(c)) {
		err = fmt.Errorf("the quorum's leader is node %d", id)
	}
	if err != nil {
		return nil, fmt.Errorf("finding the controller: %w", err)
	}
	return append(append(Cluster{}, c[id-1:]...), c[:id-1]...), nil
}
