package peer

import (
	"context"
	"debug/buildinfo"
	"os/exec"
	"strconv"
)

// Millrace is "millrace serve" with its defaults.
type Millrace struct {
	Binary string
	Memory int64
	Flags  []string
}

// format has nothing to do: the first start formats.
func (Millrace) format(context.Context, *Broker) error { return nil }

func (m Millrace) command(b *Broker) *exec.Cmd {
	return exec.Command(m.Binary, append([]string{
		"serve", "--data-dir", b.Data(), "--listen", b.Addr, "--http", "127.0.0.1:0",
		"--memory", strconv.FormatInt(m.Memory, 10),
	}, m.Flags...)...)
}

// Commit is the commit that a binary was built from, with a "+" if its tree had changes.
func Commit(binary string) (string, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return "", err
	}
	commit, changed := "unknown", ""
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			commit = s.Value[:min(len(s.Value), 7)]
		case s.Key == "vcs.modified" && s.Value == "true":
			changed = "+"
		}
	}
	return commit + changed, nil
}
