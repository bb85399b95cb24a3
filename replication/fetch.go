package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/engine/batch"
)

// A Fetch is what a consumer wants of one partition.
type Fetch struct {
	Offset engine.Offset
	// The epochs that the consumer believes in, or negative ones.
	LeaderEpoch, LastFetchedEpoch batch.Epoch
	MaxBytes                      int
	// AtLeastOne lets the first batch exceed MaxBytes, so that it can be passed.
	AtLeastOne bool
	// Scratch has room for copies of the newest batches, which are only in memory.
	Scratch []byte
	// FromFollower lets an in-sync follower answer (KIP-392).
	FromFollower bool
	// ReadCommitted stops at the last stable offset, and lists the aborted transactions.
	ReadCommitted bool
}

// Fetched is the answer to a Fetch. Its owner must release Records.
type Fetched struct {
	Err                                *kerr.Error
	HighWatermark, StableEnd, LogStart engine.Offset // -1 with most errors.
	Records                            engine.Records
	// More says that committed records follow those returned.
	More bool
	// MustSeek says that records are there, but only Seek can find them.
	MustSeek bool
	// Diverged says that the consumer's log parts from this one at DivergesAt.
	Diverged   bool
	DivergesAt EpochOffset
}

// Refused is the answer to a fetch that failed.
func Refused(code *kerr.Error) Fetched {
	return Fetched{Err: code, HighWatermark: -1, StableEnd: -1, LogStart: -1}
}

// Fetch finds committed batches without any IO. The cursor is the consumer's own.
func (r *Replica) Fetch(c *engine.Cursor, f Fetch) Fetched {
	if code := r.checkReader(&f); code != nil {
		return Refused(code)
	}
	out := Fetched{HighWatermark: r.highWatermark, StableEnd: r.stableEnd, LogStart: r.log.Start()}
	if f.Offset < out.LogStart {
		if r.leader != nil {
			return Refused(kerr.OffsetOutOfRange)
		}
		out.Err = kerr.OffsetOutOfRange // The bounds tell a follower's consumer which end it is off (KIP-392).
		return out
	}
	if f.LastFetchedEpoch >= 0 {
		end := r.epochEnd(f.LastFetchedEpoch)
		if end.Offset < 0 {
			return Refused(kerr.OffsetOutOfRange)
		}
		if end.Epoch < f.LastFetchedEpoch || end.Offset < f.Offset {
			out.Diverged, out.DivergesAt = true, end
			return out
		}
	}
	if f.Offset > r.log.End() {
		return Refused(kerr.OffsetOutOfRange)
	}
	end := r.visibleEnd(f.ReadCommitted)
	if f.Offset >= end {
		*c = engine.Cursor{} // A consumer at the end needs none.
		return out
	}
	if f.AtLeastOne || f.MaxBytes >= batch.HeaderSize {
		var found bool
		from := r.log.SkipEmpty(f.Offset, end)
		out.Records, found = r.log.Read(c, engine.Request{
			From: from, Below: end, MaxBytes: f.MaxBytes, AtLeastOne: f.AtLeastOne, Scratch: f.Scratch, ReadCommitted: f.ReadCommitted,
		})
		if out.MustSeek = !found; out.Records.Blemished {
			return Refused(kerr.KafkaStorageError)
		}
	}
	out.More = out.Records.Next < end
	return out
}

// visibleEnd is the offset below which a consumer may read.
func (r *Replica) visibleEnd(readCommitted bool) engine.Offset {
	if readCommitted {
		return r.stableEnd
	}
	return r.highWatermark
}

// checkReader leaves it to a leader that is sure of its log to say that an offset is too high.
func (r *Replica) checkReader(f *Fetch) *kerr.Error {
	asFollower := f.FromFollower && r.servesAsFollower()
	code := r.CheckLeader(f.LeaderEpoch)
	if asFollower {
		code = r.checkEpoch(f.LeaderEpoch)
	}
	if code == nil && f.Offset > r.log.End() && (asFollower || r.mayHandOver()) {
		code = kerr.OffsetNotAvailable
	}
	return code
}

// servesAsFollower is false for one that has lost touch, whose consumers would wait for nothing.
func (r *Replica) servesAsFollower() bool {
	return r.follower != nil && r.follower.agreed && r.self.InSync
}

// Seek does the IO that a Fetch in this turn asked for. When done runs, fetch
// again. If that still asks for a seek the broker is busy; try again later.
func (r *Replica) Seek(c *engine.Cursor, f Fetch, done func()) {
	from := r.log.SkipEmpty(f.Offset, r.visibleEnd(f.ReadCommitted))
	if f.ReadCommitted {
		r.log.SeekCommitted(c, from, done)
	} else {
		r.log.Seek(c, from, done)
	}
}
