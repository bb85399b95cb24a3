package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/ci/disk"
	"millrace/ci/node"
)

// A fault is something that befalls a cluster until it is healed.
type fault struct {
	name   string
	inject func(w *World, victim *node.Member, variant int) (heal func())
	// destroys is set if a node loses synced data. Such a fault waits until the one
	// before is repaired, so that no record loses all of its copies.
	destroys bool
	// fatal is set if the victim's process ends.
	fatal bool
	// leads is set if it cannot start while another fault holds.
	leads bool
	// alone is set if it takes every node.
	alone bool
}

var blackout = &fault{name: "power cut of all nodes", inject: (*World).cutAllPower, fatal: true, alone: true, leads: true}

var faults = []*fault{
	{name: "kill -9", inject: (*World).kill, fatal: true},
	{name: "SIGTERM", inject: (*World).terminate, fatal: true},
	{name: "SIGSTOP", inject: (*World).pause},
	{name: "power cut", inject: (*World).cutPower, fatal: true},
	blackout,
	{name: "wiped disk", inject: (*World).wipe, fatal: true, destroys: true, leads: true},
	{name: "slow disk", inject: (*World).slowDisk},
	{name: "failing disk", inject: (*World).failDisk, fatal: true},
	{name: "partition from both peers", inject: (*World).isolate},
	{name: "partition from one peer", inject: (*World).cutLink},
	{name: "one-way partition", inject: (*World).cutOneWay},
	{name: "answers to clients dropped", inject: (*World).mute},
	{name: "reassignment", inject: (*World).reassign, leads: true},
}

func (w *World) disk(m *node.Member) *disk.Disk { return w.disks[m.ID-1] }

func (w *World) peers(m *node.Member) []*node.Member {
	return slices.DeleteFunc(slices.Clone(w.Cluster.Members), func(other *node.Member) bool { return other == m })
}

func (w *World) restart(m *node.Member, variant int) {
	m.Config.Args = w.brokerArgs(variant)
	m.Launch()
}

func (w *World) kill(m *node.Member, variant int) func() {
	m.Kill()
	return func() { w.restart(m, variant) }
}

func (w *World) terminate(m *node.Member, variant int) func() {
	m.Stop()
	return func() { w.restart(m, variant) }
}

func (w *World) pause(m *node.Member, _ int) func() {
	node.Check(w.t, m.Process().Signal(syscall.SIGSTOP))
	return func() { node.Check(w.t, m.Process().Signal(syscall.SIGCONT)) }
}

func (w *World) cutPower(m *node.Member, variant int) func() {
	disk.CutPowerUnder([]*node.Member{m}, []*disk.Disk{w.disk(m)})
	w.disk(m).Remount()
	return func() { w.restart(m, variant) }
}

func (w *World) cutAllPower(_ *node.Member, variant int) func() {
	disk.CutPowerUnder(w.Cluster.Members, w.disks)
	return func() {
		for i, m := range w.Cluster.Members {
			w.disk(m).Remount()
			w.restart(m, variant+i)
		}
	}
}

func (w *World) wipe(m *node.Member, variant int) func() {
	m.Kill()
	w.disk(m).Wipe()
	return func() { w.restart(m, variant) }
}

func (w *World) slowDisk(m *node.Member, variant int) func() {
	stalls := []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 3 * time.Second}
	return w.disk(m).Slow(stalls[variant%len(stalls)])
}

// failDisk leaves the node running, if it will.
func (w *World) failDisk(m *node.Member, variant int) func() {
	w.disk(m).Fail()
	return func() {
		m.Kill()
		w.disk(m).Remount()
		w.restart(m, variant)
	}
}

// isolate leaves the node its clients.
func (w *World) isolate(m *node.Member, _ int) func() {
	peers := w.peers(m)
	return all(w.cutLinkTo(m, peers[0]), w.cutLinkTo(m, peers[1]))
}

func (w *World) cutLink(m *node.Member, variant int) func() {
	return w.cutLinkTo(m, w.peers(m)[variant%2])
}

func (w *World) cutLinkTo(a, b *node.Member) func() {
	return all(w.network.cut(a.ID, b.ID), w.network.cut(b.ID, a.ID))
}

func (w *World) cutOneWay(m *node.Member, variant int) func() {
	peers := w.peers(m)
	if variant%2 == 0 {
		return all(w.network.cut(m.ID, peers[0].ID), w.network.cut(m.ID, peers[1].ID))
	}
	return all(w.network.cut(peers[0].ID, m.ID), w.network.cut(peers[1].ID, m.ID))
}

func (w *World) mute(m *node.Member, _ int) func() { return w.network.mute(m.ID) }

// reassign gives each partition of a topic two or three replicas. It only starts the
// moves, so the next fault may find them unfinished.
func (w *World) reassign(_ *node.Member, variant int) func() {
	dice := rand.New(rand.NewPCG(uint64(variant), 0))
	var plan kadm.AlterPartitionAssignmentsReq
	for partition := range int32(moved.Partitions) {
		var replicas []int32
		for _, i := range dice.Perm(3)[:2+dice.IntN(2)] {
			replicas = append(replicas, w.Cluster.Members[i].ID)
		}
		plan.Assign(w.prefix+moved.Name, partition, replicas)
	}
	admin := kadm.NewClient(w.Cluster.Client())
	defer admin.Close()
	w.Cluster.Eventually("a reassignment to start", func(ctx context.Context) error {
		answers, err := admin.AlterPartitionAssignments(ctx, plan)
		return errors.Join(err, answers.Error())
	})
	return func() {}
}

func all(heals ...func()) func() {
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}
