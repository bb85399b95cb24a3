package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"testing/cryptotest"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
)

// Patience is how long, in virtual time, a test waits for what should happen.
const Patience = 2 * time.Minute

// Config describes a Cluster. The zero value is one broker with two shards and one
// data directory, under the seed in SIM_SEED or else 1.
type Config struct {
	Seed    uint64
	Brokers int
	// Founders are the first brokers, three unless given. The others join them.
	Founders int
	Shards   int
	Dirs     int
	Memory   int64
	MaxFiles int
	// Settings are broker settings by name. They add to a journal and a reserve
	// small enough to make a start cheap.
	Settings Settings
	// SASL gives each broker a second listener, where clients must log in.
	SASL bool
	// Stopped leaves the first start to the test.
	Stopped bool
}

// Settings are broker or topic settings by name.
type Settings map[string]string

// With returns s and more in one, where the later prevail.
func (s Settings) With(more ...Settings) Settings {
	all := Settings{}
	for _, settings := range append([]Settings{s}, more...) {
		maps.Copy(all, settings)
	}
	return all
}

func (s Settings) number(name string, otherwise int64) int64 {
	if text, ok := s[name]; ok {
		return must(strconv.ParseInt(text, 10, 64))
	}
	return otherwise
}

// A Cluster is some brokers, and a machine for their clients.
type Cluster struct {
	*simio.World
	Brokers []*Broker
	Clients *simio.Machine

	t           *testing.T
	log         bytes.Buffer
	logger      *slog.Logger
	trace       io.Writer // Nil without SIM_TRACE.
	host        *Host     // Of Clients.
	partitions  []*Partition
	groups      []*Group
	producerIDs []int64
	identities  map[string]*identity // By transactional id.
	serial      int                  // Makes generated values unique.
	moments     moment
	oracle

	interrupt func() bool
	catching  bool
}

// New makes a cluster that ends with the test.
func New(t *testing.T, cfg Config) *Cluster {
	t.Helper()
	cfg.Seed = cmp.Or(cfg.Seed, fromEnv(t, "SIM_SEED", 1))
	cryptotest.SetGlobalRandom(t, cfg.Seed)
	netio.PoisonBuffers.Store(true)

	c := &Cluster{t: t, interrupt: never, identities: map[string]*identity{}}
	c.internal = map[string]*Topic{}
	if os.Getenv("SIM_TRACE") != "" {
		c.trace = os.Stdout
	}
	c.World = simio.NewWorld(simio.Config{Seed: cfg.Seed, Trace: c.trace})
	c.openLog()
	t.Cleanup(func() { c.end(cfg.Seed) })

	c.host = c.NewHost("10.0.1.1")
	c.Clients = c.host.machine
	for i := range cmp.Or(cfg.Brokers, 1) {
		c.Brokers = append(c.Brokers, c.newBroker(int32(i+1), cfg))
	}
	if c.replicated() {
		c.introduce(cmp.Or(cfg.Founders, min(3, cfg.Brokers)))
	}
	if !cfg.Stopped {
		c.StartAll()
	}
	return c
}

// Broker is the first broker: the only one, in most tests.
func (c *Cluster) Broker() *Broker { return c.Brokers[0] }

// Now is the clients' wall clock, in Kafka's milliseconds.
func (c *Cluster) Now() int64 { return c.Clients.Now().UnixMilli() }

// RunUntil runs the cluster until cond holds, and fails if that takes too long.
func (c *Cluster) RunUntil(what string, cond func() bool) {
	c.t.Helper()
	if !c.Within(Patience, cond) {
		c.failf("gave up waiting for %s", what)
	}
}

// RunFor lets virtual time pass.
func (c *Cluster) RunFor(d time.Duration) { c.Within(d, never) }

// Within reports whether cond comes to hold within d.
func (c *Cluster) Within(d time.Duration, cond func() bool) bool {
	held := c.World.RunUntil(func() bool {
		c.watch()
		return c.interrupt() || cond()
	}, d)
	if c.interrupt() {
		panic(interruption{})
	}
	return held
}

// An interruption abandons the story that Until is telling.
type interruption struct{}

func never() bool { return false }

// Until tells a story until it ends or cond holds, and reports whether cond did.
// Producers, consumers and requests in flight outlive the story.
func (c *Cluster) Until(cond func() bool, story func()) (interrupted bool) {
	c.interrupt = cond
	defer func() {
		c.interrupt = never
		r := recover()
		if _, interrupted = r.(interruption); r != nil && !interrupted {
			panic(r)
		}
	}()
	story()
	return false
}

// UntilCrash is Until for a crash that a broker's machine was armed with.
func (c *Cluster) UntilCrash(story func()) (crashed bool) {
	down := func(b *Broker) bool { return b.sys != nil && !b.Running() }
	crashed = c.Until(func() bool { return slices.ContainsFunc(c.Brokers, down) }, story)
	for _, b := range c.Brokers {
		if down(b) {
			b.sys = nil
		}
	}
	return crashed
}

// violation carries a failed check to Catch.
type violation string

// Catch returns the first check that story fails, or "", without failing the test.
// It is for showing that the checks can fail.
func (c *Cluster) Catch(story func()) (failure string) {
	c.catching = true
	defer func() {
		c.catching = false
		r := recover()
		v, caught := r.(violation)
		if r != nil && !caught {
			panic(r)
		}
		failure = string(v)
	}()
	story()
	return ""
}

func (c *Cluster) failf(format string, args ...any) {
	c.t.Helper()
	message := fmt.Sprintf(format, args...)
	if c.catching {
		panic(violation(message))
	}
	c.t.Fatalf("at %v: %s", c.Elapsed(), message)
}

// must is for calls that only a bug in the harness can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
