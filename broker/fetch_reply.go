package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/stats"
	"millrace/broker/wire"
	"millrace/netio"
)

// Records in a file are read into the response, so that it leaves in one send, when a
// partition has up to inlineRange bytes and while the total is below inlineTotal.
// The rest leave by sendfile.
const (
	inlineRange = 32 << 10
	inlineTotal = 1 << 20
)

// readCommitted is an isolation level.
const readCommitted = 1

func (f *fetcher) readsCommitted() bool { return f.req.IsolationLevel == readCommitted }

// A fetchReply turns what a tour has found into a response.
type fetchReply struct {
	fetcher *fetcher
	resp    wire.FetchResponse
	listed  []*fetchEntry // Parallel to resp.Partitions.

	buf      []byte
	reads    []netio.Op
	reading  int
	readDone func(int, error)
	err      error
}

func (r *fetchReply) init(f *fetcher) { r.fetcher, r.readDone = f, r.read }

// refuse answers a request whose session is wrong.
func (r *fetchReply) refuse(err *kerr.Error) {
	r.resp = wire.FetchResponse{ErrorCode: err.Code, Partitions: r.resp.Partitions[:0]}
	r.listed = nil
	r.encode()
}

func (r *fetchReply) send() {
	f := r.fetcher
	f.session.withholdRevoked(f.tour.found)
	r.resp = wire.FetchResponse{
		SessionID: f.session.id, ReadCommitted: f.readsCommitted(),
		Partitions: r.resp.Partitions[:0], Endpoints: r.resp.Endpoints[:0],
	}
	if r.listed = f.tour.found; f.session.full { // The tour found every entry, in some order.
		r.listed = f.session.entries
	}
	room := 0
	if f.conn.shard.memory.plentiful() {
		room = inlineTotal
	}
	for _, e := range r.listed {
		p := e.answer(f.conn.solo.header.Version)
		if p.ErrorCode != 0 && f.conn.solo.header.Version >= wire.FetchLeadersSince {
			p.Leader = f.conn.leaderHint(e.id, p.ErrorCode, &r.resp.Endpoints)
		}
		if inFile := e.found.Records.Len; inFile <= min(inlineRange, room) {
			room -= inFile
		} else {
			p.Spliced = inFile
		}
		r.resp.Partitions = append(r.resp.Partitions, p)
		e.told = boundsOf(&e.found)
	}
	r.encode()
}

func (e *fetchEntry) answer(version int16) wire.FetchedPartition {
	found := &e.found
	err := found.Err
	if err == kerr.KafkaStorageError && version < fetchStorageErrorSince || err == kerr.OffsetNotAvailable && version < fetchFollowerSince {
		err = kerr.NotLeaderForPartition
	}
	return wire.FetchedPartition{
		Topic: e.topic, Index: e.id.Partition, ErrorCode: codeOf(err),
		HighWatermark: int64(found.HighWatermark), LastStableOffset: int64(found.StableEnd), LogStartOffset: int64(found.LogStart),
		Diverged: found.Diverged, DivergingEpoch: int32(found.DivergesAt.Epoch), DivergingEnd: int64(found.DivergesAt.Offset),
		Redirected: e.redirect != noRedirect, ReadReplica: e.redirect, RecordsLen: found.Records.Size(), Aborted: found.Records.Aborted,
	}
}

// encode writes the response around its records, and reads the inline ones into place.
func (r *fetchReply) encode() {
	c := r.fetcher.conn
	size := r.resp.Size(c.solo.header)
	if !c.affords(size) {
		r.abandon(nil)
		return
	}
	if c.meter.on {
		c.meter.Fetched(c.shard.loop.Elapsed(), size+r.spliced())
		r.resp.ThrottleMillis = c.meter.throttleMillis()
	}
	r.buf = r.resp.Append(c.shard.memory.get(size)[:0], c.solo.header)
	for i, e := range r.listed { // A session would keep them, outside the budget.
		r.resp.Partitions[i].Aborted, e.found.Records.Aborted = nil, nil
	}
	r.reads = slices.Grow(r.reads[:0], len(r.listed)) // It must not move once they are submitted.
	for i, e := range r.listed {
		p, records := &r.resp.Partitions[i], &e.found.Records
		copy(r.buf[p.At+records.Len-p.Spliced:], records.Copied)
		if records.Len > p.Spliced {
			r.reads = append(r.reads, netio.Op{Kind: netio.Read, File: records.File, Pos: records.Pos, Buf: r.buf[p.At:][:records.Len], Done: r.readDone})
			c.shard.loop.Submit(&r.reads[len(r.reads)-1])
		}
	}
	r.fetcher.releaseScratch()
	if r.reading = len(r.reads); r.reading == 0 {
		r.finish()
	}
}

func (r *fetchReply) spliced() (bytes int) {
	for i := range r.resp.Partitions {
		bytes += r.resp.Partitions[i].Spliced
	}
	return bytes
}

func (r *fetchReply) read(_ int, err error) {
	r.err = cmp.Or(r.err, err)
	if r.reading--; r.reading == 0 {
		r.finish()
	}
}

func (r *fetchReply) finish() {
	c := r.fetcher.conn
	if r.err != nil {
		c.abort() // The client comes back, and is told that the partition is offline.
		r.abandon(r.err)
		return
	}
	r.count()
	for i, e := range r.listed {
		if p := &r.resp.Partitions[i]; p.Spliced == 0 {
			e.found.Records.Release(c.shard.loop)
		} else {
			c.out.splices = append(c.out.splices, splice{p.At, e.found.Records.Range})
		}
	}
	c.out.send(r.buf)
	r.buf, r.fetcher.state = nil, resting
	if r.fetcher.session.evicted {
		c.dropFetcher()
	}
	c.endSolo()
}

func (r *fetchReply) count() {
	s, code := r.fetcher.conn.shard, r.resp.ErrorCode
	for i, e := range r.listed {
		p := &r.resp.Partitions[i]
		if code = cmp.Or(code, p.ErrorCode); p.RecordsLen > 0 {
			s.countTraffic(e.id.Topic, stats.Traffic{RecordsOut: uint64(e.found.Records.Next - e.want.Offset), BytesOut: uint64(p.RecordsLen)})
		}
	}
	if s.counters.Requests[kmsg.Fetch]++; code != 0 {
		s.counters.Fail(kmsg.Fetch, code)
	}
}

// abandon frees the reply of a connection that is being closed. readErr belongs to
// the reads that did not fill their buffers.
func (r *fetchReply) abandon(readErr error) {
	c, reads := r.fetcher.conn, r.reads
	for i, e := range r.listed {
		records := &e.found.Records
		if readErr != nil && records.Len > r.resp.Partitions[i].Spliced {
			if reads[0].Moved() < records.Len {
				records.Failed(c.shard.loop, readErr)
			}
			reads = reads[1:]
		}
		records.Release(c.shard.loop)
	}
	r.fetcher.releaseScratch()
	c.shard.memory.put(r.buf)
	r.buf = nil
	c.endSolo()
}
