package machine

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestOwnCgroupIsFoundInEitherVersion(t *testing.T) {
	const (
		v1        = "40 36 0:36 / /cg/memory rw - cgroup cgroup rw,memory\n37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n"
		v2        = "46 36 0:42 / /cg/unified rw shared:4 - cgroup2 cgroup2 rw\n"
		container = "40 36 0:36 /box /cg/memory rw - cgroup cgroup rw,memory\n"
	)
	for _, c := range []struct{ membership, mounts, version, dir string }{
		{"0::/u\n4:memory:/a\n1:cpu:/b", v2 + v1, "v1", "/cg/memory/a"},
		{"0::/user.slice/x", v2, "v2", "/cg/unified/user.slice/x"},
		{"4:memory:/box/a", container, "v1", "/cg/memory/a"},
		{"4:memory:/other", container, "", ""},
		{"1:cpu:/b", v1, "", ""},
	} {
		if kind, dir, _ := ownCgroup("memory", c.membership, parseMounts(c.mounts)); kind.version != c.version || dir != c.dir {
			t.Errorf("%q gives %q at %q, want %q at %q", c.membership, kind.version, dir, c.version, c.dir)
		}
	}
}

func TestAnAncestorsLimitCounts(t *testing.T) {
	top := t.TempDir()
	for dir, limit := range map[string]string{"": "9000", "/box": "4096\n", "/box/own": "max"} {
		if err := errors.Join(os.MkdirAll(top+dir, 0o700), os.WriteFile(top+dir+"/memory.max", []byte(limit), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if got := controllerV2.tightestLimit(top+"/box/own", top); got != 4096 {
		t.Errorf("the limit is %d", got)
	}
}

func TestTrafficIsInBytes(t *testing.T) {
	got := parseTraffic("  1 2 3 4   5 6 7 8   9 10 11   12 13 14 15   16 17")
	if want := (Traffic{Read: 3 * 512, Written: 7 * 512, Discarded: 14 * 512, inFlight: 9}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestProcessFiguresMove(t *testing.T) {
	self := Process(os.Getpid())
	before := self.CPU()
	if err := Await(t.Context(), "CPU time to pass", 0, time.Minute, func() bool { return self.CPU() > before }); err != nil {
		t.Error(err)
	}
	if resident, peak := self.Resident(), self.PeakResident(); resident < 1<<20 || peak < 1<<20 {
		t.Errorf("resident %d, at most %d", resident, peak)
	}
}

func TestCommandKeepsItsArgumentsAsTyped(t *testing.T) {
	var unlimited *Cgroup
	err := unlimited.Run(exec.Command("sh", "-c", `printf '<%s>' "$@"; exit 3`, "sh", "a b", "$HOME", "*"))
	if err == nil || !strings.HasSuffix(err.Error(), "exit status 3: <a b><$HOME><*>") {
		t.Errorf("the error is %v", err)
	}
}

func TestLoopbackProbesCarrySomething(t *testing.T) {
	if trips, err := RoundTrips(t.Context(), time.Millisecond); err != nil || len(trips) == 0 {
		t.Errorf("%d round trips (%v)", len(trips), err)
	}
	if rate, err := LoopbackBandwidth(t.Context(), time.Millisecond, 2); err != nil || rate <= 0 {
		t.Errorf("%v bytes a second (%v)", rate, err)
	}
}
