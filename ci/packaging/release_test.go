package packaging

import (
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"millrace/ci/node"
)

const (
	oldVersion, newVersion = "1.0.0", "1.0.1"
	maintainer             = "R&D/Tests <root@localhost>"
)

// dist holds both versions, once a test has asked for them.
var dist string

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	if dist, err = os.MkdirTemp("", "millrace-dist-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dist) }() // It holds only what was built.
	m.Run()
}

var buildReleases = sync.OnceValue(func() error {
	for _, version := range []string{oldVersion, newVersion} {
		cmd := exec.Command(node.Root+"/deploy/package.sh", runtime.GOARCH)
		cmd.Env = append(os.Environ(), "DIST="+dist, "VERSION="+version, "MAINTAINER="+maintainer)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return nil
})

func releases(t *testing.T) (dir string) {
	node.Check(t, buildReleases())
	return dist
}

func debName(version string) string { return "millrace_" + version + "_" + runtime.GOARCH + ".deb" }

func binaryName(version string) string { return "millrace_" + version + "_linux_" + runtime.GOARCH }

func TestReleaseIsStaticStampedAndSummed(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(releases(t), binaryName(newVersion))
	file, err := elf.Open(binary)
	node.Check(t, err)
	if file.Section(".interp") != nil {
		t.Error("the binary needs a dynamic loader")
	}
	node.Check(t, file.Close())
	if got := node.Run(t, binary, "--version"); !strings.HasPrefix(got, "millrace "+newVersion+" ") {
		t.Errorf("--version says %q", got)
	}
	got := node.Run(t, "env", "--chdir", dist, "LC_ALL=C", "sha256sum", "--check", "SHA256SUMS")
	if want := debName(newVersion) + ": OK\n" + binaryName(newVersion) + ": OK\n"; got != want {
		t.Errorf("the checksums give %q, want %q", got, want)
	}
}

func TestPackageNamesItsMaintainerAndItsLinksLeadToFiles(t *testing.T) {
	t.Parallel()
	deb, root := filepath.Join(releases(t), debName(newVersion)), t.TempDir()
	if got := node.Run(t, "dpkg-deb", "--field", deb, "Maintainer"); got != maintainer+"\n" {
		t.Errorf("the maintainer is %q", got)
	}
	node.Run(t, "dpkg-deb", "--extract", deb, root)
	pages, err := filepath.Glob(root + "/usr/share/doc/millrace/*.md")
	if len(pages) == 0 {
		t.Fatal("there are no pages:", err)
	}
	localLink := regexp.MustCompile(`]\(([\w./-]+)[#)]`)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		node.Check(t, err)
		for _, link := range localLink.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which the package lacks", filepath.Base(page), link[1])
			}
		}
	}
}
