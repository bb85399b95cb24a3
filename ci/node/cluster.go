package node

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Cluster is brokers that were founded together.
type Cluster struct {
	Members []*Member
	// Login is for Seeds and Client.
	Login Login
	// Prefix is for package traffic, which begins every name with it, as a tenant must.
	Prefix string

	t     *testing.T
	seeds []string
	admin *kgo.Client
}

// A Member is one node through all of its starts. It keeps its addresses.
type Member struct {
	*Node // Its latest process.

	ID int32
	// Peer is the peer listener.
	Peer string
	// Config is for the next start. Its Args may override the member's secret and rack.
	Config Config
	// Entry holds the flags by which it finds the others.
	Entry []string

	t      *testing.T
	secret string
	log    Output
}

// StartCluster runs three nodes on loopback and waits until they have settled.
func StartCluster(t *testing.T, args ...string) *Cluster {
	t.Helper()
	return startThree(t, Config{Args: args})
}

// StartCluster runs three secured nodes likewise.
func (r *Realm) StartCluster(args ...string) *Cluster {
	r.t.Helper()
	return startThree(r.t, Config{Args: args, Realm: r})
}

func startThree(t *testing.T, cfg Config) *Cluster {
	t.Helper()
	var configs []Config
	for range 3 {
		cfg.DataDir = t.TempDir()
		configs = append(configs, cfg)
	}
	c := NewCluster(t, configs...)
	c.Start()
	return c
}

// NewCluster prepares a founder for each configuration, with ids from 1, and starts none.
func NewCluster(t *testing.T, configs ...Config) *Cluster {
	c := &Cluster{t: t, Login: configs[0].login()}
	for i, cfg := range configs {
		m := NewMember(t, int32(i+1), cfg)
		c.Members, c.seeds = append(c.Members, m), append(c.seeds, m.Config.listen)
	}
	for _, m := range c.Members {
		m.Entry = Voters(c.Members...)
	}
	c.admin = c.Client(kgo.RequestRetries(0))
	t.Cleanup(c.admin.Close)
	return c
}

// NewMember prepares a node with the secret that all members share, and no Entry.
func NewMember(t *testing.T, id int32, cfg Config) *Member {
	m := &Member{t: t, ID: id, secret: SecretFile(t, "the secret of a test's cluster")}
	var addrs []string
	if cfg.settle(t); cfg.site != nil {
		addrs = []string{cfg.listen, cfg.site.peer, cfg.site.http}
	} else {
		addrs = cfg.addrs(t, 3)
	}
	cfg.listen, m.Peer, cfg.http, cfg.log = addrs[0], addrs[1], addrs[2], &m.log
	m.Config = cfg
	t.Cleanup(m.showLog)
	return m
}

// addrs counts on a Host having all of its ports free.
func (cfg Config) addrs(t *testing.T, count int) (addrs []string) {
	if cfg.Host == "" {
		return FreeAddrs(t, count)
	}
	for i := range count {
		addrs = append(addrs, fmt.Sprint(cfg.Host, ":", 9092+i))
	}
	return addrs
}

// FreeAddrs takes its host from all of 127/8. Connections come from 127.0.0.1, so none
// can take a port while its node is down.
func FreeAddrs(t *testing.T, count int) (addrs []string) {
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	for range count {
		l, err := net.Listen("tcp", host+":0")
		Check(t, err)
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

// SecretFile writes a file that only its owner can read, as --cluster-secret-file wants.
func SecretFile(t *testing.T, secret string) string {
	path := filepath.Join(t.TempDir(), "secret")
	Check(t, os.WriteFile(path, []byte(secret), 0o600))
	return path
}

// Voters is the flag that names these founders.
func Voters(members ...*Member) []string {
	var voters []string
	for _, m := range members {
		voters = append(voters, fmt.Sprintf("%d@%s", m.ID, m.Peer))
	}
	return []string{"--voters", strings.Join(voters, ",")}
}

// Start launches every member that is not running, and waits until the cluster has settled.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, m := range c.Members {
		if m.Node == nil || m.Exited() {
			m.Launch()
		}
	}
	c.AwaitSettled()
}

// Stop stops each member in turn. The last ones have no quorum.
func (c *Cluster) Stop() {
	c.t.Helper()
	for _, m := range c.Members {
		m.Stop()
	}
}

// Member finds a node by its id.
func (c *Cluster) Member(id int32) *Member {
	c.t.Helper()
	i := slices.IndexFunc(c.Members, func(m *Member) bool { return m.ID == id })
	if i < 0 {
		c.t.Fatalf("the cluster has no node %d", id)
	}
	return c.Members[i]
}

// Seeds lists the founders' Kafka listeners, with commas.
func (c *Cluster) Seeds() string { return strings.Join(c.seeds, ",") }

// SeedOption points franz-go at the cluster.
func (c *Cluster) SeedOption() kgo.Opt { return kgo.SeedBrokers(c.seeds...) }

// Options point franz-go at the cluster, and log it in.
func (c *Cluster) Options() []kgo.Opt { return append(c.Login.options(), c.reach()...) }

func (c *Cluster) reach() []kgo.Opt {
	// A node may be killed during a connection's first request, which franz-go would take for a missing login.
	return []kgo.Opt{c.SeedOption(), kgo.AlwaysRetryEOF()}
}

// Client connects franz-go to the cluster. The caller closes it.
func (c *Cluster) Client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(c.Login.options(), opts, c.reach())...)
	if err != nil {
		panic(err) // Only options can be wrong, and any goroutine may call this.
	}
	return client
}

// Rack is the member's broker.rack, which no other has.
func (m *Member) Rack() string { return fmt.Sprint("rack-", m.ID) }

// Launch starts the member and does not wait for it.
func (m *Member) Launch() {
	m.t.Helper()
	cfg, peer := m.Config, m.Peer
	if cfg.Realm != nil {
		peer = "ssl://" + peer
	}
	cfg.Args = slices.Concat([]string{
		"--node-id", fmt.Sprint(m.ID), "--peer-listen", peer, "--cluster-secret-file", m.secret, "--set", "broker.rack=" + m.Rack(),
	}, m.Entry, cfg.Args)
	fmt.Fprintln(&m.log, "==== serve", cfg.Args)
	m.Node = Launch(m.t, cfg)
}

// Log is all that the member's processes have printed.
func (m *Member) Log() string { return m.log.String() }

// AwaitReady fails the test unless the member comes to serve clients.
func (m *Member) AwaitReady() {
	m.t.Helper()
	if !m.awaitStart() {
		m.t.Fatalf("node %d exited: %v", m.ID, m.cmd.ProcessState)
	}
}

var crash = regexp.MustCompile(`(?m)^(panic|fatal error): (.*\n){1,30}`)

// showLog fails the test if any of the member's processes crashed.
func (m *Member) showLog() {
	log := m.Log()
	if trace := crash.FindString(log); trace != "" {
		m.t.Errorf("node %d crashed:\n%s", m.ID, trace)
	}
	KeepIfFailed(m.t, fmt.Sprint("node", m.ID), log)
}
