package broker

import (
	"time"

	"millrace/netio"
)

// A quota bounds a client's average, but one request of a megabyte still holds the disk for
// milliseconds, and everyone else's commit waits behind it. A client that is over its quota
// has to pause anyway, so its request spends the pause going to the logs a helping at a time.
const (
	helpingBytes = 32 << 10 // A helping ends with the batch that reaches this.
	helpingGap   = 4 * time.Millisecond
)

// A pacer hands a Produce's partitions to their shards. While any are left, the connection
// admits no other request, so the batches of one partition stay in order.
type pacer struct {
	routed int // The partitions that are on their way.
	timer  netio.Timer
}

// paced reports whether some partitions have yet to leave.
func (p *produce) paced() bool { return p.pacer.timer.Pending() }

// serveHelping routes the next helping, or all the rest if there is no time or memory to spare.
func (p *produce) serveHelping() {
	c, from, to := p.conn, p.pacer.routed, len(p.parts)
	spare := c.meter.spare()
	if spare > 0 && c.state == open && c.shard.memory.plentiful() {
		to = from
		for size := 0; to < len(p.parts) && size < helpingBytes; to++ {
			size += len(p.req.Partitions[to].Records)
		}
	}
	p.route(from, to)
	if p.pacer.routed = to; to < len(p.parts) {
		clear(p.legs) // They are away.
		c.shard.loop.After(&p.pacer.timer, min(helpingGap, spare/time.Duration(len(p.parts)-to+1)))
	}
}

func (p *produce) resume() {
	if s := p.conn.shard; s.startTiming(p.conn) {
		defer s.stopTiming()
	}
	p.serveHelping()
	p.conn.wake()
}
