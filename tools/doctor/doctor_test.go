package doctor

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestJudgements(t *testing.T) {
	const gib = 1 << 30
	noRing, ms := errors.New("a seccomp profile refuses it"), time.Millisecond
	here := func(d disk) disk { d.dir, d.probed = "/d", "/d"; return d }
	on := func(number uint64, disks ...string) disk {
		return here(disk{device: device{number: number, disks: disks}})
	}
	options := func(list string) finding { return judgeOptions(mount{"/mnt", "ext4", strings.Split(list, ",")})[0] }
	for _, c := range []struct {
		got  finding
		want status
		says string
	}{
		{judgeKernel("6.12.3-amd64"), ok, "6.12"},
		{judgeKernel("10.0"), ok, "10.0"},
		{judgeKernel("6.0.9"), warn, "interrupts"},
		{judgeKernel("5.4.0"), warn, "needs 5.19"},
		{judgeKernel("4.13.0"), warn, "needs 5.19"},
		{judgeKernel("4.12.14"), fail, "failed write"},
		{judgeKernel(""), warn, "cannot tell"},
		{judgeRing(nil, "auto"), ok, "set up"},
		{judgeRing(nil, "portable"), warn, "does not use it"},
		{judgeRing(noRing, "auto"), warn, "seccomp"},
		{judgeRing(noRing, "uring"), fail, "seccomp"},
		{judgeMemlock(unix.RLIM_INFINITY), ok, "unlimited"},
		{judgeMemlock(64 << 10), warn, "LimitMEMLOCK"},
		{judgeCachestat(unix.ENOSYS), warn, "6.5"},
		{judgeCachestat(unix.EPERM), warn, "seccomp"},
		{judgeFiles(host{files: 64, refusal: errors.New("too few")}), fail, "too few"},
		{judgeFiles(host{files: 1024, connections: 300, wantedConnections: 5000}), warn, "LimitNOFILE"},
		{judgeFiles(host{files: 1024, connections: 100, wantedConnections: 100}), ok, "100 connections"},
		{judgeMemory(8*gib, 2*gib), ok, "8 GiB"},
		{judgeMemory(8*gib, 6*gib), warn, "page cache"},
		{judgeMemory(gib, 2*gib), fail, "killed"},
		{judgeMemory(gib/4, gib/16), warn, "512 MiB"},
		{judgeAccess(here(disk{mode: 0o750})), ok, "can read and write"},
		{judgeAccess(here(disk{mode: 0o777})), warn, "chmod 750 /d"},
		{judgeAccess(here(disk{unusable: unix.EACCES})), fail, "chown -R"},
		{judgeAccess(here(disk{unusable: unix.EROFS})), fail, "read-only"},
		{judgeAccess(disk{dir: "/d/new", probed: "/d", unusable: unix.EACCES}), fail, "install -d"},
		{judgeAccess(disk{dir: "/tmp/new", probed: "/tmp", mode: 0o777}), ok, "can be created"},
		{judgeFilesystem("xfs"), ok, "xfs"},
		{judgeFilesystem("tmpfs"), fail, "reboot"},
		{judgeFilesystem("btrfs"), warn, "copies on write"},
		{judgeFilesystem("fuse.sshfs"), warn, "server"},
		{judgeFilesystem(""), warn, "unknown"},
		{options("rw,noatime,nodiscard,barrier=1"), ok, "none"},
		{options("rw,nobarrier"), fail, "mount /mnt without nobarrier"},
		{options("rw,data=writeback"), warn, "old bytes"},
		{judgeSpace(disk{free: 50 * gib, total: 100 * gib, needed: gib}), ok, "50 GiB free"},
		{judgeSpace(disk{free: 5 * gib, total: 100 * gib}), warn, "retention"},
		{judgeSpace(disk{free: gib, total: 2 * gib, needed: 2 * gib}), fail, "journal.bytes"},
		{judgeSpace(disk{free: gib, total: 2 * gib, needed: 2 * gib, formatted: true}), ok, "1 GiB free"},
		{judgeSpace(disk{total: gib, formatted: true}), fail, "refuses records"},
		{judgeInodes(disk{}), ok, "as needed"},
		{judgeInodes(disk{inodes: 9000, freeInodes: 5000}), warn, "5000"},
		{judgeInodes(disk{inodes: 9000, freeInodes: 3}), fail, "3 free"},
		{judgeSharing(on(1, "sda"), []disk{on(2, "sdb")}), ok, "sda"},
		{judgeSharing(on(1), []disk{on(1)}), warn, "same filesystem"},
		{judgeSharing(on(1, "sda", "sdb"), []disk{on(2, "sdb")}), warn, "sdb also holds"},
		{judgeWriteCache("write through"), ok, "no flush"},
		{judgeFallocate(unix.EOPNOTSUPP), warn, "full disk"},
		{judgeDirect(unix.EINVAL), warn, "page cache"},
		{judgeSyncs([]time.Duration{ms, ms, 90 * ms}, nil), ok, "median 1ms, worst 90ms"},
		{judgeSyncs([]time.Duration{30 * ms}, nil), warn, "flash"},
		{judgeSyncs(nil, unix.EIO), fail, "dmesg"},
	} {
		if f := c.got; f.Status != c.want || !strings.Contains(f.Found+" "+f.Fix, c.says) || (f.Fix == "") != (f.Status == ok) {
			t.Errorf("got %+v, want %s with %q", f, c.want, c.says)
		}
	}
}

