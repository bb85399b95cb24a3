package traffic

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"millrace/ci/history"
	"millrace/ci/node"
)

// A Topic is one that every client uses.
type Topic struct {
	Name                 string
	Partitions, Replicas int
	// RetentionBytes, unless zero, lets the brokers drop older records.
	RetentionBytes int64
}

// Config says what the traffic is.
type Config struct {
	Topics []Topic
	// Producers has a Client for each writer.
	Producers []Client
	// Idempotent turns idempotence on where a client's default is off.
	Idempotent bool
	// ConsumerProtocol puts the group on that protocol, in place of the classic one.
	ConsumerProtocol bool
	// Interval is the mean time between a writer's records to each partition.
	Interval time.Duration
}

// Traffic is producers with acks=all, a consumer of the leaders, a consumer of the
// last member's rack, a group whose members come and go, and single commits.
type Traffic struct {
	t       *testing.T
	cluster *node.Cluster
	cfg     Config
	places  []place
	writers []*writer
	writing crew
	reading crew

	mu            sync.Mutex // Guards the fields below, and the writers' lanes.
	partitions    map[place]*history.Partition
	bookmarks     history.Commits
	groupCommits  int
	followerReads int
	fault         error
}

// Start creates the topics, and returns once every writer has had a record acknowledged
// in every partition.
func Start(t *testing.T, c *node.Cluster, cfg Config) *Traffic {
	t.Helper()
	tr := &Traffic{t: t, cluster: c, cfg: cfg, partitions: map[place]*history.Partition{}, bookmarks: history.Commits{}}
	tr.cfg.Topics = nil
	for _, topic := range cfg.Topics {
		topic.Name = c.Prefix + topic.Name
		tr.cfg.Topics = append(tr.cfg.Topics, topic)
		tr.create(topic)
	}
	c.AwaitSettled()
	for _, client := range cfg.Producers {
		tr.addWriter(client)
	}
	tr.writing.begin(t)
	for _, w := range tr.writers {
		tr.writing.run(w.write)
	}
	tr.reading.begin(t)
	tr.startReaders()
	tr.AwaitProgress()
	return tr
}

func (tr *Traffic) create(topic Topic) {
	settings := []string{"segment.bytes=1048576"}
	if topic.RetentionBytes > 0 {
		settings = append(settings, "segment.ms=2000", fmt.Sprint("retention.bytes=", topic.RetentionBytes))
	}
	tr.cluster.Members[0].CreateReplicatedTopic(topic.Name, topic.Partitions, topic.Replicas, settings...)
	for index := range int32(topic.Partitions) {
		p := place{topic.Name, index}
		tr.places = append(tr.places, p)
		tr.partitions[p] = &history.Partition{
			RetentionBytes: topic.RetentionBytes,
			Readers:        []history.Reader{leaderReader: {Name: "the consumer"}, rackReader: {Name: "the rack's consumer"}, groupReader: {Name: "the group", Group: true}},
		}
	}
}

// Prefix begins the name of each of its topics and groups.
func (tr *Traffic) Prefix() string { return tr.cluster.Prefix }

// AwaitProgress waits until every writer has had a record acknowledged in every
// partition that it sent after this call, and a new commit is acknowledged.
func (tr *Traffic) AwaitProgress() {
	tr.t.Helper()
	tr.mu.Lock()
	bookmarks := len(tr.bookmarks)
	for _, w := range tr.writers {
		w.setGoals()
	}
	tr.mu.Unlock()
	tr.await("the clients to go on", func() error {
		for _, w := range tr.writers {
			if err := w.shortOfGoals(); err != nil {
				return err
			}
		}
		if len(tr.bookmarks) == bookmarks {
			return errors.New("no commit is acknowledged")
		}
		return nil
	})
}

// await calls pending under the lock. It fails the test as soon as a client has seen a fault.
func (tr *Traffic) await(what string, pending func() error) {
	tr.t.Helper()
	tr.cluster.Eventually(what, func(context.Context) error {
		tr.t.Helper()
		tr.mu.Lock()
		defer tr.mu.Unlock()
		node.Check(tr.t, tr.fault)
		return pending()
	})
}

// fail keeps the first fault, if err is one. The caller holds the lock.
func (tr *Traffic) fail(err error) {
	if tr.fault == nil && err != nil {
		tr.fault = fmt.Errorf("at %s: %w", time.Now().Format("15:04:05.000"), err)
	}
}

// A crew is goroutines that stop together, at the latest with the test.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) begin(t *testing.T) {
	c.ctx, c.cancel = context.WithCancel(t.Context())
	t.Cleanup(c.stop)
}

func (c *crew) run(work func(context.Context)) { c.running.Go(func() { work(c.ctx) }) }

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
