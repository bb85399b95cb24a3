package peer

import (
	"context"
	"fmt"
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
	flags := []string{
		"serve", "--data-dir", b.Data(), "--listen", b.Addr, "--http", "127.0.0.1:0",
		"--memory", strconv.FormatInt(m.Memory, 10),
	}
	if b.cluster != nil {
		flags = append(flags, "--node-id", fmt.Sprint(b.ID), "--peer-listen", b.peer, "--peer-advertise", b.peerAdvertised,
			"--voters", b.cluster.voters(func(node *Broker) string { return node.peerAdvertised }))
	}
	return exec.Command(m.Binary, append(flags, m.Flags...)...)
}
