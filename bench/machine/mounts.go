package machine

import (
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// A mount is a line of /proc/self/mountinfo.
type mount struct {
	device      string // As major:minor.
	root, point string // The directory of the filesystem that shows, and where.
	filesystem  string
	options     []string
}

func parseMounts(mountinfo string) []mount {
	var mounts []mount
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		if where, what := strings.Fields(before), strings.Fields(after); len(where) >= 5 && len(what) >= 3 {
			mounts = append(mounts, mount{where[2], where[3], where[4], what[0], strings.Split(what[2], ",")})
		}
	}
	return mounts
}

const isolatedVariable = "BENCH_PRIVATE_MOUNTS"

// IsolateMounts gives the process a mount namespace of its own, so that its mounts
// end with it however it ends. A namespace belongs to a thread, so it does that by
// starting the program again: call it before anything else has happened.
func IsolateMounts() error {
	if os.Getenv(isolatedVariable) != "" {
		return os.Unsetenv(isolatedVariable)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	failed := make(chan error)
	go func() {
		runtime.LockOSThread() // If this fails half way, the thread ends with the goroutine.
		failed <- execIsolated(self)
	}()
	return <-failed
}

func execIsolated(program string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	return os.NewSyscallError("exec", unix.Exec(program, os.Args, append(os.Environ(), isolatedVariable+"=1")))
}
