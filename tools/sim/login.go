package sim

import (
	"encoding/binary"
	"net/netip"

	"millrace/netio"
	"millrace/netio/simio"
)

// A Host is a machine that clients dial from, with one process and one loop.
type Host struct {
	machine *simio.Machine
	sys     *simio.Process
	loop    *netio.Loop
}

// NewHost adds a machine for clients that need an address of their own.
func (c *Cluster) NewHost(addr string) *Host {
	h := &Host{machine: c.NewMachine(netip.MustParseAddr(addr))}
	h.sys = h.machine.Boot()
	h.loop = must(h.sys.NewLoop(netio.LoopConfig{Name: "clients"}))
	return h
}

// DialSASL is Dial for the listener that Config.SASL adds.
func (h *Host) DialSASL(b *Broker) *Conn { return b.dial(h, saslPort) }

// StartToken sends a SASL token with no header, as after SaslHandshake 0. The token that
// comes back is put in a SaslAuthenticate response.
func (c *Conn) StartToken(token []byte) *Call {
	call := &Call{bare: true, Done: c.closed, began: c.cluster.Elapsed(), onDone: func(*Call) {}}
	if !c.closed {
		c.calls = append(c.calls, call)
	}
	c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
	return call
}
