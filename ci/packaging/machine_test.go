package packaging

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// A machine is a systemd with a root, a network and a cgroup of its own. It ends with the test.
type machine struct {
	t   *testing.T
	pid string
}

// boot starts a machine that has the releases in /packages.
func boot(t *testing.T) *machine {
	if os.Getuid() != 0 {
		t.Skip("making namespaces needs root")
	}
	packages := releases(t)
	var output node.Output
	first := exec.Command("unshare", "--cgroup", "testdata/boot.sh", t.TempDir(), packages)
	first.Stdout, first.Stderr = &output, &output
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		UseCgroupFD: true, CgroupFD: newCgroup(t), Setsid: true, Pdeathsig: syscall.SIGKILL,
	}
	node.Check(t, first.Start())
	m := &machine{t, strconv.Itoa(first.Process.Pid)}
	t.Cleanup(func() {
		_ = first.Process.Kill() // That ends every process of its namespace.
		_ = first.Wait()
	})
	node.Await(t, "systemd to start", func() bool {
		program, err := os.Readlink("/proc/" + m.pid + "/exe")
		if err != nil {
			t.Fatalf("the machine did not boot:\n%s", &output)
		}
		// Until then, the namespace may still show the host's root.
		return filepath.Base(program) == "systemd" && m.succeeds("systemctl is-active systemd-journald")
	})
	t.Cleanup(m.showJournalIfFailed)
	return m
}

// newCgroup opens a new, empty cgroup, and removes it and those below it after the test.
func newCgroup(t *testing.T) (fd int) {
	mount, _, _ := strings.Cut(node.Run(t, "findmnt", "--noheadings", "--types", "cgroup2", "--output", "TARGET"), "\n")
	top, err := os.MkdirTemp(mount, "millrace-test-")
	node.Check(t, err)
	dir, err := os.Open(top)
	node.Check(t, err)
	t.Cleanup(func() {
		var groups []string
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return err
		})
		for _, group := range slices.Backward(groups) {
			err = errors.Join(err, os.Remove(group))
		}
		node.Check(t, errors.Join(err, dir.Close()))
	})
	return int(dir.Fd())
}

// shell is a root shell on the machine, with none of the test's environment.
func (m *machine) shell(script string) []string {
	return []string{"--target", m.pid, "--all", "env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "bash", "-euo", "pipefail", "-c", script}
}

// run returns a script's output, trimmed. A failure fails the test.
func (m *machine) run(script string) string {
	m.t.Helper()
	return strings.TrimSpace(node.Run(m.t, "nsenter", m.shell(script)...))
}

func (m *machine) succeeds(script string) bool {
	return exec.CommandContext(node.Context(m.t), "nsenter", m.shell(script)...).Run() == nil
}

func (m *machine) want(script, output string) {
	m.t.Helper()
	if got := m.run(script); got != output {
		m.t.Fatalf("%s\nprinted %q, want %q", script, got, output)
	}
}

func (m *machine) write(path, text string) {
	m.t.Helper()
	m.run("install -D -m 644 /dev/null " + path)
	node.Check(m.t, os.WriteFile("/proc/"+m.pid+"/root"+path, []byte(text), 0o644))
}

func (m *machine) showJournalIfFailed() {
	if m.t.Failed() {
		journal, _ := exec.Command("nsenter", m.shell("timeout 10 journalctl --lines 60")...).CombinedOutput()
		m.t.Logf("the machine's journal ends:\n%s", journal)
	}
}

// produceRecords writes enough that reading it back takes sendfile, and so cachestat.
func (m *machine) produceRecords() {
	m.t.Helper()
	m.run(`head -c 6M /dev/urandom | base64 -w 1000 >/root/records
		millrace topic create orders --partitions 1
		millrace produce orders </root/records`)
}

func (m *machine) wantRecords() {
	m.t.Helper()
	m.run("millrace consume orders --from start --until end | cmp - /root/records")
}

func (m *machine) wantConsole() {
	m.t.Helper()
	m.run(`curl --fail --silent --show-error 127.0.0.1:9640/api/topics | grep orders
		curl --fail --silent --show-error 127.0.0.1:9640/metrics | grep '^millrace_ready 1'`)
}

// wantConfinedOnTheRing checks a process from outside, by what the kernel says of it.
func (m *machine) wantConfinedOnTheRing(pid, uid string) {
	m.t.Helper()
	m.want("awk '/^(Uid|CapEff|Seccomp):/ { print $1, $2 }' /proc/"+pid+"/status", "Uid: "+uid+"\nCapEff: 0000000000000000\nSeccomp: 2")
	m.run("ls -l /proc/" + pid + "/fd | grep -F '[io_uring]'")
}
