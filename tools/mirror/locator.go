package mirror

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A locator finds leaders for many partitions at once, as after a failover, with few requests.
type locator struct {
	side   *Side
	mu     sync.Mutex
	asked  time.Time
	layout Layout
	err    error
}

// locate answers from a layout that was asked for after the call began.
func (l *locator) locate(ctx context.Context, name string, id TopicID, index int32) (Place, error) {
	called := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.asked.Before(called) && sleep(ctx, time.Until(l.asked.Add(minBackoff))) {
		bounded, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		l.asked = time.Now()
		l.layout, l.err = l.side.Layout(bounded)
	}
	t, found := l.layout.Topics[name]
	switch {
	case l.err != nil:
		return Place{}, l.err
	case !found || t.ID != id || int(index) >= len(t.Partitions):
		return Place{}, kerr.UnknownTopicOrPartition
	case t.Partitions[index].Leader == "":
		return Place{}, kerr.LeaderNotAvailable
	}
	return t.Partitions[index], nil
}
