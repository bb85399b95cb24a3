package doctor

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"millrace/tools/cli/display"
)

const (
	// ampleMemlock is Linux's own default since 5.16. With less, rings are made smaller.
	ampleMemlock = 8 << 20
	// ampleConnections is enough that only a node which knows its need would want more.
	ampleConnections = 1000
	ampleMemory      = 512 << 20
)

func good(check, found string) finding { return finding{Status: ok, Check: check, Found: found} }

func bad(s status, check, found, fix string) finding {
	return finding{Status: s, Check: check, Found: found, Fix: fix}
}

func judgeHost(h host) []finding {
	return []finding{
		judgeKernel(h.release), judgeRing(h.ring, h.io), judgeMemlock(h.memlock), judgeCachestat(h.cachestat),
		judgeFiles(h), judgeMemory(h.memory, h.budget),
	}
}

func judgeKernel(release string) finding {
	const check = "kernel"
	version, found := make([]int, 2), "Linux "+release
	switch _, err := fmt.Sscanf(release, "%d.%d", &version[0], &version[1]); {
	case err != nil:
		return bad(warn, check, fmt.Sprintf("cannot tell the version from %q", release), "make sure that it is Linux 6.5 or later")
	case slices.Compare(version, []int{4, 13}) < 0:
		return bad(fail, check, found+" can let a sync succeed after a failed write, which 4.13 mended", "use Linux 6.5 or later")
	case slices.Compare(version, []int{5, 19}) < 0:
		return bad(warn, check, found+" is too old for the ring, which needs 5.19", "use Linux 6.5 or later")
	case slices.Compare(version, []int{6, 1}) < 0:
		return bad(warn, check, found+" interrupts a loop for each completion", "use Linux 6.5 or later")
	}
	return good(check, found)
}

// judgeRing takes an error that tells a seccomp profile from the sysctl, and ends with the remedy.
func judgeRing(err error, io string) finding {
	const check = "io_uring"
	switch {
	case err == nil && io == "portable":
		return bad(warn, check, "a ring works, but --io portable does not use it", "leave --io at auto")
	case err == nil:
		return good(check, "a ring was set up")
	case io == "uring":
		return bad(fail, check, "no ring, and --io uring demands one", err.Error())
	}
	return bad(warn, check, "no ring, so the node uses the portable backend, which is as durable but slower", err.Error())
}

func judgeMemlock(limit uint64) finding {
	const check = "locked memory"
	switch {
	case limit > 1<<62:
		return good(check, "unlimited")
	case limit < ampleMemlock:
		return bad(warn, check, display.Size(int64(limit))+", which may make the rings smaller", `raise it with "ulimit -l 8192", or LimitMEMLOCK=8M under systemd`)
	}
	return good(check, display.Size(int64(limit)))
}

func judgeCachestat(err error) finding {
	const check, cost = "cachestat", ", so all but a log's newest batches are read as if they were not cached"
	switch {
	case err == nil:
		return good(check, "available")
	case errors.Is(err, unix.ENOSYS):
		return bad(warn, check, "missing"+cost, "use Linux 6.5 or later, and in a sandbox allow cachestat")
	}
	return bad(warn, check, fmt.Sprintf("refused (%v)%s", err, cost), "allow cachestat in the seccomp profile")
}

func judgeFiles(h host) finding {
	const check, fix = "open files", `raise the hard limit with "ulimit -Hn 1048576" as root, or LimitNOFILE=1048576 under systemd`
	found := fmt.Sprintf("%d, enough for %d connections", h.files, h.connections)
	switch {
	case h.refusal != nil:
		return bad(fail, check, fmt.Sprintf("%d, and the node would not start", h.files), h.refusal.Error())
	case h.connections < min(h.wantedConnections, ampleConnections):
		return bad(warn, check, found, fix)
	}
	return good(check, found)
}

func judgeMemory(have, budget int64) finding {
	const check = "memory"
	found := fmt.Sprintf("%s, of which --memory is %s", display.Size(have), display.Size(budget))
	switch {
	case budget >= have:
		return bad(fail, check, found+", so load can get the node killed", "lower --memory to a quarter of it, or raise the cgroup's limit")
	case budget > have/2:
		return bad(warn, check, found+", which leaves little for the page cache", "lower --memory to a quarter of it, or raise the cgroup's limit")
	case have < ampleMemory:
		return bad(warn, check, found, "give the node "+display.Size(ampleMemory)+" or more")
	}
	return good(check, found)
}
