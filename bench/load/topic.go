package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/dial"
)

const retryDelay = 50 * time.Millisecond

// An admin looks after a run's topic. Each of its methods ends within the timeout.
type admin struct {
	client *kadm.Client
	cfg    *Config
}

func newAdmin(cfg *Config) (*admin, error) {
	client, err := kadm.NewOptClient(clientOptions(cfg, kgo.MetadataMinAge(retryDelay))...)
	if err != nil {
		return nil, err
	}
	client.SetTimeoutMillis(int32(cfg.Timeout.Milliseconds()))
	return &admin{client, cfg}, nil
}

func clientOptions(cfg *Config, more ...kgo.Opt) []kgo.Opt {
	return append(cfg.Security.Options(more...), kgo.SeedBrokers(cfg.Brokers...), kgo.ClientID(dial.ClientID), kgo.DisableClientMetrics())
}

func (a *admin) createTopic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeout)
	defer cancel()
	settings := make(map[string]*string)
	for key, value := range a.cfg.TopicConfig {
		settings[key] = &value
	}
	created, err := a.client.CreateTopic(ctx, int32(a.cfg.Partitions), int16(a.cfg.ReplicationFactor), settings, a.cfg.Topic)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("topic %q exists, and a run writes only to a topic of its own: choose another name", a.cfg.Topic)
	case created.ErrMessage != "":
		err = fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	return fmt.Errorf("creating topic %q: %w", a.cfg.Topic, err)
}

// deleteTopic also works after ctx has ended, since an interrupted run cleans up too.
func (a *admin) deleteTopic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.cfg.Timeout)
	defer cancel()
	if _, err := a.client.DeleteTopic(ctx, a.cfg.Topic); err != nil {
		return fmt.Errorf("topic %q may be left behind: %w", a.cfg.Topic, err)
	}
	return nil
}

// ends lists each partition's end offset.
func (a *admin) ends(ctx context.Context) ([]int64, error) {
	listed, err := a.client.ListEndOffsets(ctx, a.cfg.Topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %q: %w", a.cfg.Topic, err)
	}
	ends := make([]int64, a.cfg.Partitions)
	for p := range ends {
		end, ok := listed.Lookup(a.cfg.Topic, int32(p))
		if !ok {
			return nil, fmt.Errorf("topic %q has no partition %d", a.cfg.Topic, p)
		}
		ends[p] = end.Offset
	}
	return ends, nil
}

// awaitEnds waits until every partition has a leader and ends where d says.
func (a *admin) awaitEnds(ctx context.Context, d *Dataset) error {
	return a.retry(ctx, func(ctx context.Context) error {
		ends, err := a.ends(ctx)
		if err != nil {
			return err
		}
		for p, written := range d.endOffsets() {
			if err := compareCount(ends[p], written); err != nil {
				return fmt.Errorf("%w, by the end offset of partition %d", err, p)
			}
		}
		return nil
	})
}

// leaders returns the address of each partition's leader.
func (a *admin) leaders(ctx context.Context) ([]string, error) {
	addrs := make([]string, a.cfg.Partitions)
	return addrs, a.retry(ctx, func(ctx context.Context) error {
		meta, err := a.client.Metadata(ctx, a.cfg.Topic)
		if err != nil {
			return fmt.Errorf("finding the leaders of %q: %w", a.cfg.Topic, err)
		}
		brokers := make(map[int32]string)
		for _, b := range meta.Brokers {
			brokers[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
		}
		for p := range addrs {
			detail, ok := meta.Topics[a.cfg.Topic].Partitions[int32(p)]
			if addrs[p] = brokers[detail.Leader]; !ok || addrs[p] == "" {
				return fmt.Errorf("partition %d of %q has no leader", p, a.cfg.Topic)
			}
		}
		return nil
	})
}

// retry repeats attempt until it succeeds or the time is up.
func (a *admin) retry(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Timeout)
	defer cancel()
	err := attempt(ctx)
	for err != nil && pause(ctx, retryDelay) {
		// An attempt that the deadline cut short says less than the one before it.
		if next := attempt(ctx); next == nil || !errors.Is(next, context.DeadlineExceeded) && ctx.Err() == nil {
			err = next
		}
	}
	return err
}
