package members

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
)

// connect returns a connection that closes with ctx.
func connect(ctx context.Context, addr string) (*dial.Conn, error) {
	c, err := dial.Security{}.Dial(ctx, addr)
	if err == nil {
		context.AfterFunc(ctx, func() { c.Close() })
	}
	return c, err
}

// refusal is the error for an answer's code, if it has one.
func refusal(req kmsg.Request, code int16) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), kerr.ErrorForCode(code))
}
