package portable

import (
	"context"
	"errors"
	"fmt"
	"io"

	"millrace/netio"
	"millrace/netio/internal/osfs"
)

// laneWidth is how many calls of one sort a loop has on the disk at a time. Each
// may hold a thread.
const laneWidth = 8

// A lane admits laneWidth calls at a time, in the order that they came.
type lane chan struct{}

func newLane() lane { return make(lane, laneWidth) }

func (l lane) pass(ctx context.Context, call func() outcome) outcome {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return call()
	case <-ctx.Done():
		return outcome{err: ctx.Err()}
	}
}

func (d *driver) onFile(a *attempt) outcome {
	op, f := a.op, osfs.Of(a.op)
	switch op.Kind {
	case netio.Read:
		return d.reads.pass(a.ctx, func() outcome { return read(f, op) })
	case netio.Write:
		return d.writes.pass(a.ctx, func() outcome { return moved(f.WriteSome(leading(op.Bufs), op.Pos, op.Flags)) })
	case netio.Flush:
		return d.syncs.pass(a.ctx, func() outcome { return outcome{err: f.Flush(op.Pos, op.Len)} })
	case netio.Sync:
		return d.syncs.pass(a.ctx, func() outcome { return outcome{err: f.Sync()} })
	default:
		panic(fmt.Sprintf("portable: operation of unknown kind %d", op.Kind))
	}
}

func read(f *osfs.File, op *netio.Op) outcome {
	n, err := f.ReadAt(op.Buf, op.Pos)
	if n > 0 || errors.Is(err, io.EOF) {
		err = nil // The loop asks for the rest, and so meets the end or the error itself.
	}
	return outcome{n: n, err: err}
}
