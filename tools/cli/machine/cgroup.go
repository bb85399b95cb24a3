package machine

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

const unlimited = math.MaxInt64

// limits are the tightest that the process's cgroups and their ancestors set.
type limits struct {
	cpus   int64
	memory int64
}

// readLimits reads the cgroup files under root. A file that is missing or holds
// no positive number ("max", -1) sets no limit.
func readLimits(root fs.FS) limits {
	l := limits{cpus: unlimited, memory: unlimited}
	for _, dir := range cgroupDirs(root) {
		quota, period, _ := strings.Cut(readText(root, dir, "cpu.max"), " ")
		l.cpus = min(l.cpus,
			quotaCPUs(quota, period),
			quotaCPUs(readText(root, dir, "cpu.cfs_quota_us"), readText(root, dir, "cpu.cfs_period_us")))
		l.memory = min(l.memory,
			parseLimit(readText(root, dir, "memory.max")),
			parseLimit(readText(root, dir, "memory.high")),
			parseLimit(readText(root, dir, "memory.limit_in_bytes")))
	}
	return l
}

// cgroupDirs lists the directories of the process's cgroups, and of every
// ancestor that a mount shows.
func cgroupDirs(root fs.FS) []string {
	var dirs []string
	mounts := cgroupMounts(root)
	for line := range strings.Lines(readText(root, "/proc/self", "cgroup")) {
		// hierarchy:controllers:path
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		for _, m := range mounts {
			if m.holds(fields[1]) {
				dirs = append(dirs, m.ancestry(fields[2])...)
			}
		}
	}
	return dirs
}

// A mount shows the cgroup named top, and those below it, at point.
type mount struct {
	top, point  string
	controllers []string // Nil for version 2.
}

func cgroupMounts(root fs.FS) []mount {
	var mounts []mount
	for line := range strings.Lines(readText(root, "/proc/self", "mountinfo")) {
		// id parent device top point options... - type source options
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		switch {
		case len(place) < 5 || len(kind) < 3:
		case kind[0] == "cgroup2":
			mounts = append(mounts, mount{top: place[3], point: place[4]})
		case kind[0] == "cgroup":
			mounts = append(mounts, mount{top: place[3], point: place[4], controllers: strings.Split(kind[2], ",")})
		}
	}
	return mounts
}

// holds reports whether m is the hierarchy of these comma-separated controllers.
func (m mount) holds(controllers string) bool {
	if controllers == "" {
		return m.controllers == nil
	}
	first, _, _ := strings.Cut(controllers, ",")
	return slices.Contains(m.controllers, first)
}

// ancestry lists the directories from the mount point down to cgroup.
func (m mount) ancestry(cgroup string) []string {
	below, ok := strings.CutPrefix(cgroup+"/", strings.TrimSuffix(m.top, "/")+"/")
	if !ok || strings.HasPrefix(below, "../") {
		return nil
	}
	dirs := []string{m.point}
	for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
		dirs = append(dirs, path.Join(dirs[len(dirs)-1], name))
	}
	return dirs
}

func readText(root fs.FS, dir, name string) string {
	text, err := fs.ReadFile(root, path.Join(".", dir, name))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(text))
}

func parseLimit(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n <= 0 {
		return unlimited
	}
	return n
}

func quotaCPUs(quota, period string) int64 {
	q, p := parseLimit(quota), parseLimit(period)
	if q == unlimited || p == unlimited {
		return unlimited
	}
	return (q-1)/p + 1
}
