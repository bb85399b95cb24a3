package peer_test

import (
	"encoding/binary"
	"testing"
	"time"
)

func TestHandshakeWaitsOnlyForAMessageOfOneKiB(t *testing.T) {
	for length, callers := range map[uint32]int{1024: 1, 1025: 0} {
		r := newRig(t, 1)
		r.sendRaw(binary.BigEndian.AppendUint32(nil, length))
		if r.world.RunFor(time.Second); r.server.sys.OpenSockets() != 1+callers {
			t.Errorf("after a length of %d the listener has %d sockets", length, r.server.sys.OpenSockets())
		}
	}
}
