package suite

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// A rig is a broker, or a cluster of them.
type rig struct {
	*Options
	setup
	host    *machine.Disk
	limited bool // Cgroups can be made.

	node                         // The only one, or a cluster's first. Empty until open.
	others     []*node           // The rest of a cluster, or the site that is copied to.
	cluster    peer.Cluster      // The brokers of all nodes, also of a lone one.
	maker      *peer.MirrorMaker // Nil until its first turn.
	firstStart time.Duration
	frozen     bool
	warm       bool
	groups     int // Those that it has had.
	counting
}

func (r *rig) nodes() []*node { return append([]*node{&r.node}, r.others...) }

func (r *rig) clustered() bool { return r.Part.Clustered() }

// open starts new brokers, with more flags if they are Millrace.
func (r *rig) open(ctx context.Context, flags ...string) (err error) {
	for r.clustered() && len(r.others) < clusterSize-1 {
		r.others = append(r.others, new(node))
	}
	if r.twoSites() {
		r.others = []*node{{}}
	}
	for _, n := range r.nodes() {
		if err := r.equip(ctx, n, r.program(flags)); err != nil {
			return err
		}
		r.cluster = append(r.cluster, n.broker)
	}
	if r.clustered() {
		return r.found(ctx)
	}
	if r.twoSites() {
		return r.startSites(ctx)
	}
	if err := r.host.Settle(ctx); err != nil {
		return err
	}
	r.firstStart, err = r.broker.FirstStart(ctx)
	return err
}

func (r *rig) found(ctx context.Context) error {
	r.cluster = peer.NewCluster(r.cluster...)
	for _, n := range r.nodes() {
		if r.site != distant {
			break
		}
		if err := n.broker.Detour(n.delayBy(roundTrip)); err != nil {
			return err
		}
	}
	return r.cluster.FirstStart(ctx)
}

// wake gets the brokers running, whether they are frozen or new, and then with these flags.
func (r *rig) wake(ctx context.Context, flags []string) error {
	// A cluster wakes to expired timers, and may elect and fence before it is itself again.
	const upset = 2 * time.Second
	switch {
	case r.broker == nil:
		return r.open(ctx, flags...)
	case !r.frozen:
		return nil
	}
	r.frozen = false
	if err := r.cluster.Each((*peer.Broker).Thaw); err != nil || !r.clustered() {
		return err
	}
	return r.cluster.AwaitWhole(ctx, upset)
}

func (r *rig) freeze() error {
	r.frozen = true
	return r.cluster.Each((*peer.Broker).Freeze)
}

func (r *rig) processes() (all machine.Processes) {
	for _, b := range r.cluster {
		all = append(all, b.Process())
	}
	return all
}

func (r *rig) program(flags []string) peer.Program {
	var settings []string
	if r.Part == results.GroupPart {
		settings = append(settings, cleanerBackoff)
	}
	if r.kafka() {
		return peer.Kafka{ClassPath: r.ClassPath, Properties: slices.Concat(r.properties, settings)}
	}
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	binary := r.Binary
	if r.base {
		binary = r.Base
	}
	return peer.Millrace{Binary: binary, Memory: r.memoryBudget(), Flags: slices.Concat(r.flags, flags)}
}

// fill brings the cgroups to their limit.
func (r *rig) fill(ctx context.Context) error {
	nodes := r.nodes()
	errs := make([]error, len(nodes))
	var filling sync.WaitGroup
	for i, n := range nodes {
		filling.Go(func() { errs[i] = n.cgroup.Fill(ctx, filepath.Join(n.dir, "ballast")) })
	}
	filling.Wait()
	return errors.Join(errs...)
}

// steady is what comes before every window: a quiet disk and a full cgroup. It fills
// first too, to catch the memory that was just freed before it turns cold.
func (r *rig) steady(ctx context.Context) error {
	if err := r.fill(ctx); err != nil {
		return err
	}
	if r.disk != r.host {
		if err := r.disk.Sync(); err != nil {
			return err
		}
	}
	if err := r.host.Settle(ctx); err != nil {
		return err
	}
	return r.fill(ctx)
}

// close undoes as much of open as was done. A nil rig has nothing to undo.
func (r *rig) close() error {
	if r == nil {
		return nil
	}
	if r.maker != nil {
		r.maker.Kill()
	}
	for _, jvm := range r.jvms {
		jvm.Close()
	}
	var errs []error
	for _, n := range r.nodes() {
		errs = append(errs, n.close())
	}
	return errors.Join(errs...)
}
