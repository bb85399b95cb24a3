package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// LimitWrites holds the processes that are in the cgroup now to so many writes and
// flushes a second on one disk. Zero lifts the limit. No other process is slowed.
func (c *Cgroup) LimitWrites(d *Disk, perSecond int) error {
	switch {
	case c == nil:
		return errors.New("slowing a disk needs a cgroup")
	case c.controller == controllerV2 && perSecond == 0:
		return c.write("io.max", d.number+" wiops=max")
	case c.controller == controllerV2:
		return c.write("io.max", fmt.Sprintf("%s wiops=%d", d.number, perSecond))
	}
	if err := c.joinBlkio(); err != nil {
		return err
	}
	return c.blkio.write("blkio.throttle.write_iops_device", fmt.Sprint(d.number, " ", perSecond))
}

func (c *Cgroup) joinBlkio() error {
	if c.blkio == nil {
		kind, parent, _ := ownCgroup("blkio", text("/proc/self/cgroup"), parseMounts(text("/proc/self/mountinfo")))
		if kind != controllerV1 {
			return errors.New("no blkio controller is mounted")
		}
		dir, err := os.MkdirTemp(parent, "millrace-bench-")
		if err != nil {
			return err
		}
		c.blkio = &Cgroup{dir: dir}
	}
	for pid := range strings.FieldsSeq(text(filepath.Join(c.dir, "cgroup.procs"))) {
		if err := c.blkio.write("cgroup.procs", pid); err != nil {
			return err
		}
	}
	return nil
}
