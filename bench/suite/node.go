package suite

import (
	"context"
	"errors"
	"os"
	"time"

	"millrace/bench/delay"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// A node is a broker with its directory, filesystem and cgroup.
type node struct {
	dir     string
	disk    *machine.Disk // Under the broker: the host's, or a loop image.
	mounted bool
	cgroup  *machine.Cgroup
	proxy   *delay.Proxy // In front of the listener for those who are far away.
	broker  *peer.Broker
}

// equip gives an empty node all but its process.
func (r *rig) equip(ctx context.Context, n *node, program peer.Program) (err error) {
	if n.dir, err = os.MkdirTemp(r.host.Dir, "rig-"); err != nil {
		return err
	}
	n.disk = r.host
	home := n.dir
	if r.filesystem != "" {
		if n.disk, err = machine.MountImage(ctx, n.dir, r.filesystem, r.imageSize()); err != nil {
			return err
		}
		home, n.mounted = n.disk.Dir, true
	}
	if r.limited {
		if n.cgroup, err = machine.NewCgroup(r.MemoryLimit); err != nil {
			return err
		}
	}
	if n.broker, err = peer.New(program, home, n.cgroup); err != nil || r.Part != results.TenantPart {
		return err
	}
	return n.broker.Secure()
}

// imageSize lets the images of two clusters share the working space.
func (r *rig) imageSize() int64 {
	if r.clustered() {
		return max(r.workingSpace()/(2*clusterSize), 2<<30)
	}
	return r.workingSpace()
}

// delayBy returns a function that puts the node's proxy before an address.
func (n *node) delayBy(roundTrip time.Duration) func(target string) (string, error) {
	return func(target string) (_ string, err error) {
		if n.proxy, err = delay.Start(target, roundTrip); err != nil {
			return "", err
		}
		return n.proxy.Addr(), nil
	}
}

// close undoes as much of equip as was done.
func (n *node) close() error {
	if n.dir == "" {
		return nil
	}
	if n.broker != nil {
		n.broker.Kill()
	}
	n.proxy.Close()
	var unmounted error
	if n.mounted {
		unmounted = machine.Unmount(n.disk.Dir)
	}
	return errors.Join(unmounted, os.RemoveAll(n.dir), n.cgroup.Remove())
}
