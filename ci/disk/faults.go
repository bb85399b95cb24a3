package disk

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// CutPower stops the filesystem dead: it writes neither its cache nor its log,
// and fails every later call.
func (d *Disk) CutPower() {
	root, _ := d.openRoot()
	node.Check(d.t, shutDown(root))
}

// CutPowerUnder cuts the power of all the disks at once, and then kills their nodes.
func CutPowerUnder(members []*node.Member, disks []*Disk) {
	var roots []*os.File
	for _, d := range disks {
		root, _ := d.openRoot()
		roots = append(roots, root)
	}
	outcomes := make(chan error, len(roots))
	for _, root := range roots {
		go func() { outcomes <- shutDown(root) }()
	}
	for _, d := range disks {
		node.Check(d.t, <-outcomes)
	}
	// Whatever a node acknowledges from a dead disk is held against it too.
	time.Sleep(rand.N(20 * time.Millisecond))
	for _, m := range members {
		m.Kill()
	}
}

// shutDown closes root.
func shutDown(root *os.File) error {
	const shutdown, noLogFlush = 0x8004587d, 2
	return errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush), root.Close())
}

// Fail makes the device refuse all IO, by shrinking it to one block. The filesystem
// finds out as it goes, so what is cached can still be read.
func (d *Disk) Fail() {
	root, path := d.openRoot()
	defer func() { node.Check(d.t, root.Close()) }()
	device, err := os.Open(path)
	node.Check(d.t, err)
	defer func() { node.Check(d.t, device.Close()) }()
	status, err := unix.IoctlLoopGetStatus64(int(device.Fd()))
	node.Check(d.t, err)
	status.Sizelimit = 4096
	node.Check(d.t, unix.IoctlLoopSetStatus64(int(device.Fd()), status))
}

// Slow freezes the filesystem again and again, so that a write waits for up to stall.
func (d *Disk) Slow(stall time.Duration) (stop func()) {
	root, _ := d.openRoot()
	stopping, result := make(chan struct{}), make(chan error, 1)
	go func() { result <- errors.Join(freezeUntil(stopping, root, stall), root.Close()) }()
	stop = sync.OnceFunc(func() {
		close(stopping)
		if err := <-result; err != nil {
			d.t.Errorf("slowing a disk: %v", err)
		}
	})
	d.t.Cleanup(stop)
	return stop
}

// freezeUntil leaves each freeze to a process that thaws even if the test is killed:
// nothing can end a writer that waits for a frozen filesystem.
func freezeUntil(stopping <-chan struct{}, root *os.File, stall time.Duration) error {
	const script = `fsfreeze --freeze /dev/fd/3 && { sleep "$0"; fsfreeze --unfreeze /dev/fd/3; }`
	for {
		cmd := exec.Command("sh", "-c", script, fmt.Sprint(stall.Seconds()))
		cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{root}, &syscall.SysProcAttr{Setsid: true}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		select {
		case <-stopping:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
}
