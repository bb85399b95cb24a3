package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errGrown makes the member commit and start over, which checks the topics again.
var errGrown = errors.New("a topic has gained partitions")

type leader struct{ broker, epoch int32 }

// A watch follows the topics' leaders, and notices when a topic is deleted or grown.
type watch struct {
	client   *kgo.Client
	topics   map[string]*topic
	patience time.Duration // For a broker that is behind, and does not know a topic yet.

	known   atomic.Pointer[map[partitionID]leader]
	asked   chan struct{}
	missing map[string]time.Time // Since when.
}

func newWatch(client *kgo.Client, topics map[string]*topic, patience time.Duration) *watch {
	w := &watch{client: client, topics: topics, patience: patience, asked: make(chan struct{}, 1), missing: map[string]time.Time{}}
	w.known.Store(&map[partitionID]leader{})
	return w
}

func (w *watch) leaders() map[partitionID]leader { return *w.known.Load() }

// refresh asks for the next look to come soon.
func (w *watch) refresh() { offer(w.asked, struct{}{}) }

// run returns nil when ctx ends, and otherwise what became of a topic.
func (w *watch) run(ctx context.Context) error {
	for {
		if err := w.look(ctx); err != nil && !isDoubt(err) {
			return err
		}
		if !sleep(ctx, retryDelay) {
			return nil
		}
		select {
		case <-w.asked:
		case <-time.After(w.patience / 4):
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *watch) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.patience/2) // The broker that is asked may hang.
	defer cancel()
	described, err := describe(ctx, w.client, slices.Collect(maps.Keys(w.topics)))
	if err != nil {
		return err
	}
	leaders := map[partitionID]leader{}
	for name, t := range w.topics {
		if err := w.compare(t, described[name]); err != nil {
			return err
		}
		for _, p := range described[name].Partitions {
			if p.Leader >= 0 {
				leaders[partitionID{name, p.Partition}] = leader{p.Leader, p.LeaderEpoch}
			}
		}
	}
	w.known.Store(&leaders)
	return nil
}

func (w *watch) compare(t *topic, now kmsg.MetadataResponseTopic) error {
	err := kerr.ErrorForCode(now.ErrorCode)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		if w.missing[t.name].IsZero() {
			w.missing[t.name] = time.Now()
		}
		if time.Since(w.missing[t.name]) > w.patience {
			return fmt.Errorf("topic %s was deleted while the application ran", t.name)
		}
		return nil
	}
	delete(w.missing, t.name)
	switch {
	case err != nil:
		return failed("describing topic "+t.name, err)
	case now.TopicID != t.id:
		return fmt.Errorf("topic %s was deleted and created again while the application ran", t.name)
	case len(now.Partitions) > int(t.partitions):
		return errGrown
	}
	return nil
}

// describe asks a broker about topics, past the client's cache.
func describe(ctx context.Context, client *kgo.Client, names []string) (map[string]kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, failed("describing topics", err)
	}
	described := map[string]kmsg.MetadataResponseTopic{}
	for _, t := range resp.Topics {
		if t.Topic != nil {
			described[*t.Topic] = t
		}
	}
	for _, name := range names {
		if _, ok := described[name]; !ok {
			return nil, failed("describing topic "+name, errUnanswered)
		}
	}
	return described, nil
}
