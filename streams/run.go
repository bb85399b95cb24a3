package streams

import (
	"context"
	"fmt"

	"millrace/streams/internal/member"
	"millrace/streams/internal/task"
)

// Run processes records until ctx ends. It then commits, closes its state, leaves the group and returns nil.
// If that last commit fails it is logged, and the tasks' next owner does the work again.
//
// Run first checks the topics that the application reads and writes, which must exist, and creates its own.
// From then on it rides out rebalances and brokers that fail. It returns an error only for what needs a person:
// a mistake in the topology, a cluster that does not answer at the start, a bad record (a [*RecordError]),
// a refusal by the broker, a topic that was deleted, records that were deleted unread, or a failed disk.
//
// All of the application's functions are called on the goroutine that calls Run. Each call must
// return well within [Config.SessionTimeout], or its transaction times out and is tried again.
func (a *App) Run(ctx context.Context) error {
	c := a.config
	var m *member.Member
	err := a.start(func(plan *task.Plan) (task.Host, error) {
		if c.CommitInterval > c.SessionTimeout/2 {
			return nil, fmt.Errorf("streams: a Config.CommitInterval of %v would let transactions time out; "+
				"keep it within half of Config.SessionTimeout, which is %v", c.CommitInterval, c.SessionTimeout)
		}
		m = member.New(member.Config{
			ID: c.ID, Brokers: c.Brokers, Client: c.Client, Storage: c.Storage, AtLeastOnce: c.AtLeastOnce,
			CommitInterval: c.CommitInterval, SessionTimeout: c.SessionTimeout, Logger: c.Logger.With("application", c.ID),
		}, plan)
		return m.Host(), nil
	})
	if err != nil {
		return err
	}
	switch err := m.Run(ctx); err.(type) { //nolint:errorlint // Only a bare one names the package itself.
	case nil, *RecordError:
		return err
	default:
		return fmt.Errorf("streams: %w", err)
	}
}
