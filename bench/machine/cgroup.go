package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A controller names the files of one version of the memory controller.
type controller struct {
	version, limit, usage string
	swap                  string // Zero here keeps the cgroup from swapping.
}

var (
	controllerV1 = controller{"v1", "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.swappiness"}
	controllerV2 = controller{"v2", "memory.max", "memory.current", "memory.swap.max"}
)

// A Cgroup limits the memory of the processes started in it, with their page cache.
// A nil one limits nothing.
type Cgroup struct {
	controller
	dir   string
	bytes int64
	blkio *Cgroup // Version 1 throttles in a hierarchy of its own. Nil until it is needed.
}

// NewCgroup makes a cgroup under this process's own, so that its limits hold too.
// Version 2 forbids that where there are processes, so there it goes under the
// nearest ancestor that shares out memory.
func NewCgroup(limit int64) (*Cgroup, error) {
	kind, parent, top := ownCgroup("memory", text("/proc/self/cgroup"), parseMounts(text("/proc/self/mountinfo")))
	if parent == "" {
		return nil, errors.New("no memory controller is mounted")
	}
	for kind == controllerV2 && parent != top && !strings.Contains(text(parent+"/cgroup.subtree_control"), "memory") {
		parent = filepath.Dir(parent)
	}
	dir, err := os.MkdirTemp(parent, "millrace-bench-")
	if err != nil {
		return nil, err
	}
	c := &Cgroup{controller: kind, dir: dir, bytes: limit}
	if err := c.set(c.limit, limit); err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	if err := c.set(c.swap, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

// ownCgroup finds a process's cgroup for a resource and the top of its hierarchy, given
// its /proc/PID/cgroup.
func ownCgroup(resource, membership string, mounts []mount) (kind controller, dir, top string) {
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		for _, m := range mounts {
			below, err := filepath.Rel(m.root, path)
			switch {
			case err != nil || !filepath.IsLocal(below):
			case m.filesystem == "cgroup" && slices.Contains(m.options, resource) && slices.Contains(strings.Split(controllers, ","), resource):
				return controllerV1, filepath.Join(m.point, below), m.point
			case m.filesystem == "cgroup2" && controllers == "":
				kind, dir, top = controllerV2, filepath.Join(m.point, below), m.point
			}
		}
	}
	return kind, dir, top
}

// tightestLimit is the lowest memory limit of a cgroup and its ancestors up to top.
func (c controller) tightestLimit(dir, top string) int64 {
	limit := int64(math.MaxInt64)
	for ; dir != ""; dir = filepath.Dir(dir) {
		if n := number(text(filepath.Join(dir, c.limit))); n > 0 {
			limit = min(limit, n)
		}
		if dir == top {
			break
		}
	}
	return limit
}

func (c *Cgroup) set(name string, value int64) error {
	return c.write(name, strconv.FormatInt(value, 10))
}

func (c *Cgroup) write(name, value string) error {
	f, err := os.OpenFile(filepath.Join(c.dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// Version is "v1" or "v2".
func (c *Cgroup) Version() string { return c.version }

// Start starts cmd in the cgroup, and returns when its program began. A shell holds
// the program back until it has been moved, so all its memory counts and the move's
// time does not. It gets no signal from the terminal, and dies with this process.
func (c *Cgroup) Start(cmd *exec.Cmd) (time.Time, error) {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `read -r _ && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	gate, err := cmd.StdinPipe()
	if err != nil {
		return time.Time{}, err
	}
	if err := cmd.Start(); err != nil {
		return time.Time{}, err
	}
	if c != nil {
		err = c.set("cgroup.procs", int64(cmd.Process.Pid))
	}
	began := time.Now()
	if err == nil {
		_, err = fmt.Fprintln(gate)
	}
	if err != nil {
		return began, errors.Join(err, gate.Close(), cmd.Wait())
	}
	return began, nil
}

// Run runs cmd in the cgroup. Its output is kept for the error.
func (c *Cgroup) Run(cmd *exec.Cmd) error {
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	name := cmd.Args[0]
	_, err := c.Start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, output.String())
	}
	return nil
}

// Fill brings the cgroup to its limit with clean page cache, by reading more of a
// sparse file at path. Its processes then get each new page by reclaiming an old one,
// as on a machine that has been up for a while. On a virtual machine, memory that
// has lain free for some seconds is many times slower to touch.
//
// The file is read without readahead, and so into single pages. Huge ones would not
// be reused once reclaimed, but handed back to the hypervisor, which stalls its disk.
func (c *Cgroup) Fill(ctx context.Context, path string) (err error) {
	const block, excess = 1 << 20, 32
	if c == nil {
		return nil
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	end, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	blocks := max(0, c.bytes-number(text(filepath.Join(c.dir, c.usage))))/block + excess
	if err := errors.Join(f.Truncate(end+blocks*block), unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM)); err != nil {
		return err
	}
	// It inherits the open file, with its position and that advice.
	dd := exec.CommandContext(ctx, "sh", "-c", fmt.Sprintf("exec dd of=/dev/null bs=%d <&3", block))
	dd.ExtraFiles = []*os.File{f}
	return c.Run(dd)
}

// Remove deletes the cgroup, whose processes must have ended.
func (c *Cgroup) Remove() error {
	if c == nil {
		return nil
	}
	var err error
	waited := Await(context.Background(), c.dir+" to empty", 20*time.Millisecond, time.Minute, func() bool {
		err = os.Remove(c.dir)
		return !errors.Is(err, syscall.EBUSY)
	})
	return errors.Join(waited, err, c.blkio.Remove())
}
