package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/history"
)

// A reader is an index into a partition's Readers.
type reader int

const (
	leaderReader reader = iota
	rackReader
	groupReader
)

const (
	group = "traffic"
	// memberLife is the mean time until a member of the group is replaced.
	memberLife       = 20 * time.Second
	bookmarkInterval = 200 * time.Millisecond
)

func (tr *Traffic) startReaders() {
	near := tr.cluster.Members[len(tr.cluster.Members)-1].Rack()
	tr.reading.run(func(ctx context.Context) { tr.consume(ctx, leaderReader) })
	tr.reading.run(func(ctx context.Context) {
		tr.consume(ctx, rackReader, kgo.Rack(near), kgo.WithHooks(&followerCounter{Traffic: tr}))
	})
	for range 2 {
		tr.reading.run(func(ctx context.Context) {
			for ctx.Err() == nil {
				tr.beMember(ctx)
			}
		})
	}
	tr.writing.run(tr.commitBookmarks)
}

func (tr *Traffic) consumer(opts ...kgo.Opt) *kgo.Client {
	var topics []string
	for _, topic := range tr.cfg.Topics {
		topics = append(topics, topic.Name)
	}
	return tr.cluster.Client(append(opts, kgo.ConsumeTopics(topics...))...)
}

func (tr *Traffic) consume(ctx context.Context, r reader, opts ...kgo.Opt) {
	client := tr.consumer(opts...)
	defer client.Close()
	for ctx.Err() == nil {
		tr.note(r, client.PollFetches(ctx))
	}
}

// beMember commits what it has read after each poll. A commit may fail, as the coordinator may.
func (tr *Traffic) beMember(ctx context.Context) {
	// A member that cannot leave holds its partitions for a session.
	opts := []kgo.Opt{kgo.ConsumerGroup(tr.Prefix() + group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(10 * time.Second), kgo.HeartbeatInterval(time.Second)}
	if tr.cfg.ConsumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	client := tr.consumer(opts...)
	defer client.CloseAllowingRebalance()
	life, cancel := context.WithTimeout(ctx, memberLife/2+rand.N(memberLife))
	defer cancel()
	for pause(life, 100*time.Millisecond) {
		fetches := client.PollFetches(life)
		tr.note(groupReader, fetches)
		if fetches.NumRecords() > 0 && client.CommitUncommittedOffsets(ctx) == nil {
			tr.mu.Lock()
			tr.groupCommits++
			tr.mu.Unlock()
		}
		client.AllowRebalance()
	}
}

func (tr *Traffic) note(r reader, fetches kgo.Fetches) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.fail(dataLoss(fetches))
	for record := range fetches.RecordsAll() {
		p := place{record.Topic, record.Partition}
		id, err := p.identify(record.Value)
		tr.fail(err)
		h := &tr.partitions[p].Readers[r]
		h.Reads = append(h.Reads, history.Sighting{ID: id, Offset: record.Offset})
	}
}

// dataLoss leaves errors to the client's retries, except the one for a log that has shrunk.
func dataLoss(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if _, ok := errors.AsType[*kgo.ErrDataLoss](failure.Err); ok {
			return failure.Err
		}
	}
	return nil
}

// A followerCounter counts the records that a client gets from others than their leader.
type followerCounter struct {
	*Traffic
	client *kgo.Client
}

func (c *followerCounter) OnNewClient(client *kgo.Client) { c.client = client }

func (c *followerCounter) OnFetchBatchRead(from kgo.BrokerMetadata, topic string, index int32, batch kgo.FetchBatchMetrics) {
	if leader, _, err := c.client.PartitionLeader(topic, index); err == nil && leader >= 0 && leader != from.NodeID {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.followerReads += batch.NumRecords
	}
}

// commitBookmarks commits each time for a new group, since a later commit would hide the loss of an earlier.
func (tr *Traffic) commitBookmarks(ctx context.Context) {
	admin := kadm.NewClient(tr.cluster.Client())
	defer admin.Close()
	p := tr.places[0]
	for n := int64(0); pause(ctx, bookmarkInterval); n++ {
		name, offsets := fmt.Sprint(tr.Prefix(), "bookmark-", n), kadm.Offsets{}
		offsets.AddOffset(p.topic, p.index, n, -1)
		if admin.CommitAllOffsets(ctx, name, offsets) == nil {
			tr.mu.Lock()
			tr.bookmarks[name] = n
			tr.mu.Unlock()
		}
	}
}
