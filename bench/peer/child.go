package peer

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"millrace/bench/machine"
)

// A child is a process that the suite started. The zero value has none yet.
type child struct {
	name, outputPath string
	cmd              *exec.Cmd
	exited           chan struct{}
}

// launch starts cmd with its output in dir, and returns when its program began.
func (c *child) launch(name string, cmd *exec.Cmd, dir string, cgroup *machine.Cgroup) (time.Time, error) {
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return time.Time{}, err
	}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MILLRACE_") })
	began, err := cgroup.Start(cmd)
	if err == nil {
		exited := make(chan struct{})
		*c = child{name, output.Name(), cmd, exited}
		go func() {
			_ = cmd.Wait() // ProcessState keeps the outcome.
			close(exited)
		}()
	}
	return began, errors.Join(err, output.Close())
}

// Process is the one that runs.
func (c *child) Process() machine.Process { return machine.Process(c.cmd.Process.Pid) }

// Exited is nil while the process runs. Then it says how it ended, with its last words.
func (c *child) Exited() error {
	select {
	case <-c.exited:
		return fmt.Errorf("%s ended (%v): %s", c.name, c.cmd.ProcessState, c.LastWords())
	default:
		return nil
	}
}

// LastWords is the end of its output so far.
func (c *child) LastWords() string {
	const lastBytes = 1000
	output, _ := os.ReadFile(c.outputPath)
	return string(output[max(0, len(output)-lastBytes):])
}

// Freeze takes the process off the processors, with its memory intact, until Thaw.
func (c *child) Freeze() error { return c.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (c *child) Thaw() error { return c.cmd.Process.Signal(syscall.SIGCONT) }

// Kill ends the process, if there is one, and waits for it.
func (c *child) Kill() {
	if c.cmd != nil {
		_ = c.cmd.Process.Kill() // It may have ended already.
		<-c.exited
	}
}
