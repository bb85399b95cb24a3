package delay

import (
	"context"
	"net"
	"time"

	"millrace/bench/internal/alarm"
)

// A line holds at most blocks × blockSize bytes, 16 MiB, which at 5 ms each way would
// bind only above 3 GB/s. Beyond that the sender waits, as for a full TCP window.
const (
	blockSize  = 256 << 10
	blocks     = 64
	maxParcels = 4096
)

// A line is one direction of a connection.
type line struct {
	from, to *net.TCPConn
	delay    time.Duration
	parcels  chan parcel
	free     chan []byte // Blocks that write is done with.
	made     int         // Blocks.
}

// A parcel is what one read gave. The last has no data.
type parcel struct {
	data  []byte
	due   time.Time
	block []byte // Set if data ends it, and so frees it.
}

func newLine(from, to net.Conn, delay time.Duration) *line {
	return &line{
		from: from.(*net.TCPConn), to: to.(*net.TCPConn), delay: delay,
		parcels: make(chan parcel, maxParcels), free: make(chan []byte, blocks),
	}
}

// read takes bytes as soon as they come, so that their delay counts from then.
func (l *line) read(ctx context.Context) {
	defer close(l.parcels)
	var block, room []byte
	for ctx.Err() == nil {
		if len(room) == 0 {
			block = l.nextBlock(ctx)
			room = block
			continue
		}
		n, err := l.from.Read(room)
		p := parcel{data: room[:n], due: time.Now().Add(l.delay)}
		if room = room[n:]; len(room) == 0 {
			p.block = block
		}
		select {
		case l.parcels <- p:
		case <-ctx.Done():
		}
		if err != nil {
			return
		}
	}
}

// nextBlock returns nil if ctx ends first.
func (l *line) nextBlock(ctx context.Context) []byte {
	if len(l.free) == 0 && l.made < blocks {
		l.made++
		return make([]byte, blockSize)
	}
	select {
	case block := <-l.free:
		return block
	case <-ctx.Done():
		return nil
	}
}

// write passes on each parcel when it is due, and then the stream's end.
func (l *line) write() error {
	clock, err := alarm.New()
	if err != nil {
		return err
	}
	defer clock.Close()
	for p := range l.parcels {
		for wait := time.Until(p.due); wait > 0; wait = time.Until(p.due) {
			if err := clock.Sleep(wait); err != nil {
				return err
			}
		}
		if _, err := l.to.Write(p.data); err != nil {
			return err
		}
		if p.block != nil {
			l.free <- p.block
		}
	}
	return l.to.CloseWrite()
}
