package uring

import (
	"bufio"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"millrace/netio"
)

func TestKilledProcessesPortCanBeTakenAtOnce(t *testing.T) {
	r := newRig(t, Config{})
	if os.Getenv(childVariable) != "" {
		r.acceptUntilKilled()
	}
	r.sys.portPatience = time.Minute // However busy the machine is.
	for range 5 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), childVariable+"=1")
		out, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		line, err := bufio.NewReader(out).ReadString('\n')
		must(t, err)
		addr, err := netip.ParseAddrPort(strings.TrimSpace(line))
		must(t, err)
		must(t, child.Process.Kill())
		_ = child.Wait() // Which reports the kill.
		_, _, err = r.sys.Listen(addr)
		must(t, err)
	}
}

// acceptUntilKilled takes an address from which no other test connects, and prints it.
func (r rig) acceptUntilKilled() {
	listener, addr, err := r.sys.Listen(netip.MustParseAddrPort("127.0.0.19:0"))
	must(r.t, err)
	r.loop.Submit(&netio.Op{Kind: netio.Accept, Sock: listener})
	r.betweenTurns(0)
	fmt.Println(addr)
	r.runUntil(func() bool { return false })
}
