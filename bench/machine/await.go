package machine

import (
	"context"
	"fmt"
	"time"
)

// Await asks done at an interval until it says yes, ctx ends or patience runs out.
func Await(ctx context.Context, what string, interval, patience time.Duration, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v in vain for %s", patience, what)
		}
		if err := Sleep(ctx, interval); err != nil {
			return err
		}
	}
	return nil
}

// Sleep waits for d, or fails when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
