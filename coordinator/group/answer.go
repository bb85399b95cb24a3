package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio"
)

// answer calls done with resp once all that it rests on is committed, or with what
// refusal makes of the reason why it is not. It is a request's last step, because
// done may send the next request.
func answer[R any](c *Coordinator, resp R, refusal func(*kerr.Error) R, done func(R)) {
	if c.closed {
		done(refusal(kerr.NotCoordinator))
		return
	}
	c.host.Committed(func(err *kerr.Error) {
		if err != nil {
			done(refusal(err))
		} else {
			done(resp)
		}
	})
}

// An outbox holds answers until the end of the turn. A rebalance answers many
// members in mid-step, when the group is not ready for their next requests.
type outbox struct {
	loop    *netio.Loop
	task    netio.Task
	answers []func()
}

func (o *outbox) init(c *Coordinator) { o.loop, o.task.Run = c.loop, o.flush }

func (o *outbox) add(answer func()) {
	o.answers = append(o.answers, answer)
	o.loop.Defer(&o.task)
}

func (o *outbox) flush() {
	answers := o.answers
	o.answers = nil
	for _, answer := range answers {
		answer()
	}
}

func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

// itself is the refusal of a request whose whole answer is an error.
func itself(err *kerr.Error) *kerr.Error { return err }
