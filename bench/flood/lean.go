package flood

import (
	"context"
	"time"

	"millrace/bench/dial"
	"millrace/bench/machine"
)

// Obedient has one request in flight, and waits out each throttle.
func Obedient(ctx context.Context, f *Flood) error { return f.obey(ctx, machine.Sleep) }

func (f *Flood) obey(ctx context.Context, pause func(context.Context, time.Duration) error) error {
	r := f.newRequest()
	return f.connected(ctx, func(c *dial.Conn) (err error) {
		for err == nil {
			var throttle time.Duration
			if throttle, err = r.ask(c); err == nil {
				err = pause(ctx, throttle)
			}
		}
		return err
	})
}

// Deaf ignores the throttle. It does not even wait for answers, so it is held only by a
// broker that does not read.
func Deaf(ctx context.Context, f *Flood) error {
	r := f.newRequest()
	return f.connected(ctx, func(c *dial.Conn) (err error) {
		sending := make(chan struct{})
		go func() {
			defer close(sending)
			for err := error(nil); err == nil; { // Receiving fails too, and says more.
				err = c.Send(r.frame)
			}
		}()
		for err == nil {
			_, err = r.receive(c)
		}
		c.Abort()
		<-sending
		return err
	})
}

// Reconnecting ignores the throttle too, and leaves a muted connection behind: it
// connects and logs in anew for each request.
func Reconnecting(ctx context.Context, f *Flood) (err error) {
	for r := f.newRequest(); err == nil; {
		err = f.connected(ctx, func(c *dial.Conn) error {
			_, err := r.ask(c)
			return err
		})
	}
	return err
}

// connected lends use a new connection. When ctx ends it is reset, or the kernel would go on
// feeding the broker from its buffers.
func (f *Flood) connected(ctx context.Context, use func(*dial.Conn) error) error {
	c, err := f.cfg.Security.Dial(ctx, f.cfg.Addr)
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, c.Abort)()
	return use(c)
}
