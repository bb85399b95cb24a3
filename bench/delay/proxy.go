package delay

import (
	"context"
	"net"
	"sync"
	"time"
)

// maxConns bounds the connections that are served at once. The next waits to be accepted.
const maxConns = 64

// A Proxy passes connections on to one address.
type Proxy struct {
	listener net.Listener
	target   string
	oneWay   time.Duration
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Start listens on a port that the kernel picks. Each direction adds half of roundTrip.
func Start(target string, roundTrip time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{listener: listener, target: target, oneWay: roundTrip / 2, stop: stop}
	p.running.Go(func() { p.accept(ctx) })
	return p, nil
}

// Addr is where it listens.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close drops every connection, and waits until nothing runs. A nil Proxy has none.
func (p *Proxy) Close() {
	if p != nil {
		p.stop()
		p.listener.Close()
		p.running.Wait()
	}
}

func (p *Proxy) accept(ctx context.Context) {
	slots := make(chan struct{}, maxConns)
	for {
		slots <- struct{}{}
		conn, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() {
			p.serve(ctx, conn)
			<-slots
		})
	}
}

// serve returns when both directions have ended, or either has failed.
func (p *Proxy) serve(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() {
		near.Close()
		far.Close()
	})
	var both sync.WaitGroup
	for _, l := range []*line{newLine(near, far, p.oneWay), newLine(far, near, p.oneWay)} {
		both.Go(func() { l.read(ctx) })
		both.Go(func() {
			if l.write() != nil {
				hangUp()
			}
		})
	}
	both.Wait()
}
