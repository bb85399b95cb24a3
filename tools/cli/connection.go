package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/cli/dial"
)

const (
	maxTopicNameBytes = 249
	retryPause        = 100 * time.Millisecond
)

// A cluster is a client's connection to the brokers, which can say why they do
// not answer.
type cluster struct {
	client   *kgo.Client
	admin    *kadm.Client
	seeds    []string
	clientID string
	timeout  time.Duration
	security *dial.Security
	gate     gate
	// committedOnly ends each partition at its last stable offset, and hides aborted records.
	committedOnly bool
	// dialError is why the latest attempt to connect failed; nil if it did not.
	dialError atomic.Pointer[error]
	reached   atomic.Bool  // Some broker has taken a connection.
	failed    sync.Map     // The addresses to which a connection has failed.
	failures  atomic.Int32 // Their number.

	// direct holds a client for each address that is asked by itself. It needs no
	// Metadata, which is slow in a failover and leaves out fenced nodes.
	direct map[string]*kgo.Client
	// sources are the addresses that a survey tries, in order.
	sources []string
}

func (s *shared) connect(ctx context.Context, extra ...kgo.Opt) (*cluster, error) {
	err := s.resolve(ctx)
	if err != nil {
		return nil, err
	}
	seeds, security := s.target.Seeds, s.target.Security
	c := &cluster{seeds: seeds, clientID: s.target.ClientID, security: security, timeout: s.timeout.Duration, direct: map[string]*kgo.Client{}, sources: seeds}
	c.gate.init(security)
	if c.client, err = c.newClient(c.seeds, &c.gate.main, extra...); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.client)
	c.admin.SetTimeoutMillis(int32(c.timeout.Milliseconds()))
	return c, nil
}

func (c *cluster) newClient(seeds []string, watch *dial.Watch, extra ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.ClientID(c.clientID),
		kgo.MetadataMinAge(retryPause),
		kgo.DisableClientMetrics(),
		kgo.WithHooks(c, watch),
	}
	client, err := kgo.NewClient(slices.Concat(opts, c.security.Options(), extra)...)
	if err != nil {
		return nil, fmt.Errorf("cannot make a client for %s: %w", strings.Join(seeds, ","), err)
	}
	return client, nil
}

// at returns the broker at an address. Requests to it are not retried.
func (c *cluster) at(address string) (*kgo.Broker, error) {
	if c.direct[address] == nil {
		client, err := c.newClient([]string{address}, &c.gate.direct)
		if err != nil {
			return nil, err
		}
		c.direct[address] = client
	}
	return c.direct[address].SeedBrokers()[0], nil
}

func (c *cluster) close() {
	c.client.Close()
	for _, client := range c.direct {
		client.Close()
	}
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (c *cluster) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil {
		c.dialError.Store(nil)
		c.reached.Store(true)
	} else if !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		c.dialError.Store(&err)
		if _, again := c.failed.LoadOrStore(joinPort(broker.Host, int(broker.Port)), nil); !again {
			c.failures.Add(1)
		}
	}
}

// ask runs work on a connection of its own, within the timeout.
func ask[T any](ctx context.Context, s *shared, work func(context.Context, *cluster) (T, error)) (T, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return *new(T), err
	}
	defer c.close()
	return await(ctx, c, work)
}

// changeEach tries change on every name, prints those on which it worked, and
// returns the errors of the rest. It stops early only if no broker answers.
func changeEach[T interface{ rows() table }](cmd *cobra.Command, s *shared, names []string, change func(context.Context, *cluster, string) (T, error)) error {
	c, err := s.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer c.close()
	outcomes, rows := []T{}, table{}
	var failures []error
	for _, name := range names {
		o, err := await(cmd.Context(), c, func(ctx context.Context, c *cluster) (T, error) { return change(ctx, c, name) })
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

// await runs work within the timeout, again if a failover gets in its way, and
// explains a broker that does not answer.
func await[T any](parent context.Context, c *cluster, work func(context.Context, *cluster) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(parent, c.timeout)
	defer cancel()
	defer c.gate.onRejection(func(error) { cancel() })()
	result, err := persist(ctx, c, func() (T, error) { return work(ctx, c) })
	switch {
	case err == nil:
	case parent.Err() != nil:
		err = context.Cause(parent)
	case c.gate.rejection() != nil:
		err = c.gate.rejection()
	case errors.Is(err, context.DeadlineExceeded):
		err = c.silence()
	case errors.Is(err, syscall.ECONNREFUSED) && c.deserted():
		err = fmt.Errorf("%w; start a broker with \"millrace serve\", or name another with --brokers", err)
	}
	return result, err
}

// awaitDone is await for work that has no result.
func awaitDone(ctx context.Context, c *cluster, work func(context.Context, *cluster) error) error {
	_, err := await(ctx, c, func(ctx context.Context, c *cluster) (struct{}, error) { return struct{}{}, work(ctx, c) })
	return err
}

// connected runs a command of several steps, each of which awaits its own answers.
func (s *shared) connected(cmd *cobra.Command, steps func(*cobra.Command, *cluster) error) error {
	c, err := s.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer c.close()
	return steps(cmd, c)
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
func persist[T any](ctx context.Context, c *cluster, work func() (T, error)) (T, error) {
	var previous error
	for {
		result, err := work()
		if err != nil && ctx.Err() != nil {
			return result, cmp.Or(previous, err)
		}
		if !c.mayPass(err) || !pause(ctx) {
			return result, err
		}
		previous = err
	}
}

// deserted reports whether every seed has been tried, and none was there.
func (c *cluster) deserted() bool {
	return !c.reached.Load() && int(c.failures.Load()) >= len(c.seeds)
}

// mayPass reports whether err is of a kind that a failover causes.
func (c *cluster) mayPass(err error) bool {
	if code, answered := errors.AsType[*kerr.Error](err); answered {
		return code.Retriable && code != kerr.UnknownTopicOrPartition
	}
	_, broken := errors.AsType[net.Error](err)
	return !c.deserted() && (broken || kgo.IsRetryableBrokerErr(err))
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
