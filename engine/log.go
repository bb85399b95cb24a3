package engine

import (
	"errors"
	"fmt"
	"path/filepath"

	"millrace/engine/batch"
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
	// Policy may be set at any time.
	Policy Policy

	ledger
	store *Store
	dir   string
	err   error // Why the log is offline, apart from its directory failing.

	writer     writer
	tail       tail
	preparer   preparer
	recorded   recordedState
	removal    removal
	compaction compactionState
}

func newLog(s *Store, state ledger) *Log {
	l := &Log{OnChange: func() {}, ledger: state, store: s}
	l.dir = filepath.Join(s.dir.path, logsName, logDirName(l.id, l.topic))
	l.writer.init(l)
	l.tail.init(l)
	l.preparer.init(l)
	return l
}

// String is the partition's name, such as "orders-3".
func (l *Log) String() string { return fmt.Sprintf("%s-%d", l.topic, l.id.Partition) }

// ID names the log.
func (l *Log) ID() LogID { return l.id }

// Start is the offset of the first record that may be read.
func (l *Log) Start() Offset { return l.start }

// End is the offset that the next record will get.
func (l *Log) End() Offset { return l.end }

// DurableEnd is the offset below which every record survives a power cut.
func (l *Log) DurableEnd() Offset { return l.writer.durableEnd }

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
	if err := l.Err(); err != nil {
		return false, err
	}
	return l.preparer.room(size)
}

// Append gives b the next offsets and the leader epoch, in place, and sends it on
// its way to the disk. CheckSequence and Room must have allowed it in this turn.
// The log holds b until DurableEnd has passed it, or the log is no longer Busy.
func (l *Log) Append(b batch.Batch, epoch batch.Epoch) Stored {
	b.Place(l.end, epoch)
	l.record(b, l.store.nowMillis())
	l.writer.add(b)
	l.preparer.stayAhead()
	l.store.checkpointer.noteAppend(l, len(b))
	return Stored{Base: b.BaseOffset(), Next: l.end, MaxTimestamp: b.MaxTimestamp()}
}

func (l *Log) changed() {
	l.tail.wakeWaiters()
	l.OnChange()
	l.removeIfReady()
}

// damaged takes the log offline and leaves its files as they are.
func (l *Log) damaged(cause error) {
	if l.err != nil {
		return
	}
	l.err = fmt.Errorf("%s is offline: %w. Its files in %s are untouched; restore them and restart, or delete the topic", l, cause, l.dir)
	l.store.cfg.Logger.Error("partition offline", "err", l.err)
}
