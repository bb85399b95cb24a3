package packaging

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"millrace/ci/node"
)

var (
	httpLine  = regexp.MustCompile(`(?m)^\s*http:\s+(\S+)`)
	pageAsset = regexp.MustCompile(`(?:src|href)="\.?/?([^":#]+\.(?:js|css))"`)
)

// The clone has what is committed, so this also finds a file that the build needs and git ignores.
func TestBinaryFromACloneServesWithoutIt(t *testing.T) {
	t.Parallel()
	repository, err := filepath.Abs(node.Root)
	node.Check(t, err)
	clone, elsewhere := filepath.Join(t.TempDir(), "millrace"), t.TempDir()
	node.Run(t, "git", "clone", "--quiet", "--depth", "1", "file://"+repository, clone)
	node.Run(t, "make", "-C", clone, "build")
	binary := filepath.Join(elsewhere, "millrace")
	node.Check(t, os.Rename(clone+"/bin/millrace", binary))
	node.Check(t, os.RemoveAll(clone))

	n := node.Start(t, node.Config{DataDir: "data", Command: []string{"env", "--chdir", elsewhere, binary}})
	script := `echo hello | "$0" produce greetings -b "$1" && "$0" consume greetings -b "$1" --from start --until end`
	if got := node.Run(t, "sh", "-c", script, binary, n.Addr); got != "hello\n" {
		t.Errorf("read back %q", got)
	}
	console := "http://" + httpLine.FindStringSubmatch(n.Output())[1] + "/"
	page := node.Run(t, "curl", "--fail", "--silent", "--show-error", console)
	assets := pageAsset.FindAllStringSubmatch(page, -1)
	if len(assets) == 0 {
		t.Errorf("the console names no script and no style sheet:\n%s", page)
	}
	for _, asset := range assets {
		if node.Run(t, "curl", "--fail", "--silent", "--show-error", console+asset[1]) == "" {
			t.Errorf("%s is empty", asset[1])
		}
	}
	n.Stop()
}
