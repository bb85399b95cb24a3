package uring

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"millrace/netio"
)

const childVariable = "MILLRACE_URING_TEST_CHILD"

// inChild runs test in a new process, whose limits it may change for good.
func inChild(t *testing.T, test func()) {
	if os.Getenv(childVariable) != "" {
		test()
		return
	}
	if _, err := New(Config{}); err != nil {
		t.Skip(err)
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	switch out, err := child.CombinedOutput(); {
	case err == nil && strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("child: %v\n%s", err, out)
	}
}

// refuse makes one system call fail in this process, as a container's profile does.
func refuse(t *testing.T, call uint32, errno unix.Errno) {
	install(t, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // The call's number.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
}

func install(t *testing.T, filter []unix.SockFilter) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread() // Both calls must come from one thread.
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, failed := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if failed != 0 {
		t.Skipf("seccomp: %v", failed)
	}
}

func wantAdvice(t *testing.T, err error, advice string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), advice) {
		t.Fatalf("got error %v, want one that mentions %q", err, advice)
	}
}

func TestRefusedRingSaysWhatToDo(t *testing.T) {
	for _, c := range []struct {
		name   string
		call   uint32
		errno  unix.Errno
		advice string
	}{
		{"docker", unix.SYS_IO_URING_SETUP, unix.EPERM, "seccomp"},
		{"enter", unix.SYS_IO_URING_ENTER, unix.EPERM, "io_uring_enter"},
		{"absent", unix.SYS_IO_URING_SETUP, unix.ENOSYS, "CONFIG_IO_URING"},
		{"old", unix.SYS_IO_URING_REGISTER, unix.EINVAL, "5.19"},
		{"memlock", unix.SYS_IO_URING_SETUP, unix.ENOMEM, "ulimit -l"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inChild(t, func() {
				if setting := disabledSetting(); c.errno == unix.EPERM && setting == "1" {
					t.Skip("kernel.io_uring_disabled would take the blame")
				}
				refuse(t, c.call, c.errno)
				_, err := New(Config{})
				wantAdvice(t, err, c.advice)
			})
		})
	}
}

func TestDisabledRingNamesTheSetting(t *testing.T) {
	wantAdvice(t, explain(unix.EPERM, "1"), "kernel.io_uring_group")
	wantAdvice(t, explain(unix.EPERM, "2"), "sysctl kernel.io_uring_disabled=0")
}

func TestBadConfigIsRefused(t *testing.T) {
	for _, cfg := range []Config{{Entries: -1}, {RecvBuffers: 3}, {RecvBuffers: 1 << 16}, {RecvBufferSize: -1}} {
		_, err := New(cfg)
		wantAdvice(t, err, "bad io_uring configuration")
	}
}

func TestLoopsShareLittleLockedMemory(t *testing.T) {
	inChild(t, func() {
		limit := uint64(16 * os.Getpagesize())
		must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}))
		// Root is exempt, and the count is per user: only root can become a user
		// whose other processes have not used it up.
		alone := os.Getuid() == 0 && disabledSetting() != "1" && syscall.Setuid(1<<30+os.Getpid()) == nil
		err := startAndStop(3)
		if err != nil && alone {
			t.Fatal(err)
		}
		if err != nil {
			wantAdvice(t, err, "ulimit -l")
		}
	})
}

// startAndStop has some loops running at once.
func startAndStop(loops int) error {
	sys, err := New(Config{})
	if err != nil {
		return err
	}
	defer func() { _ = sys.Close() }()
	for range loops {
		loop, err := sys.NewLoop(netio.LoopConfig{})
		if err != nil {
			return err
		}
		defer loop.Post(&netio.Task{Run: loop.Stop})
	}
	return nil
}
