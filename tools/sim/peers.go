package sim

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"millrace/broker"
	"millrace/coordinator/controller"
	"millrace/netio"
)

func (c *Cluster) replicated() bool { return len(c.Brokers) > 1 }

// introduce has the first brokers found a cluster, and the others join it.
func (c *Cluster) introduce(founders int) {
	var voters []controller.Voter
	for _, b := range c.Brokers[:founders] {
		voters = append(voters, controller.Voter{ID: b.ID, Addr: b.PeerAddr()})
	}
	for i, b := range c.Brokers {
		b.Peers = broker.Peers{Listen: netip.MustParseAddrPort(b.PeerAddr()), Secret: []byte("the simulated cluster's secret")}
		if i < founders {
			b.Peers.Voters = voters
		} else {
			b.Peers.Join = voters[i%founders].Addr
		}
	}
}

// PeerAddr is where the other nodes reach the broker.
func (b *Broker) PeerAddr() string { return fmt.Sprintf("%v:%d", b.Addr(), peerPort) }

// StartAll starts these brokers together, or else all that are down, and waits for them.
func (c *Cluster) StartAll(brokers ...*Broker) {
	c.t.Helper()
	if len(brokers) == 0 {
		brokers = slices.DeleteFunc(slices.Clone(c.Brokers), (*Broker).Running)
	}
	var err error
	for _, b := range brokers {
		err = cmp.Or(err, b.Launch())
	}
	for i := 0; err == nil && i < len(brokers); i++ {
		err = brokers[i].AwaitStart()
	}
	if err != nil {
		c.failf("a broker refused to start: %v", err)
	}
}

// Node is the broker that was made with that id.
func (c *Cluster) Node(id int32) *Broker { return c.Brokers[id-1] }

func (c *Cluster) nodes(ids []int32) (brokers []*Broker) {
	for _, id := range ids {
		brokers = append(brokers, c.Node(id))
	}
	return brokers
}

func idsOf(brokers []*Broker) (ids []int32) {
	for _, b := range brokers {
		ids = append(ids, b.ID)
	}
	return ids
}

// Others lists the brokers that are not among these.
func (c *Cluster) Others(brokers ...*Broker) []*Broker {
	return slices.DeleteFunc(slices.Clone(c.Brokers), func(b *Broker) bool { return slices.Contains(brokers, b) })
}

// Contact is the broker that an administrator turns to: the first that is in working order.
func (c *Cluster) Contact() *Broker {
	usable := func(b *Broker) bool { return b.Started() && !b.apart && b.Ready() == nil }
	return c.Brokers[max(0, slices.IndexFunc(c.Brokers, usable))]
}

// Separate cuts both ways between two brokers.
func (c *Cluster) Separate(a, b *Broker) {
	c.Cut(a.Machine, b.Machine)
	c.Cut(b.Machine, a.Machine)
}

// CutFromPeers leaves a broker with only its clients.
func (c *Cluster) CutFromPeers(b *Broker) {
	b.apart = true
	for _, other := range c.Others(b) {
		c.Separate(b, other)
	}
}

// Heal ends every cut, delay and pause.
func (c *Cluster) Heal() {
	c.World.Heal()
	for _, b := range c.Brokers {
		b.Resume()
	}
}

// Pause is SIGSTOP.
func (b *Broker) Pause() {
	b.apart = true
	b.Machine.Pause()
}

// Resume is SIGCONT.
func (b *Broker) Resume() {
	b.apart = false
	b.Machine.Resume()
}

// Wipe cuts the power and puts in empty disks.
func (b *Broker) Wipe() {
	b.Machine.Wipe()
	b.sys, b.rotten = nil, false
}

// JumpClock moves the broker's wall clock.
func (b *Broker) JumpClock(d time.Duration) {
	b.Machine.JumpClock(d)
	if b.cluster.replicated() {
		b.cluster.clockDoubt += d.Abs()
	}
}

// Recover runs the recovery command on a broker that is down.
func (b *Broker) Recover(apply bool) (recovery controller.Recovery, err error) {
	b.cluster.t.Helper()
	b.runCommand(func() { recovery, err = broker.Recover(b.sys, b.config(), apply) })
	return recovery, err
}

// runCommand runs blocking code as a process of its own.
func (b *Broker) runCommand(command func()) {
	b.sys = b.Boot()
	loop, done := must(b.sys.NewLoop(netio.LoopConfig{Name: "command"})), false
	job := &netio.Job{Work: command, Done: func() { done = true }}
	loop.Post(&netio.Task{Run: func() { loop.Go(job) }})
	b.cluster.RunUntil("the command to end", func() bool { return done || !b.Running() })
	b.Kill()
}
