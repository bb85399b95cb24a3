package sim

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Reader follows one partition of a cluster in the background, through failovers.
// It names its leader epoch (KIP-320), and with a rack it reads from the replica that
// the leader names (KIP-392). All that it reads goes into the history.
type Reader struct {
	// ReadFrom counts the records that each broker has served it.
	ReadFrom map[*Broker]int
	// Session makes it use fetch sessions (KIP-227) from its next connection on.
	Session bool

	at   Position
	rack string

	leader, source *Broker
	epoch          int32
	lastEpoch      int32 // Of the last record that it read, or -1.
	conn           *Conn
	failures       int
	lastErr        error
	rewind         bool
	stopped        bool

	sessionID, sessionEpoch int32
}

// NewReader starts to read from a position. The rack may be empty.
func NewReader(at Position, rack string) *Reader {
	r := &Reader{ReadFrom: map[*Broker]int{}, at: at, rack: rack, leader: at.Partition.leader, epoch: at.Partition.ledEpoch, lastEpoch: -1}
	r.findLeader()
	return r
}

// Rewind makes it read everything again.
func (r *Reader) Rewind() { r.rewind = true }

// CatchUp waits until it has read all that any client knows of.
func (r *Reader) CatchUp() {
	p := r.at.Partition
	p.cluster.t.Helper()
	if !p.cluster.Within(Patience, func() bool { return p.state != live || r.at.Offset >= p.end }) {
		p.cluster.failf("a reader of %s is stuck at offset %d of %d, on %s: %v", p, r.at.Offset, p.end, r.source, r.lastErr)
	}
}

// Stop ends the reader.
func (r *Reader) Stop() {
	r.stopped = true
	r.hangUp()
}

func (r *Reader) hangUp() {
	if conn := r.conn; conn != nil {
		r.conn = nil
		conn.Close()
	}
}

func (r *Reader) findLeader() {
	if leader, epoch := r.at.Partition.hearsay(); epoch > r.epoch {
		r.leader, r.epoch = leader, epoch
	}
	r.turnTo(r.leader)
}

func (r *Reader) turnTo(source *Broker) {
	if r.hangUp(); !r.stopped && r.at.Partition.state == live {
		r.source, r.conn, r.sessionID, r.sessionEpoch = source, source.Dial(), 0, 0
		r.poll()
	}
}

func (r *Reader) startOver(err error) {
	c := r.at.Partition.cluster
	r.hangUp()
	r.failures, r.lastErr = r.failures+1, err
	c.After(c.backoffAfter(r.failures), r.findLeader)
}

func (r *Reader) send(req kmsg.Request, answered func(kmsg.Response)) {
	conn := r.conn
	conn.startWithin(requestTimeout, req, func(call *Call) {
		switch {
		case conn != r.conn:
		case call.Answer == nil || r.epoch < 0:
			r.startOver(ErrNoAnswer)
		default:
			answered(call.Answer)
		}
	})
}

func (r *Reader) poll() {
	if r.rewind {
		r.at.Offset, r.lastEpoch, r.rewind = 0, -1, false
	}
	req := FetchRequest(r.at)
	req.MinBytes, req.MaxWaitMillis, req.Rack = 1, int32(requestTimeout.Milliseconds()*3/4), r.rack
	asked := &req.Topics[0].Partitions[0]
	asked.CurrentLeaderEpoch, asked.LastFetchedEpoch = r.epoch, r.lastEpoch
	if r.Session {
		req.SessionID, req.SessionEpoch = r.sessionID, r.sessionEpoch
	}
	r.send(req, r.fetched)
}

func (r *Reader) fetched(answer kmsg.Response) {
	p, f := r.at.Partition, r.at.In(answer)
	r.advance(f)
	if r.sessionID = answer.(*kmsg.FetchResponse).SessionID; r.sessionID != 0 {
		r.sessionEpoch++
	}
	switch {
	case errors.Is(f.Err, ErrCorrupt) && !r.source.rotten:
		p.cluster.failf("%s served a %v, on %s", p, f.Err, r.source)
	case errors.Is(f.Err, kerr.OffsetOutOfRange) && r.source == r.leader:
		req := p.ListRequest(Earliest)
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = r.epoch
		r.send(req, r.foundStart)
	case f.Err != nil || !f.Listed && r.sessionID == 0:
		r.startOver(f.Err)
	case f.Listed && f.Preferred >= 0:
		r.turnTo(p.cluster.Node(f.Preferred))
	case f.Bytes == 0 && r.source != r.leader: // The follower may be cut off.
		r.findLeader()
	default:
		r.failures = 0
		r.poll()
	}
}

// advance takes records. A client that is told of a divergence would take back what it has read.
func (r *Reader) advance(f Fetched) {
	if p := r.at.Partition; f.Diverges >= 0 && f.Listed {
		p.cluster.failf("%s lost what was consumed: %s says that epoch %d ends at offset %d, not %d", p, r.source, r.lastEpoch, f.Diverges, r.at.Offset)
	}
	if f.Next > r.at.Offset {
		r.at.Offset, r.lastEpoch = f.Next, -1
	}
	if n := len(f.Records); n > 0 && f.Records[n-1].Offset+1 == f.Next {
		r.lastEpoch = f.Records[n-1].Epoch
	}
	r.ReadFrom[r.source] += len(f.Records)
}

func (r *Reader) foundStart(answer kmsg.Response) {
	p, start := r.at.Partition, listed(answer).Offset
	if err := partitionError(answer); err != nil || p.state != live {
		r.startOver(err)
		return
	}
	if start <= r.at.Offset {
		p.cluster.failf("%s lost what was consumed: offset %d is out of range on %s, and the start is %d", p, r.at.Offset, r.source, start)
	}
	r.at.Offset, r.lastEpoch = start, -1
	r.poll()
}
