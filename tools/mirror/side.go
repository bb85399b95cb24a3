package mirror

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	maxIdleConns = 8 // To one broker.
	// maxIdleTime is less than a broker's patience, and lets go of an address that is no longer used.
	maxIdleTime = 5 * time.Minute
	retryPause  = 100 * time.Millisecond
)

// An Endpoint is a cluster, and how to get in.
type Endpoint struct {
	Seeds    []string
	ClientID string
	TLS      *tls.Config    // Nil for plaintext.
	SASL     sasl.Mechanism // Nil for no login.
}

// A Side is one of a mirror's two clusters. Any goroutine may use it.
type Side struct {
	Name   string // "source" or "target", for messages.
	Client *kgo.Client
	Admin  *kadm.Client

	endpoint Endpoint
	options  []kgo.Opt
	mu       sync.Mutex
	idle     map[string][]*conn // By address.
}

// Open makes a Side, which connects when it is first used.
func Open(name string, e Endpoint, extra ...kgo.Opt) (*Side, error) {
	opts := []kgo.Opt{kgo.SeedBrokers(e.Seeds...), kgo.ClientID(e.ClientID), kgo.MetadataMinAge(retryPause), kgo.DisableClientMetrics()}
	if e.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(e.TLS))
	}
	if e.SASL != nil {
		opts = append(opts, kgo.SASL(e.SASL))
	}
	opts = append(opts, extra...)
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, fmt.Errorf("cannot make a client for the %s: %w", name, err)
	}
	return &Side{Name: name, Client: client, Admin: kadm.NewClient(client), endpoint: e, options: opts, idle: map[string][]*conn{}}, nil
}

// Close comes after all other calls have returned.
func (s *Side) Close() {
	s.Client.Close()
	for address := range s.idle {
		s.dropIdle(address)
	}
}

// with lends a connection to an exchange, which fails only if the connection is of no more use.
func (s *Side) with(ctx context.Context, address string, exchange func(*conn) error) (err error) {
	c := s.takeIdle(address)
	if c == nil {
		if c, err = s.endpoint.dial(ctx, address); err != nil {
			return err
		}
	}
	keep := context.AfterFunc(ctx, c.close)
	err = exchange(c)
	if !keep() {
		return context.Cause(ctx)
	}
	if err != nil {
		c.close()
		s.dropIdle(address) // They are as old, and likely as dead.
		return err
	}
	s.keepIdle(address, c)
	return nil
}

func (s *Side) takeIdle(address string) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweepIdle()
	conns := s.idle[address]
	if len(conns) == 0 {
		return nil
	}
	s.idle[address] = conns[1:]
	return conns[0]
}

func (s *Side) sweepIdle() {
	for address, conns := range s.idle {
		s.idle[address] = slices.DeleteFunc(conns, func(c *conn) bool {
			stale := c.expiring() || time.Since(c.idleSince) > maxIdleTime
			if stale {
				c.close()
			}
			return stale
		})
		if len(s.idle[address]) == 0 {
			delete(s.idle, address)
		}
	}
}

func (s *Side) keepIdle(address string, c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle[address]) == maxIdleConns {
		c.close()
		return
	}
	c.idleSince = time.Now()
	s.idle[address] = append(s.idle[address], c)
}

func (s *Side) dropIdle(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.idle[address] {
		c.close()
	}
	delete(s.idle, address)
}
