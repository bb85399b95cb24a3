package replication

import (
	"errors"
	"fmt"
	"time"

	"millrace/engine"
	"millrace/engine/batch"
	"millrace/engine/format"
)

// The frames of a data link. docs/replication.md lists their fields.
const (
	// From the follower.
	followFrame   byte = iota + 1 // Begins a stream.
	unfollowFrame                 // Ends one.
	fetchFrame                    // Grants bytes, and reports progress.

	// From the leader.
	recordsFrame // Parts, each with a stream's batches and marks.
	stateFrame   // One part, with what a stream's batches cannot tell.
	cutFrame     // Ends a stream whose follower must truncate first.
	endFrame     // Ends one for any other reason.

	// From either.
	auditFrame // Asks whether a log is undamaged.
	soundFrame // Says that it is.
)

const (
	// maxBatchBytes is the largest batch that a link carries, whatever a topic allows.
	maxBatchBytes    = 256 << 20
	maxLeaderFrame   = maxBatchBytes + partHeaderSize
	maxFollowerFrame = 64 << 10

	partHeaderSize = 40
	reportSize     = 37
)

var errBadFrame = errors.New("a frame is malformed")

// A streamID names one attempt to follow one partition. A link never uses one twice, so
// whatever is still in flight from an earlier epoch or before a truncation finds no taker.
type streamID int32

func readStreamID(r *format.Reader) streamID { return streamID(r.Int32()) }

func readOffset(r *format.Reader) engine.Offset { return engine.Offset(r.Int64()) }

// A follow names the follower's position, all of which is durable.
type follow struct {
	stream      streamID
	id          engine.LogID
	leaderEpoch batch.Epoch
	brokerEpoch int64
	since       int32
	at          EpochOffset // Its log's last epoch and end.
	full        bool        // As in a report.
}

func (f *follow) encode(w *format.Writer) {
	w.Int32(int32(f.stream))
	w.UUID(f.id.Topic)
	w.Int32(f.id.Partition)
	w.Int32(int32(f.leaderEpoch))
	w.Int64(f.brokerEpoch)
	w.Int32(f.since)
	cut{f.at}.encode(w)
	w.Bool(f.full)
}

func readFollow(r *format.Reader) follow {
	return follow{readStreamID(r), engine.LogID{Topic: r.UUID(), Partition: r.Int32()}, batch.Epoch(r.Int32()), r.Int64(), r.Int32(), readCut(r).EpochOffset, r.Bool()}
}

// A cut says where an epoch ends in the leader's log. With NoEpoch, it tells the
// follower to drop everything and start at the offset.
type cut struct{ EpochOffset }

func (c cut) encode(w *format.Writer) {
	w.Int32(int32(c.Epoch))
	w.Int64(int64(c.Offset))
}

func readCut(r *format.Reader) cut { return cut{EpochOffset{batch.Epoch(r.Int32()), readOffset(r)}} }

// A fetch is followed by reports. It names no offset: the leader keeps the cursors.
type fetch struct {
	grant int
	syncs syncTimes
}

func (f fetch) encode(w *format.Writer) {
	w.Count(f.grant)
	w.Int64(int64(f.syncs.now))
	w.Int64(int64(f.syncs.last))
}

func readFetch(r *format.Reader) fetch {
	return fetch{int(r.Int32()), syncTimes{time.Duration(r.Int64()), time.Duration(r.Int64())}}
}

const fetchSize = 20

// A report is how far a follower's log would reach after a power cut.
type report struct {
	durableEnd, recordedStart, compacted engine.Offset
	primedAt                             engine.Offset // Of the last state frame that it has stored, or unprimed.
	full                                 bool          // Its disk has no room for more.
}

const unprimed = -1

func (p *report) encode(w *format.Writer, stream streamID) {
	w.Int32(int32(stream))
	w.Int64(int64(p.durableEnd))
	w.Int64(int64(p.recordedStart))
	w.Int64(int64(p.compacted))
	w.Int64(int64(p.primedAt))
	w.Bool(p.full)
}

func readReport(r *format.Reader) (streamID, report) {
	return readStreamID(r), report{readOffset(r), readOffset(r), readOffset(r), readOffset(r), r.Bool()}
}

// marks are the offsets that a follower takes from its leader.
type marks struct {
	highWatermark, start engine.Offset
	compacted            engine.Offset // By every replica.
}

// A part is one stream's share of a frame.
type part struct {
	stream streamID
	from   engine.Offset // Where the stream's last part ended.
	marks
	payload []byte
}

// encodeHeader goes before a payload of the given size.
func (p *part) encodeHeader(w *format.Writer, size int) {
	w.Int32(int32(p.stream))
	w.Int64(int64(p.from))
	w.Int64(int64(p.highWatermark))
	w.Int64(int64(p.start))
	w.Int64(int64(p.compacted))
	w.Count(size)
}

func cutPart(body []byte) (p part, rest []byte, err error) {
	r := format.NewReader(body)
	p = part{stream: readStreamID(r), from: readOffset(r), marks: marks{readOffset(r), readOffset(r), readOffset(r)}}
	size := int(r.Int32())
	if r.Short() || size < 0 || size > len(body)-partHeaderSize {
		return p, nil, errBadFrame
	}
	p.payload = body[partHeaderSize:][:size]
	return p, body[partHeaderSize+size:], nil
}

// firstBatch cuts a whole, undamaged batch from the front of p.
func firstBatch(p []byte) (batch.Batch, error) {
	if !batch.Plausible(p) || batch.Batch(p).Size() > len(p) {
		return nil, errors.New("bad batch header")
	}
	b := batch.Batch(p[:batch.Batch(p).Size()])
	if !b.Intact() || b.BaseOffset() < 0 || b.NextOffset() <= b.BaseOffset() {
		return nil, fmt.Errorf("bad checksum or offset in the batch at offset %d", b.BaseOffset())
	}
	return b, nil
}
