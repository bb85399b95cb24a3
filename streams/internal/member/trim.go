package member

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/task"
)

const trimInterval = 10 * time.Second

// A trimmer deletes the records of repartition topics once their processing is committed.
type trimmer struct {
	client *kgo.Client
	log    *slog.Logger
	topics map[string]bool

	mu      sync.Mutex
	pending kadm.Offsets
}

func newTrimmer(client *kgo.Client, plan *task.Plan, log *slog.Logger) *trimmer {
	t := &trimmer{client: client, log: log, topics: map[string]bool{}}
	for _, s := range plan.Stages {
		for _, in := range s.Inputs {
			t.topics[in.Topic] = in.Internal
		}
	}
	return t
}

func (t *trimmer) note(committed []offset) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range committed {
		if t.topics[o.topic] {
			t.pending.AddOffset(o.topic, o.partition, o.next, -1)
		}
	}
}

func (t *trimmer) run(ctx context.Context) {
	for sleep(ctx, trimInterval) {
		if err := t.trim(ctx); err != nil && ctx.Err() == nil {
			t.log.Warn("could not trim the repartition topics", "error", err)
		}
	}
}

// trim leaves what fails to the partition's next commit.
func (t *trimmer) trim(ctx context.Context) error {
	t.mu.Lock()
	offsets := t.pending
	t.pending = nil
	t.mu.Unlock()
	if len(offsets) == 0 {
		return nil
	}
	deleted, err := kadm.NewClient(t.client).DeleteRecords(ctx, offsets)
	if err != nil {
		return err
	}
	return deleted.Error()
}
