package doctor

import (
	"os"

	"golang.org/x/sys/unix"

	"millrace/tools/cli/serve"
)

// A host is the facts that concern no single directory.
type host struct {
	release   string
	io        string // The node's --io.
	ring      error
	cachestat error
	memlock   uint64

	files int
	// The connections that those allow, and that the settings do.
	connections, wantedConnections int
	refusal                        error // Why a node would not start with them.

	memory, budget int64
}

func probeHost(local serve.Local) host {
	h := host{io: local.IO, ring: serve.TryRing(), cachestat: tryCachestat(), files: local.Node.MaxFiles, memory: local.Machine.Memory, budget: local.Node.Memory}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		h.release = unix.ByteSliceToString(name.Release[:])
	}
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // The ring assumes no limit either if this fails.
	h.memlock = limit.Cur
	h.connections, h.wantedConnections, h.refusal = local.Node.Connections()
	return h
}

// tryCachestat asks about a file of our own, since the kernel answers only for those.
func tryCachestat() error {
	fd, err := unix.MemfdCreate("millrace-doctor", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	defer func() { _ = unix.Close(fd) }()
	return unix.Cachestat(uint(fd), &unix.CachestatRange{}, new(unix.Cachestat_t), 0)
}
