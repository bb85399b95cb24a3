package engine

import (
	"errors"
	"fmt"
	"path/filepath"

	"millrace/engine/batch"
	"millrace/netio"
)

// ErrDeleted is the Err of a log whose Delete was called.
var ErrDeleted = errors.New("the log is deleted")

// A Log is one partition's batches on one disk.
//
// Its methods return at once. Whatever happens later (the durable end moves,
// room is made, a start is recorded, the disk fails) is told through OnChange.
type Log struct {
	// OnChange says that one of the log's getters may have a new answer. It is
	// never called from inside a method of the log.
	OnChange func()
	// OnStaged says that Staged has moved. The round's writes have just been submitted.
	OnStaged func()
	// Policy may be set at any time.
	Policy Policy

	ledger
	store *Store
	dir   string
	err   error // Why the log is offline, apart from its directory failing.

	appended int64

	writer     writer
	tail       tail
	preparer   preparer
	recorded   recordedState
	removal    removal
	compaction compactionState
	scrubbing  scrubState
	hold       hold
	truncation *truncation // Nil unless one is under way.
	// truncations counts those that the ledger has undergone in this run.
	truncations int
	// edition rises whenever truncation or compaction changes what the log has stored.
	edition int
}

func newLog(s *Store, state ledger) *Log {
	l := &Log{OnChange: func() {}, OnStaged: func() {}, ledger: state, store: s}
	l.dir = filepath.Join(s.dir.path, logsName, logDirName(l.id, l.topic))
	l.writer.init(l)
	l.tail.init(l)
	l.preparer.init(l)
	l.removal.log = l
	return l
}

// String is the partition's name, such as "orders-3".
func (l *Log) String() string { return fmt.Sprintf("%s-%d", l.topic, l.id.Partition) }

// ID names the log.
func (l *Log) ID() LogID { return l.id }

// Dir is the data directory that holds the log.
func (l *Log) Dir() *Dir { return l.store.dir }

// Size is the bytes of all its batches.
func (l *Log) Size() int64 { return l.size() }

// Footprint is Size, but at least the space that its full segments were first given.
// So many tiny segments do not pass for a small log.
func (l *Log) Footprint() int64 { return max(l.size(), int64(len(l.segments)-1)*int64(minStep)) }

// Appended is the bytes that it has taken in this run.
func (l *Log) Appended() int64 { return l.appended }

// Start is the offset of the first record that may be read.
func (l *Log) Start() Offset { return l.start }

// End is the offset that the next record will get.
func (l *Log) End() Offset { return l.end }

// DurableEnd is the offset below which every record survives a power cut.
func (l *Log) DurableEnd() Offset { return l.writer.durableEnd }

// Staged is the end of what a round has taken, durable or not. Below it the log can be read.
func (l *Log) Staged() Offset { return l.writer.staged }

// Written is the offset below which batches are in files. From it on they are in memory.
func (l *Log) Written() Offset { return l.tail.start }

// NoteCommitted stores a high watermark. The next checkpoint saves it.
func (l *Log) NoteCommitted(offset Offset) {
	if offset = min(offset, l.end); offset > l.committed && l.err == nil {
		l.committed = offset
		l.store.checkpointer.noteChange(l)
	}
}

// Committed is a lower bound of the high watermark, between Start and End.
func (l *Log) Committed() Offset { return max(l.start, l.committed, l.producers.final) }

// Checkpointed reports whether a checkpoint lists the log, and holds what AdoptProducers
// last changed. If not, OnChange will follow.
func (l *Log) Checkpointed() bool {
	return l.recorded.listed && l.recorded.met == l.recorded.demands && !l.hold.pinned
}

// MaxTimestamp is the greatest timestamp in the log's segments, or -1.
func (l *Log) MaxTimestamp() int64 {
	newest := int64(noTimestamp)
	for _, s := range l.segments {
		newest = max(newest, s.maxTimestamp)
	}
	return newest
}

