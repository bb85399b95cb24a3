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
	arguments            string // Those after the target.
	// result is text because rt_sigreturn's is whatever a register held.
	result string
}

func (c call) movesSocketBytes() bool {
	return strings.HasPrefix(c.target, "socket:") && slices.Contains([]string{
		"accept", "accept4", "read", "readv", "recvfrom", "recvmsg", "write", "writev", "sendto", "sendmsg",
	}, c.name)
}

func (c call) syncs() bool { return c.name == "fsync" || c.name == "fdatasync" }

func (c call) waitsForDisk() bool {
	if strings.Contains(c.arguments, "RWF_NOWAIT") { // It fails instead.
		return false
	}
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

var callLine = regexp.MustCompile(`(?m)^(\w+)\((?:\d+<([^>]*)>)?(.*)\) += (-?\d+)`)

func parseCalls(thread, text string) (found calls) {
	for _, m := range callLine.FindAllStringSubmatch(text, -1) {
		found = append(found, call{thread, m[1], m[2], m[3], m[4]})
	}
	return found
}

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
		all = append(all, parseCalls(file.Name(), string(text))...)
	}
	return all
}

func TestOnlyCallsThatCanBlockCountAsWaitingForDisk(t *testing.T) {
	for line, waits := range map[string]bool{
		`preadv2(9</d/0.log>, [...], 1, 4095, 0) = 1`:          true,
		`preadv2(9</d/0.log>, [...], 1, 4095, RWF_NOWAIT) = 1`: false,
		`fdatasync(9</d/0.log>)                  = 0`:          true,
		`rt_sigreturn({mask=[]}) = 14034267606081883191`:       false,
	} {
		if got := parseCalls("loop", line); len(got) != 1 || got[0].waitsForDisk() != waits {
			t.Errorf("%s was read as %+v", line, got)
		}
	}
}