func TestAPathBelongsToTheInnermostMount(t *testing.T) {
	const mountinfo = `20 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw
21 20 8:17 / /mnt/a\040b rw - xfs /dev/sdb1 rw,discard
22 20 0:30 / /mnt/a rw - btrfs /dev/sdc rw
23 22 0:31 / /mnt/a ro - tmpfs  rw,size=1k
garbage
`
	for path, want := range map[string]string{"/": "ext4 rw,relatime,rw", "/mnt/ab": "ext4 rw,relatime,rw", "/mnt/a b/x": "xfs rw,rw,discard", "/mnt/a": "tmpfs ro,rw,size=1k"} {
		if m := findMount(mountinfo, path); m.kind+" "+strings.Join(m.options, ",") != want {
			t.Errorf("%s is on %+v, want %s", path, m, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAVolumeIsTracedToItsDisks(t *testing.T) {
	sysfs := t.TempDir()
	at := func(path string) string {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(sysfs, path)), 0o700))
		return filepath.Join(sysfs, path)
	}
	must(t, os.WriteFile(at("sda/sda2/partition"), nil, 0o600))
	must(t, os.WriteFile(at("sdb/size"), nil, 0o600))
	must(t, os.WriteFile(at("dm-0/queue/write_cache"), []byte("write back\n"), 0o600))
	must(t, os.Symlink(at("sda/sda2"), at("dm-0/slaves/sda2")))
	must(t, os.Symlink(at("sdb"), at("dm-0/slaves/sdb")))
	must(t, os.Symlink(at("dm-0"), at("dev/block/253:0")))
	if d := findDevice(sysfs, unix.Mkdev(253, 0)); !slices.Equal(d.disks, []string{"sda", "sdb"}) || d.writeCache != "write back" {
		t.Errorf("got %+v", d)
	}
}

func examine(t *testing.T, args ...string) (r report) {
	var out bytes.Buffer
	cmd := Command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append(args, "--output", "json"))
	err := cmd.ExecuteContext(t.Context())
	if must(t, json.Unmarshal(out.Bytes(), &r)); r.Fit != (err == nil) {
		t.Fatalf("ended with %v after %+v", err, r)
	}
	return r
}

func (r report) has(check string, is func(finding) bool) bool {
	return slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Check == check && is(f) })
}

func TestDoctorMeasuresTheConfiguredDirectoriesAndLeavesNothing(t *testing.T) {
	dir, config := t.TempDir(), filepath.Join(t.TempDir(), "millrace.yaml")
	must(t, os.WriteFile(config, []byte("data-dir: ["+dir+", "+dir+"/not/yet]\n"), 0o600))
	r := examine(t, "--config", config)
	if !r.has("sync latency", func(f finding) bool { return f.Dir == dir+"/not/yet" && strings.Contains(f.Found, "median") }) ||
		!r.has("device", func(f finding) bool { return strings.Contains(f.Found, "same filesystem as "+dir) }) {
		t.Errorf("got %+v", r)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v behind: %v", left, err)
	}
	if r := examine(t, "--data-dir", config+"/below"); r.Fit || !r.has("permissions", func(f finding) bool { return f.Status == fail }) {
		t.Errorf("a path through a file gives %+v", r)
	}
}
