package broker

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// decodedCost is how many times its frame a decoded request is taken to weigh.
const decodedCost = 16

// A call is a request other than Produce and Fetch. These are rare enough to be
// decoded by kmsg and to allocate. The request's bytes are valid until respond.
type call struct {
	node     *Node
	conn     *conn
	header   wire.Header
	listener int // The index of the listener that the client came through.
	// policy is the rules when the request was read. A handler that skips one check because
	// another will fail relies on their not changing in between.
	policy   *access.Policy
	charged  int
	answered bool
}

func (c *conn) startCall() {
	node, header := c.shard.node, c.solo.header
	call := &call{node: node, conn: c, header: header, listener: c.listener, policy: node.image.Load().Policy()}
	c.shard.counters.Count(header.Key)
	if header.Key == kmsg.ApiVersions && !apis[header.Key].serves(header.Version) {
		refuseAPIVersions(call)
		return
	}
	req, err := wire.Decode(header, c.solo.body, node.limits.MaxElements)
	if err != nil {
		c.refuse(fmt.Errorf("bad %s request: %w", mirrorwire.KeyName(header.Key), err))
		c.endSolo()
		return
	}
	call.charged = decodedCost * len(c.solo.body)
	c.shard.memory.charge(call.charged)
	apis[header.Key].handle(call, req)
}

func (c *call) loop() *netio.Loop { return c.conn.shard.loop }

// image is the newest metadata.
func (c *call) image() *metadata.Image { return c.node.image.Load() }

// park is for a call that may wait minutes for other clients. It gives up the
// request's bytes. If the connection begins to close meanwhile, the answer is
// fallback, and the real one is dropped. It reports false if that is so already.
func (c *call) park(fallback kmsg.Response) bool {
	conn := c.conn
	if conn.state != open {
		c.respond(fallback)
		return false
	}
	conn.shard.memory.release(&conn.solo.frame)
	conn.shard.memory.refund(c.charged)
	c.charged, c.header.ClientID = 0, nil
	conn.solo.header, conn.solo.body, conn.solo.unpark = c.header, nil, func() { c.respond(fallback) }
	return true
}

// respond answers the call at its version, on the call's loop.
func (c *call) respond(resp kmsg.Response) {
	if c.answered {
		return
	}
	c.answered = true
	resp.SetVersion(c.header.Version)
	conn, m := c.conn, &c.conn.shard.memory
	if conn.shard.startTiming(conn) {
		defer conn.shard.stopTiming()
	}
	if throttled, ok := resp.(kmsg.SetThrottleResponse); ok {
		throttled.SetThrottle(conn.meter.throttleMillis())
	}
	if code := wire.FirstError(resp); code != 0 {
		conn.shard.counters.Fail(c.header.Key, code)
	}
	encoded := wire.AppendResponse(nil, c.header, resp)
	m.refund(c.charged)
	if conn.affords(len(encoded)) {
		conn.out.send(append(m.get(len(encoded))[:0], encoded...))
	}
	conn.endSolo()
}
