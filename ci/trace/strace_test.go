package trace

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"millrace/ci/node"
)

// A call is one system call. Its target is what its first argument refers to, if
// that is a descriptor: a path, "socket:[…]" or "anon_inode:…".
type call struct {
	thread, name, target string
	result               int64
}

func (c call) movesSocketBytes() bool {
	return strings.HasPrefix(c.target, "socket:") && slices.Contains([]string{
		"accept", "accept4", "read", "readv", "recvfrom", "recvmsg", "write", "writev", "sendto", "sendmsg",
	}, c.name)
}

func (c call) syncs() bool { return c.name == "fsync" || c.name == "fdatasync" }

func (c call) waitsForDisk() bool {
	return c.syncs() || strings.HasPrefix(c.target, "/") && slices.Contains([]string{
		"read", "readv", "pread64", "preadv", "preadv2", "write", "writev", "pwrite64", "pwritev", "pwritev2",
		"fallocate", "ftruncate", "sync_file_range",
	}, c.name)
}

type calls []call

func (cs calls) count(match func(call) bool) counts {
	n := counts{}
	for _, c := range cs {
		if match(c) {
			n[c.name]++
		}
	}
	return n
}

func (cs calls) threadsCalling(name string) map[string]bool {
	threads := map[string]bool{}
	for _, c := range cs {
		if c.name == name {
			threads[c.thread] = true
		}
	}
	return threads
}

var callLine = regexp.MustCompile(`(?m)^(\w+)\((?:\d+<([^>]*)>)?.*\) += (-?\d+)`)

// strace returns the calls that the broker's threads make while work runs.
func strace(t *testing.T, n *node.Node, work func()) calls {
	dir := t.TempDir()
	var messages node.Output
	cmd := exec.CommandContext(t.Context(), "strace", "-ff", "-y", "-s", "0", "-o", dir+"/thread", "-p", strconv.Itoa(n.Process().Pid))
	cmd.Stderr = &messages
	check(t, cmd.Start())
	node.Await(t, "strace", func() bool { return strings.Contains(messages.String(), "\n") })
	if !strings.Contains(messages.String(), "attached") {
		t.Fatal(messages.String())
	}
	work()
	check(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // It detaches, and dies of the signal.

	files, err := os.ReadDir(dir)
	check(t, err)
	var all calls
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		check(t, err)
		for _, m := range callLine.FindAllStringSubmatch(string(text), -1) {
			result, err := strconv.ParseInt(m[3], 10, 64)
			check(t, err)
			all = append(all, call{file.Name(), m[1], m[2], result})
		}
	}
	return all
}
