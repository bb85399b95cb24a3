package machine

import (
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"millrace/bench/results"
)

// Describe names the machine, and the disk that is measured.
func Describe(d *Disk) results.Machine {
	var name unix.Utsname
	_ = unix.Uname(&name) // It fails only on bad arguments.
	return results.Machine{
		CPU: field("/proc/cpuinfo", "model name"), Cores: runtime.NumCPU(),
		Memory: kibibytes("/proc/meminfo", "MemTotal"), Kernel: unix.ByteSliceToString(name.Release[:]),
		Filesystem: d.Filesystem(), Device: d.Device(),
	}
}

// AvailableMemory is the bytes that new processes can have without swapping.
func AvailableMemory() int64 {
	kind, dir, top := ownCgroup("memory", text("/proc/self/cgroup"), parseMounts(text("/proc/self/mountinfo")))
	return min(kibibytes("/proc/meminfo", "MemAvailable"), kind.tightestLimit(dir, top))
}

// text is the content of a kernel file, or nothing if it cannot be read.
func text(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// field is the value on a kernel file's first "name: value" line with that name.
func field(path, name string) string {
	for line := range strings.Lines(text(path)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func kibibytes(path, name string) int64 {
	return number(strings.TrimSuffix(field(path, name), " kB")) << 10
}

// number is zero for anything else.
func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
