package faults

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A moment is when a request of some kind, or its answer, is on its way.
type moment struct {
	Request kmsg.Key
	Answer  bool
}

func (m moment) String() string {
	if m.Answer {
		return "the answer to " + m.Request.Name()
	}
	return m.Request.Name()
}

// A trap waits for a moment.
type trap struct {
	moment
	// drop loses the frame and its connection. Otherwise the wire holds that frame and all after it,
	// on every connection, until it is released.
	drop   bool
	sprung chan struct{}
}

// A wire carries all of one instance's connections, frame by frame.
type wire struct {
	mu   sync.Mutex
	trap *trap
	held chan struct{} // Closed on release.
}

func (w *wire) set(m moment, drop bool) (sprung <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trap = &trap{m, drop, make(chan struct{})}
	return w.trap.sprung
}

// release delivers what was held, even requests whose sender has given up on them.
func (w *wire) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held != nil {
		close(w.held)
	}
	w.trap, w.held = nil, nil
}

// admit reports whether a frame goes on, once it may.
func (w *wire) admit(m moment) bool {
	held, drop := w.spring(m)
	if held != nil {
		<-held
	}
	return !drop
}

func (w *wire) spring(m moment) (held <-chan struct{}, drop bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.trap; t != nil && t.moment == m {
		if drop = t.drop; !drop {
			w.held = make(chan struct{})
		}
		w.trap = nil
		close(t.sprung)
	}
	return w.held, drop
}

// dial is for kgo.Dialer.
func (w *wire) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	broker, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	client, near := net.Pipe()
	asked := make(chan kmsg.Key, 1024) // Answers come in order, and a client has far fewer under way.
	go w.carry(near, broker, func(frame []byte) moment {
		key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
		asked <- key
		return moment{Request: key}
	})
	go w.carry(broker, near, func([]byte) moment { return moment{Request: <-asked, Answer: true} })
	return client, nil
}

func (w *wire) carry(from, to net.Conn, classify func(frame []byte) moment) {
	defer to.Close()
	for {
		frame, err := readFrame(from)
		if err != nil || !w.admit(classify(frame)) {
			return
		}
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}

// readFrame keeps the size in front.
func readFrame(r io.Reader) ([]byte, error) {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return nil, err
	}
	frame := append(size[:], make([]byte, binary.BigEndian.Uint32(size[:]))...)
	_, err := io.ReadFull(r, frame[len(size):])
	return frame, err
}
