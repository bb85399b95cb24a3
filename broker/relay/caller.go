package relay

import (
	"encoding/binary"
	"slices"

	"millrace/replication/peer"
)

// A caller is the serving end of one connection.
type caller struct {
	relay   *Relay
	node    int32
	conn    *peer.Conn
	serving int
}

// Accept takes over a connection from the peer listener. At the bound the node's oldest
// makes way, since that is most likely one whose other end has gone without a word.
func (r *Relay) Accept(sock peer.Socket, h peer.Hello) {
	if r.closed != nil {
		sock.Close(r.cfg.Sys)
		return
	}
	newer := 0
	for _, c := range slices.Backward(r.callers) {
		if c.node != h.Node {
			continue
		}
		if newer++; newer >= maxCallers {
			c.conn.Close()
		}
	}
	c := &caller{relay: r, node: h.Node}
	c.conn, r.callers = r.newConn(sock, c.received, c.closed), append(r.callers, c)
}

func (c *caller) received(f peer.Frame) {
	if f.Kind != callFrame || len(f.Body) < idSize || c.serving == maxCalls || c.conn.Queued() > maxBytes {
		c.conn.Fail(errBadFrame)
		return
	}
	id := binary.BigEndian.Uint64(f.Body)
	c.serving++
	err := c.relay.cfg.Serve(f.Body[idSize:], func(answer []byte) {
		if c.serving--; c.relay.closed == nil {
			c.conn.Send(answerFrame, c.relay.frame(id, answer))
		}
	})
	if err != nil {
		c.conn.Fail(err)
	}
}

func (c *caller) closed(error) {
	r := c.relay
	r.callers = slices.DeleteFunc(r.callers, func(other *caller) bool { return other == c })
	r.reportIfClosed()
}
