package process

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"millrace/ci/node"
)

func withoutRing(t *testing.T, backend string) node.Config {
	wrapper := filepath.Join(t.TempDir(), "noring")
	node.Run(t, "go", "build", "-o", wrapper, "./noring")
	return node.Config{DataDir: t.TempDir(), Command: []string{wrapper, *node.Binary}, Args: []string{"--io", backend}}
}

func mustSay(t *testing.T, n *node.Node, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(n.Output(), word) {
			t.Errorf("the broker's output lacks %q", word)
		}
	}
}

func TestAutoFallsBackWhenTheRingIsForbidden(t *testing.T) {
	n := node.Start(t, withoutRing(t, "auto"))
	mustSay(t, n, "portable", "io_uring", "seccomp")
	mustServe(t, n)
}

func TestDemandingAForbiddenRingFailsWithAdvice(t *testing.T) {
	n, ready := node.TryStart(t, withoutRing(t, "uring"))
	if ready || n.ExitCode() <= 0 {
		t.Fatal("the broker did not exit with an error")
	}
	mustSay(t, n, "io_uring", "seccomp", "--io")
}

func TestServesAsAPlainUserWithLittleLockedMemory(t *testing.T) {
	// Another user cannot reach t.TempDir, and perhaps not the repository.
	dir, err := os.MkdirTemp("", "millrace-memlock")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	binary := filepath.Join(dir, "millrace")
	node.Run(t, "install", "-m", "755", *node.Binary, binary)

	cfg := node.Config{
		DataDir: filepath.Join(dir, "data"),
		Command: []string{"prlimit", "--memlock=65536", binary},
		Args:    []string{"--shards", "4"},
	}
	if os.Geteuid() == 0 {
		const nobody = 65534
		cfg.User = &syscall.Credential{Uid: nobody, Gid: nobody}
		check(t, os.Chown(dir, nobody, nobody))
	}
	n := node.Start(t, cfg)
	if strings.Contains(n.Output(), "portable") {
		mustSay(t, n, "ulimit -l")
	}
	t.Log(n.Output())
	mustServe(t, n)
}
