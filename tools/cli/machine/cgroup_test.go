package machine

import (
	"testing"
	"testing/fstest"
)

func TestTheTightestCgroupLimitCounts(t *testing.T) {
	const v2 = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
	tests := map[string]struct {
		files map[string]string
		want  limits
	}{
		"no cgroups": {want: limits{unlimited, unlimited}},
		"version 2 without limits": {map[string]string{
			"proc/self/mountinfo": v2, "proc/self/cgroup": "0::/\n",
			"sys/fs/cgroup/cpu.max": "max 100000\n", "sys/fs/cgroup/memory.max": "max\n",
		}, limits{unlimited, unlimited}},
		"version 2 under a tighter parent": {map[string]string{
			"proc/self/mountinfo": v2, "proc/self/cgroup": "0::/a/b\n",
			"sys/fs/cgroup/a/cpu.max": "250000 100000\n", "sys/fs/cgroup/a/b/cpu.max": "800000 100000\n",
			"sys/fs/cgroup/a/memory.max": "9000\n", "sys/fs/cgroup/a/b/memory.high": "7000\n",
			"sys/fs/cgroup/c/memory.max": "1\n",
		}, limits{3, 7000}},
		"version 1 in a container": {map[string]string{
			"proc/self/mountinfo": "1 0 0:1 /docker/x /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
				"2 0 0:2 /docker/x /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n",
			"proc/self/cgroup":                            "4:cpu,cpuacct:/docker/x\n3:memory:/docker/x\n0::/\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "50000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":  "4096\n",
		}, limits{1, 4096}},
		"version 1 without a quota": {map[string]string{
			"proc/self/mountinfo":                "1 0 0:1 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n",
			"proc/self/cgroup":                   "4:cpu:/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		}, limits{unlimited, unlimited}},
		"a mount of another cgroup": {map[string]string{
			"proc/self/mountinfo": "30 23 0:26 /a /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
			"proc/self/cgroup":    "0::/ab\n", "sys/fs/cgroup/memory.max": "1\n",
		}, limits{unlimited, unlimited}},
	}
	for name, test := range tests {
		root := fstest.MapFS{}
		for file, text := range test.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readLimits(root); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
