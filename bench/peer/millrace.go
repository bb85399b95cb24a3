package peer

import (
	"context"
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
