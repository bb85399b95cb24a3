package chaos

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

// A fault that did nothing would let every run pass.
func TestCutsDropPackets(t *testing.T) {
	n := newNetwork(t)
	const a, b = 101, 102
	n.attach(a)
	n.attach(b)
	// Nothing listens, so an answer is a refusal.
	betweenNodes := func() bool {
		script := fmt.Sprintf("timeout 0.5 bash -c ': </dev/tcp/%s/9' 2>/dev/null; echo $?", host(b))
		return node.Run(t, "nsenter", n.enter(a)[1], "sh", "-c", script) == "1\n"
	}
	toClients := func() bool {
		_, err := net.DialTimeout("tcp", host(a)+":9", 500*time.Millisecond)
		return errors.Is(err, unix.ECONNREFUSED)
	}
	for name, tc := range map[string]struct {
		inject           func() (heal func())
		answered, spared func() bool
	}{
		"requests": {func() func() { return n.cut(a, b) }, betweenNodes, toClients},
		"answers":  {func() func() { return n.cut(b, a) }, betweenNodes, toClients},
		"clients":  {func() func() { return n.mute(a) }, toClients, betweenNodes},
	} {
		heal := tc.inject()
		if tc.answered() {
			t.Errorf("%s: packets got through", name)
		}
		node.Await(t, "the other path", tc.spared)
		heal()
		node.Await(t, "the healed path", tc.answered)
	}
}