// Err says why the log takes no more batches and serves no reads, or is nil.
// Batches that were appended before may still become durable; see Busy.
func (l *Log) Err() error {
	if l.err != nil {
		return l.err
	}
	return l.store.dir.Err()
}

// Damaged reports whether the log is offline through damage to it alone. To start
// it afresh, Delete it and then Create it.
func (l *Log) Damaged() bool { return l.err != nil && !l.deleted }

// MarkDamaged takes the log offline until the next start, and leaves its files as they are.
func (l *Log) MarkDamaged(cause error) {
	if l.err != nil {
		return
	}
	l.err = fmt.Errorf("%s is offline: %w. Its files in %s are untouched. Unless another replica repairs it, restore them and restart, or delete the topic; \"millrace inspect\" shows what can be saved", l, cause, l.dir)
	l.store.cfg.Logger.Error("partition offline", "err", l.err)
}

// Busy reports whether the log may still be working on batches given to Append. Once
// it is not, a batch at or above DurableEnd will never be durable.
func (l *Log) Busy() bool {
	return l.tail.op.InFlight() || !l.writer.idle() && l.store.dir.Err() == nil
}

// Room reports whether a batch of that size can be appended now. If not, and
// without an error, room is being made and OnChange will follow. An error refuses
// this batch only; it wraps ErrFull when the disk is the cause.
//
// Disk space is taken here, before a batch has offsets, so a full disk refuses a
// batch cleanly and never fails a write.
func (l *Log) Room(size int) (bool, error) {
	if err := l.Err(); err != nil || l.Truncating() {
		return false, err
	}
	if l.hold.paused {
		return false, l.hold.refusal
	}
	return l.preparer.room(size)
}

// Append gives b the next offsets and the leader epoch, in place, and sends it on
// its way to the disk. CheckSequence or CheckMarker, and Room, must have allowed it in this turn.
// The log holds b until DurableEnd has passed it, or the log is no longer Busy.
func (l *Log) Append(b batch.Batch, epoch batch.Epoch) Stored {
	if b.Control() && len(l.producers.all)/2 >= l.store.cfg.MaxProducers { // No marker is refused for that.
		l.producers.shed()
	}
	b.Place(l.end, epoch)
	l.add(b)
	return Stored{Base: b.BaseOffset(), Next: l.end, MaxTimestamp: b.MaxTimestamp()}
}

// AppendCopy is Append for a batch from another replica or cluster, which keeps its offsets and
// epoch. The caller has checked its CRC and that epochs do not fall, and Room has
// allowed it in this turn.
//
// b may have no records, and may start above End. In a log that holds no batch it may
// also start below End, if it ends above: the source's start lies inside it.
func (l *Log) AppendCopy(b batch.Batch) {
	if b.NextOffset() <= l.end || b.BaseOffset() < l.end && l.active().size > 0 {
		panic(fmt.Sprintf("engine: a copy of [%d, %d) does not follow %s, which ends at %d", b.BaseOffset(), b.NextOffset(), l, l.end))
	}
	l.writer.gaps = l.writer.gaps || b.BaseOffset() != l.end
	l.add(b)
	l.producers.follow(l.copiedProducers())
}

func (l *Log) add(b batch.Batch) {
	l.record(b, l.store.nowMillis())
	l.appended += int64(len(b))
	l.writer.add(b)
	l.preparer.stayAhead()
	l.store.checkpointer.noteAppend(l, len(b))
}

func (l *Log) changed() {
	l.tail.wakeWaiters()
	if l.truncation != nil {
		l.truncation.advance()
	}
	l.hold.changed()
	l.OnChange()
	l.removal.finishIfReady()
}

// still reports whether every batch is durable and written, and no segment is being made.
func (l *Log) still() bool {
	return l.writer.idle() && l.tail.empty() && !l.preparer.running && l.store.compactor.log != l
}

// background is Store.background for work that names the log's files. Delete waits
// for it, since another log may take those names afterwards.
func (l *Log) background(class netio.JobClass, work, done func()) {
	l.removal.users++
	l.store.background(class, work, func() {
		l.removal.users--
		done()
		l.removal.finishIfReady()
	})
}
