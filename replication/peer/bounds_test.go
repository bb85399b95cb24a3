package peer_test

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"testing"
	"time"

	"millrace/replication/peer"
)

func TestTheLongestPrincipalCanVisit(t *testing.T) {
	r := newRig(t, 1)
	visitor := peer.Visitor{Principal: strings.Repeat("x", 1024), Host: netip.IPv6Loopback()}
	d := &peer.Dial{
		Sys: r.client.sys, Loop: r.client.loop, Self: caller(), Addr: r.addr.String(), Node: 1, Purpose: peer.Visit, Visitor: visitor,
		Done: func(_ peer.Socket, _ peer.Hello, err error) {
			if err != nil {
				t.Error(err)
			}
		},
	}
	r.on(r.client, d.Start)
	r.until("the visit", func() bool { return r.hello.Visitor == visitor })
}

func TestHandshakeWaitsOnlyForAMessageOfTwoKiB(t *testing.T) {
	for length, callers := range map[uint32]int{2048: 1, 2049: 0} {
		r := newRig(t, 1)
		r.sendRaw(binary.BigEndian.AppendUint32(nil, length))
		if r.world.RunFor(time.Second); r.server.sys.OpenSockets() != 1+callers {
			t.Errorf("after a length of %d the listener has %d sockets", length, r.server.sys.OpenSockets())
		}
	}
}
