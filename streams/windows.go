package streams

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"millrace/streams/internal/window"
)

// Windows says how to cut a stream by event time. Make one with [Tumbling], [Hopping] or [Sessions].
// All of its durations must be whole milliseconds.
//
// A window closes by stream time, which is the latest event time that the step has seen in the partition,
// under any key. Only records move it, so the last windows of a quiet partition stay open. A record is left
// out of a window that has closed, and [Stats].Late counts it once for each.
type Windows struct {
	size, advance, gap time.Duration
	grace, retain      time.Duration
	sessions, final    bool
}

// Tumbling returns windows of one size that follow each other from the Unix epoch on.
// Each includes its start and not its end, and closes when stream time reaches its end.
func Tumbling(size time.Duration) Windows { return Hopping(size, size) }

// Hopping is like [Tumbling], but a window starts every advance, so a record is in about size/advance
// of them. That must be from 1 to 10,000.
func Hopping(size, advance time.Duration) Windows { return Windows{size: size, advance: advance} }

// Sessions returns windows that hold a key's records for as long as they are at most gap apart. A session
// runs from its first record to its last, both included, and closes when stream time is more than gap past
// its end. A record that bridges two open sessions merges them.
func Sessions(gap time.Duration) Windows { return Windows{gap: gap, sessions: true} }

// Grace keeps windows open for d longer, for records that come out of order. The default is none.
func (w Windows) Grace(d time.Duration) Windows {
	w.grace = d
	return w
}

// Final makes one result for each key and window, when it closes, in place of one for every update.
// Such a result has no headers.
func (w Windows) Final() Windows {
	w.final = true
	return w
}

// Retain keeps a window for [WindowTable.Get] until d of stream time after it closes.
// By default it is deleted as it closes.
func (w Windows) Retain(d time.Duration) Windows {
	w.retain = d
	return w
}

const maxWindowsPerRecord = 10_000

func (w Windows) check() error {
	if err := checkDurations(w.size, w.advance, w.gap, w.grace, w.retain); err != nil {
		return err
	}
	switch {
	case w.sessions && w.gap == 0:
		return errors.New("the gap of sessions must be more than zero")
	case w.sessions:
		return nil
	case w.size == 0 || w.advance == 0:
		return errors.New("the size and advance of windows must be more than zero")
	case w.advance > w.size:
		return fmt.Errorf("windows of %v every %v would leave records out; the advance must not exceed the size", w.size, w.advance)
	case (w.size-1)/w.advance >= maxWindowsPerRecord:
		return fmt.Errorf("windows of %v every %v would put a record in more than %d; use a longer advance",
			w.size, w.advance, maxWindowsPerRecord)
	}
	return nil
}

func checkDurations(durations ...time.Duration) error {
	for _, d := range durations {
		if d < 0 || d%time.Millisecond != 0 {
			return fmt.Errorf("a duration must be whole milliseconds and not negative, unlike %v", d)
		}
	}
	return nil
}

func (w Windows) spec() window.Spec {
	return window.Spec{
		Size: w.size.Milliseconds(), Advance: w.advance.Milliseconds(), Gap: w.gap.Milliseconds(),
		Grace: w.grace.Milliseconds(), Retain: w.retain.Milliseconds(), Final: w.final,
	}
}

// Windowed is a key in a window. Its times are in UTC. Only a session includes its End.
type Windowed[K any] struct {
	Key        K
	Start, End time.Time
}

func windowed[K any](key K, span window.Span) Windowed[K] {
	return Windowed[K]{key, time.UnixMilli(span.Start).UTC(), time.UnixMilli(span.End).UTC()}
}

// WindowedKey returns the codec of the keys that a [WindowTable] writes, which is that of Kafka Streams:
// the key, a session's end, and then the start, with each time as eight big-endian bytes of Unix
// milliseconds. The inner key alone chooses the partition.
func WindowedKey[K any](codec Codec[K], windows Windows) Codec[Windowed[K]] {
	return newWindowedCodec(codec, windows)
}

func newWindowedCodec[K any](inner Codec[K], windows Windows) windowedCodec[K] {
	return windowedCodec[K]{inner: inner, size: windows.size.Milliseconds(), sessions: windows.sessions}
}

type windowedCodec[K any] struct {
	inner    Codec[K]
	size     int64
	sessions bool
}

func (c windowedCodec[K]) Append(dst []byte, w Windowed[K]) ([]byte, error) {
	dst, err := c.inner.Append(dst, w.Key)
	return c.appendSpan(dst, window.Span{Start: w.Start.UnixMilli(), End: w.End.UnixMilli()}), err
}

func (c windowedCodec[K]) appendSpan(dst []byte, span window.Span) []byte {
	if c.sessions {
		dst = binary.BigEndian.AppendUint64(dst, uint64(span.End))
	}
	return binary.BigEndian.AppendUint64(dst, uint64(span.Start))
}

func (c windowedCodec[K]) spanSize() int {
	if c.sessions {
		return 16
	}
	return 8
}

func (c windowedCodec[K]) Decode(data []byte) (Windowed[K], error) {
	n := len(data) - c.spanSize()
	if n < 0 {
		return Windowed[K]{}, fmt.Errorf("a windowed key is at least %d bytes, not %d", c.spanSize(), len(data))
	}
	span := window.Span{Start: int64(binary.BigEndian.Uint64(data[len(data)-8:]))}
	if c.sessions {
		span.End = int64(binary.BigEndian.Uint64(data[n:]))
	} else {
		span.End = window.Later(span.Start, c.size)
	}
	if span.Start < 0 || span.End < span.Start {
		return Windowed[K]{}, fmt.Errorf("%d to %d ms is not a window", span.Start, span.End)
	}
	key, err := c.inner.Decode(data[:n:n])
	return windowed(key, span), err
}

func (c windowedCodec[K]) partitionKey(encoded []byte) []byte {
	return partitionKey(c.inner, encoded[:len(encoded)-c.spanSize()])
}
