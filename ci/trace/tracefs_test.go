package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

var submission = regexp.MustCompile(`io_uring_submit_req: .* opcode (\w+)`)

// ringOperations counts, by opcode, what the broker submits while work runs.
func ringOperations(t *testing.T, n *node.Node, work func()) counts {
	instance := newTraceInstance(t)
	set := func(file, value string) { check(t, os.WriteFile(filepath.Join(instance, file), []byte(value), 0)) }
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", n.Process().Pid))
	check(t, err)
	var ids []string
	for _, thread := range threads {
		ids = append(ids, thread.Name())
	}
	set("set_event_pid", strings.Join(ids, " "))
	set("buffer_size_kb", "8192")
	set("events/io_uring/io_uring_submit_req/enable", "1")
	work()
	set("tracing_on", "0")

	text, err := os.ReadFile(filepath.Join(instance, "trace"))
	check(t, err)
	ops := counts{}
	for _, m := range submission.FindAllSubmatch(text, -1) {
		ops[string(m[1])]++
	}
	return ops
}

// newTraceInstance makes a trace buffer that no other user of the machine shares.
func newTraceInstance(t *testing.T) string {
	// Not t.TempDir, whose clean-up would descend into a mount that was left.
	dir, err := os.MkdirTemp("", "millrace-tracefs")
	check(t, err)
	t.Cleanup(func() { check(t, os.Remove(dir)) })
	if err := unix.Mount("tracefs", dir, "tracefs", 0, ""); err != nil {
		t.Skipf("cannot mount tracefs: %v", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, 0)) })
	if _, err := os.Stat(filepath.Join(dir, "events/io_uring/io_uring_submit_req")); err != nil {
		t.Skipf("the kernel lacks the tracepoint: %v", err)
	}
	instance := filepath.Join(dir, "instances", filepath.Base(dir))
	check(t, os.Mkdir(instance, 0o700))
	t.Cleanup(func() { check(t, os.Remove(instance)) })
	return instance
}
