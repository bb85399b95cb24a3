package outside

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/ci/node"
)

const root = node.Root + "/.."

var fenced = regexp.MustCompile("(?ms)^```\\w+\n(.*?)^```")

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	node.Check(t, err)
	return string(text)
}

// block returns the first code block of a page that has text in it.
func block(t *testing.T, page, text string) string {
	t.Helper()
	for _, match := range fenced.FindAllStringSubmatch(read(t, page), -1) {
		if strings.Contains(match[1], text) {
			return match[1]
		}
	}
	t.Fatalf("%s has no code block with %q", page, text)
	return ""
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	node.Check(t, err)
	return path
}

// shell runs a script in dir, with the millrace command aimed at n, and returns its output.
func shell(t *testing.T, n *node.Node, dir, script string) string {
	t.Helper()
	var stdout, stderr node.Output
	cmd := exec.CommandContext(node.Context(t), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "MILLRACE="+absolute(t, root), "MILLRACE_BROKERS="+n.Addr,
		"PATH="+filepath.Dir(absolute(t, *node.Binary))+":"+os.Getenv("PATH"))
	if l := n.Login; l.User != "" {
		cmd.Env = append(cmd.Env, "MILLRACE_TLS_CA="+l.CAFile, "MILLRACE_USER="+l.User, "MILLRACE_PASSWORD="+l.Password)
	}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}, time.Second
	node.Check(t, cmd.Start())
	if err := cmd.Wait(); err != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // What the script left running, if anything.
		t.Fatalf("%s%v\n%s\n%s", script, err, &stdout, &stderr)
	}
	return stdout.String()
}
