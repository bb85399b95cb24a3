package peer

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Millrace is "millrace serve" with its defaults.
type Millrace struct {
	Binary string
	Memory int64
	Flags  []string
}

// format has nothing to do: the first start formats.
func (Millrace) format(context.Context, *Broker) error { return nil }

func (Millrace) enforce(ctx context.Context, c *Client) error {
	altered, err := c.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "super.users", Value: new(superuser)}, {Name: "acl.mode", Value: new("enforce")}})
	for _, a := range altered {
		err = cmp.Or(err, a.Err)
	}
	if err != nil {
		return fmt.Errorf("turning ACLs on: %w", err)
	}
	return nil
}

func (m Millrace) command(b *Broker) *exec.Cmd {
	flags := []string{
		"serve", "--data-dir", b.Data(), "--listen", b.Addr, "--http", "127.0.0.1:0",
		"--memory", strconv.FormatInt(m.Memory, 10),
	}
	if b.secure() {
		flags = append(flags, "--listen", "sasl_ssl://"+b.SecureAddr, "--tls-cert", b.certPath(), "--tls-key", b.keyPath())
	}
	if b.remote != "" {
		_, port, _ := strings.Cut(b.remote, ":")
		flags = append(flags, "--listen", b.remote, "--advertise", port+"="+b.RemoteAddr)
	}
	if b.cluster != nil {
		flags = append(flags, "--node-id", fmt.Sprint(b.ID), "--peer-listen", b.peer, "--peer-advertise", b.peerAdvertised,
			"--voters", b.cluster.voters(func(node *Broker) string { return node.peerAdvertised }))
	}
	return exec.Command(m.Binary, append(flags, m.Flags...)...)
}
