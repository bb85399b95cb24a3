package machine

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxCPUs bounds the processor numbers that an affinity mask can hold.
const MaxCPUs = int(unsafe.Sizeof(unix.CPUSet{})) * 8

// Resources is the share of the machine that the process may use.
type Resources struct {
	// CPUs are the processors in the affinity mask, in rising order.
	CPUs []int
	// UsableCPUs is len(CPUs), or the cgroup's quota, rounded up, if that is less.
	UsableCPUs int
	// Memory is the machine's memory, or the cgroup's limit if that is less.
	Memory int64
}

// Measure reads the process's resources.
func Measure() (Resources, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(0, &mask); err != nil {
		return Resources{}, fmt.Errorf("cannot read the CPU affinity: %w", err)
	}
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return Resources{}, fmt.Errorf("cannot read the size of memory: %w", err)
	}
	limits := readLimits(os.DirFS("/"))
	r := Resources{Memory: min(int64(info.Totalram)*int64(info.Unit), limits.memory)}
	for cpu := range MaxCPUs {
		if mask.IsSet(cpu) {
			r.CPUs = append(r.CPUs, cpu)
		}
	}
	r.UsableCPUs = int(min(int64(len(r.CPUs)), limits.cpus))
	return r, nil
}

// RaiseFileLimit lifts the descriptor limit to the hard limit, where the kernel
// allows that, and returns the limit then in force.
func RaiseFileLimit() (int, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("cannot read the limit on open files: %w", err)
	}
	if unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}) == nil {
		limit.Cur = limit.Max
	}
	return int(min(limit.Cur, math.MaxInt32)), nil
}
