package peer

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"millrace/bench/machine"
)

// A Job is to count one topic's records by key, exactly once, with a commit every 100 ms.
type Job struct {
	Broker, ID, Input, Output string
	// With a window, the counts are in tumbling windows, and only the final ones are written.
	Window, Grace time.Duration
	// StateDir keeps the state on disk. Empty keeps it in memory.
	StateDir string
}

// Changelog is the topic that backs the state.
func (j Job) Changelog() string { return j.ID + "-counts-changelog" }

// args are what both programs take.
func (j Job) args() []string {
	millis := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	return []string{j.Broker, j.ID, j.Input, j.Output, millis(j.Window), millis(j.Grace), j.StateDir}
}

// A Counter is a stream processor that does one job at a time.
type Counter interface {
	// Begin does not wait for anything to be counted. The process's peak of memory counts from it.
	Begin(Job) error
	// End stops the job cleanly, and leaves its group.
	End(context.Context) error

	Process() machine.Process
	Exited() error
	LastWords() string
}

// GoCounter is bench/cmd/counter. Each job gets a new process.
type GoCounter struct {
	Binary string
	Dir    string // For its output. Begin makes it.
	child
}

// Begin starts the process.
func (c *GoCounter) Begin(j Job) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	_, err := c.launch("the counter", exec.Command(c.Binary, j.args()...), c.Dir, nil)
	return err
}

// End ends the process.
func (c *GoCounter) End(ctx context.Context) error {
	defer c.Kill()
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	err := machine.Await(ctx, "the counter to stop", 5*time.Millisecond, patience, func() bool { return c.Exited() != nil })
	if err == nil && c.cmd.ProcessState.Success() {
		return nil
	}
	return errors.Join(err, c.Exited())
}
