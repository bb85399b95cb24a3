package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// A network is a star. The test's own namespace holds the clients and routes between
// the nodes, each of which has a namespace at the end of a veth pair.
type network struct {
	t   *testing.T
	dir string
}

// The addresses are from a range that is reserved for tests (RFC 2544).
func host(id int32) string    { return fmt.Sprintf("198.18.%d.2", id) }
func gateway(id int32) string { return fmt.Sprintf("198.18.%d.1", id) }

func newNetwork(t *testing.T) *network {
	mustBeIsolated(t)
	node.Run(t, "ip", "link", "set", "lo", "up")
	node.Check(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	return &network{t, t.TempDir()}
}

func mustBeIsolated(t *testing.T) {
	for _, kind := range []string{"net", "mnt"} {
		own, err := os.Readlink("/proc/self/ns/" + kind)
		node.Check(t, err)
		parents, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", os.Getppid(), kind))
		node.Check(t, err)
		if own == parents {
			t.Fatalf(`this test changes routes and mounts, so it needs a %s namespace of its own: run it through make`, kind)
		}
	}
}

func (n *network) namespace(id int32) string { return filepath.Join(n.dir, fmt.Sprint(id)) }

// enter is the start of a command that runs in the node's namespace.
func (n *network) enter(id int32) []string { return []string{"nsenter", "--net=" + n.namespace(id)} }

func (n *network) ip(format string, args ...any) {
	n.t.Helper()
	node.Run(n.t, "ip", strings.Fields(fmt.Sprintf(format, args...))...)
}

func (n *network) ipInside(id int32, format string, args ...any) {
	n.t.Helper()
	node.Run(n.t, "nsenter", append([]string{n.enter(id)[1], "ip"}, strings.Fields(fmt.Sprintf(format, args...))...)...)
}

func (n *network) attach(id int32) {
	link := fmt.Sprint("node", id)
	node.Check(n.t, os.WriteFile(n.namespace(id), nil, 0o600))
	node.Run(n.t, "unshare", "--net="+n.namespace(id), "true")
	n.t.Cleanup(func() { node.Check(n.t, unix.Unmount(n.namespace(id), unix.MNT_DETACH)) })

	node.Run(n.t, "ip", "link", "add", link, "type", "veth", "peer", "name", "eth0", "netns", n.namespace(id))
	n.ip("address add %s/24 dev %s", gateway(id), link)
	n.ip("link set %s up", link)
	n.ipInside(id, "address add %s/24 dev eth0", host(id))
	n.ipInside(id, "link set eth0 up")
	n.ipInside(id, "link set lo up")
	n.ipInside(id, "route add default via %s", gateway(id))
}

// cut has the router drop what one node sends to another, and tell neither.
func (n *network) cut(from, to int32) (heal func()) {
	n.ip("rule add from %s to %s blackhole", host(from), host(to))
	return func() { n.ip("rule del from %s to %s blackhole", host(from), host(to)) }
}

// mute drops what a node sends to clients. Their requests still arrive.
func (n *network) mute(id int32) (heal func()) {
	n.ipInside(id, "route add blackhole %s/32", gateway(id))
	return func() { n.ipInside(id, "route del blackhole %s/32", gateway(id)) }
}
