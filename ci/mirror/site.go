package mirror

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// brokerSettings are given to Apache Kafka and to Millrace.
var brokerSettings = []string{
	"auto.create.topics.enable=false",
	"group.initial.rebalance.delay.ms=0",
	"log.cleaner.backoff.ms=200",
	"offsets.topic.num.partitions=3",
	"transaction.max.timeout.ms=86400000",
	"transaction.state.log.num.partitions=3",
}

// A site is a cluster of either make.
type site struct {
	t       *testing.T
	seeds   string
	login   node.Login
	brokers []broker
	// settle waits until every broker serves, with all replicas in sync.
	settle func()

	client *kgo.Client
	admin  *kadm.Client
}

// A broker keeps its data and addresses from one launch to the next.
type broker interface {
	Kill()
	Launch()
}

func startMillrace(t *testing.T, nodes int) *site { return startInRealm(t, nodes, nil) }

func startInRealm(t *testing.T, nodes int, realm *node.Realm) *site {
	args := []string{"--shards", "2", "--memory", "256MiB"}
	for _, setting := range brokerSettings {
		args = append(args, "--set", setting)
	}
	var configs []node.Config
	for range nodes {
		configs = append(configs, node.Config{DataDir: t.TempDir(), Args: args, Realm: realm})
	}
	cluster := node.NewCluster(t, configs...)
	cluster.Start()
	return siteOf(t, cluster)
}

func siteOf(t *testing.T, cluster *node.Cluster) *site {
	s := site{seeds: cluster.Seeds(), login: cluster.Login, settle: cluster.AwaitSettled}
	for _, m := range cluster.Members {
		s.brokers = append(s.brokers, m)
	}
	return s.in(t)
}

// in is the same site, for use by another test.
func (s site) in(t *testing.T) *site {
	s.t = t
	s.client = s.connect()
	s.admin = kadm.NewClient(s.client)
	t.Cleanup(s.client.Close)
	return &s
}

// connect makes a client that is quick to find a new leader. The caller closes it.
func (s *site) connect(opts ...kgo.Opt) *kgo.Client {
	opts = append(opts, kgo.SeedBrokers(strings.Split(s.seeds, ",")...), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }))
	if s.login.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(s.login.TLS), kgo.SASL(s.login.SASL()))
	}
	client, err := kgo.NewClient(append(opts, kgo.AlwaysRetryEOF())...) // Brokers are killed at any moment.
	if err != nil {
		panic(err) // Only options can be wrong, and any goroutine may call this.
	}
	return client
}

// eventually waits until try succeeds, and otherwise fails the test with its last error.
func eventually(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	node.Eventually(t, what, 10*time.Second, try)
}

// create makes a topic with settings written as "key=value", and waits for its leaders.
func (s *site) create(topic string, partitions int32, settings ...string) {
	s.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	eventually(s.t, "the creation of "+topic, func(ctx context.Context) error {
		_, err := s.admin.CreateTopic(ctx, partitions, -1, configs, topic)
		return err
	})
	s.ends(topic)
}

func (s *site) set(topic, key, value string) {
	s.t.Helper()
	eventually(s.t, "a change to "+topic, func(ctx context.Context) error {
		answers, err := s.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
		if err != nil {
			return err
		}
		return answers[0].Err
	})
}

func (s *site) setting(ctx context.Context, topic, key string) (string, error) {
	answers, err := s.admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return "", err
	}
	for _, c := range answers[0].Configs {
		if c.Key == key {
			return c.MaybeValue(), nil
		}
	}
	return "", answers[0].Err
}

// deleteRecords moves the start of a topic's first partition.
func (s *site) deleteRecords(topic string, before int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	eventually(s.t, "the deletion of records from "+topic, func(ctx context.Context) error {
		answers, err := s.admin.DeleteRecords(ctx, offsets)
		if err != nil {
			return err
		}
		return answers.Error()
	})
}

// topics lists all but the internal ones, sorted.
func (s *site) topics() (names []string) {
	s.t.Helper()
	eventually(s.t, "the list of topics", func(ctx context.Context) error {
		details, err := s.admin.ListTopics(ctx)
		names = slices.Sorted(maps.Keys(details))
		return err
	})
	return names
}
