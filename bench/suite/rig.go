package suite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// A rig is a broker with its directory, filesystem and cgroup.
type rig struct {
	*Options
	setup
	host    *machine.Disk
	limited bool // Cgroups can be made.

	dir        string
	disk       *machine.Disk // Under the broker: host, or a loop image.
	cgroup     *machine.Cgroup
	broker     *peer.Broker // Nil until open.
	firstStart time.Duration
	frozen     bool
	warm       bool
	groups     int // Those that it has had.
}

// open starts a new broker, with more flags if it is Millrace.
func (r *rig) open(ctx context.Context, flags ...string) (err error) {
	if r.dir, err = os.MkdirTemp(r.host.Dir, "rig-"); err != nil {
		return err
	}
	r.disk = r.host
	home := r.dir
	if r.filesystem != "" {
		if r.disk, err = machine.MountImage(ctx, r.dir, r.filesystem, r.workingSpace()); err != nil {
			return err
		}
		home = r.disk.Dir
	}
	if r.limited {
		if r.cgroup, err = machine.NewCgroup(r.MemoryLimit); err != nil {
			return err
		}
	}
	if r.broker, err = peer.New(r.program(flags), home, r.cgroup); err != nil {
		return err
	}
	if err := r.host.Settle(ctx); err != nil {
		return err
	}
	r.firstStart, err = r.broker.FirstStart(ctx)
	return err
}

// wake gets the broker running, whether it is new or frozen.
func (r *rig) wake(ctx context.Context) error {
	switch {
	case r.broker == nil:
		return r.open(ctx)
	case r.frozen:
		r.frozen = false
		return r.broker.Thaw()
	}
	return nil
}

func (r *rig) freeze() error {
	r.frozen = true
	return r.broker.Freeze()
}

func (r *rig) program(flags []string) peer.Program {
	var settings []string
	if r.Part == results.GroupPart {
		settings = append(settings, cleanerBackoff)
	}
	if r.kafka() {
		return peer.Kafka{ClassPath: r.ClassPath, Properties: settings}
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

// fill brings the cgroup to its limit.
func (r *rig) fill(ctx context.Context) error {
	return r.cgroup.Fill(ctx, filepath.Join(r.dir, "ballast"))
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
	if r == nil || r.dir == "" {
		return nil
	}
	if r.broker != nil {
		r.broker.Kill()
	}
	var unmounted error
	if r.disk != nil && r.disk != r.host {
		unmounted = machine.Unmount(r.disk.Dir)
	}
	return errors.Join(unmounted, os.RemoveAll(r.dir), r.cgroup.Remove())
}
