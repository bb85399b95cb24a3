package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxTopicNameBytes = 249
	retryPause        = 100 * time.Millisecond
)

// A cluster is a client's connection to the brokers, which can say why they do
// not answer.
type cluster struct {
	client  *kgo.Client
	admin   *kadm.Client
	seeds   []string
	timeout time.Duration
	// dialError is why the latest attempt to connect failed; nil if it did not.
	dialError atomic.Pointer[error]
}

func (s *shared) connect(extra ...kgo.Opt) (*cluster, error) {
	c := &cluster{seeds: s.seeds(), timeout: s.timeout.Duration}
	if len(c.seeds) == 0 || strings.Contains(strings.Join(c.seeds, ","), "://") {
		return nil, fmt.Errorf("--brokers takes HOST:PORT,... of plaintext listeners, not %q", strings.Join(s.brokers, ","))
	}
	opts := []kgo.Opt{
		kgo.SeedBrokers(c.seeds...),
		kgo.ClientID("millrace"),
		kgo.MetadataMinAge(retryPause),
		kgo.DisableClientMetrics(),
		kgo.WithHooks(c),
	}
	var err error
	if c.client, err = kgo.NewClient(append(opts, extra...)...); err != nil {
		return nil, fmt.Errorf("cannot make a client for %s: %w", strings.Join(c.seeds, ","), err)
	}
	c.admin = kadm.NewClient(c.client)
	c.admin.SetTimeoutMillis(int32(c.timeout.Milliseconds()))
	return c, nil
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (c *cluster) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil {
		c.dialError.Store(nil)
	} else if !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		c.dialError.Store(&err)
	}
}

// ask runs work on a connection of its own, within the timeout.
func ask[T any](ctx context.Context, s *shared, work func(context.Context, *cluster) (T, error)) (T, error) {
	c, err := s.connect()
	if err != nil {
		return *new(T), err
	}
	defer c.client.Close()
	return await(ctx, c, func(ctx context.Context) (T, error) { return work(ctx, c) })
}

// changeEach tries change on every name, prints those on which it worked, and
// returns the errors of the rest. It stops early only if no broker answers.
func changeEach[T interface{ rows() table }](cmd *cobra.Command, s *shared, names []string, change func(context.Context, *cluster, string) (T, error)) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.client.Close()
	outcomes, rows := []T{}, table{}
	var failures []error
	for _, name := range names {
		o, err := await(cmd.Context(), c, func(ctx context.Context) (T, error) { return change(ctx, c, name) })
		if err == nil {
			outcomes, rows = append(outcomes, o), append(rows, o.rows()...)
			continue
		}
		failures = append(failures, err)
		if _, answered := errors.AsType[*refusal](err); !answered {
			break
		}
	}
	printErr := s.print(cmd, outcomes, rows)
	return cmp.Or(errors.Join(failures...), printErr)
}

// await runs work within the timeout, and explains a broker that does not answer.
func await[T any](parent context.Context, c *cluster, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(parent, c.timeout)
	defer cancel()
	result, err := work(ctx)
	switch {
	case err == nil:
	case parent.Err() != nil:
		err = context.Cause(parent)
	case errors.Is(err, context.DeadlineExceeded):
		err = c.silence()
	case errors.Is(err, syscall.ECONNREFUSED):
		err = fmt.Errorf("%w; start a broker with \"millrace serve\", or name another with --brokers", err)
	}
	return result, err
}

// silence is the error for brokers that have not answered within the timeout.
func (c *cluster) silence() error {
	err := fmt.Errorf("no answer from %s within %s", strings.Join(c.seeds, ","), c.timeout)
	if dialError := c.dialError.Load(); dialError != nil {
		return fmt.Errorf("%w: %w", err, *dialError)
	}
	return err
}

// partitionCount asks a broker how many partitions a topic has now. With create,
// the broker may create the topic, if its settings allow that.
func (c *cluster) partitionCount(ctx context.Context, topic string, create bool) (int32, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	req.AllowAutoTopicCreation = create
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 {
		return 0, fmt.Errorf("the broker described %d topics when asked for %q", len(resp.Topics), topic)
	}
	if err := kerr.ErrorForCode(resp.Topics[0].ErrorCode); err != nil {
		return 0, topicError(topic, err, "")
	}
	return int32(len(resp.Topics[0].Partitions)), nil
}

// persist repeats work while a leader or a coordinator is on its way. If the time
// runs out in the middle of a try, the refusal before it says more.
func persist[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var previous error
	for {
		result, err := work()
		if err != nil && ctx.Err() != nil {
			return result, cmp.Or(previous, err)
		}
		if !kerr.IsRetriable(err) || errors.Is(err, kerr.UnknownTopicOrPartition) || !pause(ctx) {
			return result, err
		}
		previous = err
	}
}

// pause waits before a retry, and reports whether there is still time for one.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryPause):
		return true
	}
}
