package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// adminTimeout is the timeout, in milliseconds, of the requests that take one.
const adminTimeout = 30_000

// A Topic is one whose creation was acknowledged. One made again under the same
// name is another Topic.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions []*Partition

	cluster  *Cluster
	settings Settings
	// What cleanup.policy has allowed at any time.
	compacts, deletes bool
}

// CreateRequest asks for a topic.
func CreateRequest(name string, partitions int32, settings Settings) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(settings[key])})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: adminTimeout, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
}

// CreatePartition creates a topic of one partition.
func (c *Cluster) CreatePartition(name string, settings ...Settings) *Partition {
	c.t.Helper()
	return c.CreateTopic(name, 1, settings...).Partitions[0]
}

// CreateTopic creates a topic.
func (c *Cluster) CreateTopic(name string, partitions int32, settings ...Settings) *Topic {
	c.t.Helper()
	t, err := c.TryCreateTopic(name, partitions, settings...)
	if err != nil {
		c.failf("cannot create topic %s: %v", name, err)
	}
	return t
}

// TryCreateTopic is CreateTopic that returns Kafka's error.
func (c *Cluster) TryCreateTopic(name string, partitions int32, settings ...Settings) (*Topic, error) {
	c.t.Helper()
	t := &Topic{Name: name, cluster: c, settings: Settings{}.With(settings...)}
	t.notePolicy()
	created := c.Broker().Ask(CreateRequest(name, partitions, t.settings)).(*kmsg.CreateTopicsResponse).Topics[0]
	if err := kerr.ErrorForCode(created.ErrorCode); err != nil {
		return nil, err
	}
	t.ID = created.TopicID
	for i := range partitions {
		p := &Partition{Index: i, topic: t, cluster: c, leader: c.Broker()}
		p.sent, p.byKey, p.at = map[string]*sentRecord{}, map[string][]*sentRecord{}, map[int64]*sentRecord{}
		t.Partitions = append(t.Partitions, p)
	}
	c.partitions = append(c.partitions, t.Partitions...)
	return t, t.findLeaders()
}

func (t *Topic) notePolicy() {
	policy := cmp.Or(t.settings["cleanup.policy"], "delete")
	t.compacts = t.compacts || strings.Contains(policy, "compact")
	t.deletes = t.deletes || strings.Contains(policy, "delete")
}

// Compacts reports whether cleanup.policy has ever had compact.
func (t *Topic) Compacts() bool { return t.compacts }

// Set changes one of the topic's settings.
func (t *Topic) Set(name, value string) {
	t.cluster.t.Helper()
	t.settings[name] = value
	t.notePolicy()
	t.cluster.SetTopic(t.Name, name, value)
}

// SetTopic is Topic.Set for a topic that the cluster made itself.
func (c *Cluster) SetTopic(topic, name, value string) {
	c.t.Helper()
	req := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
	c.check(kerr.ErrorForCode(c.Broker().Ask(req).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode))
}

// Describe asks the cluster about a topic, without creating it.
func (c *Cluster) Describe(name string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
	return c.Broker().Ask(req).(*kmsg.MetadataResponse).Topics[0]
}

func (t *Topic) findLeaders() error {
	described := t.cluster.Describe(t.Name)
	for _, p := range described.Partitions {
		if p.Leader > 0 {
			t.Partitions[p.Partition].leader = t.cluster.Brokers[p.Leader-1]
		}
	}
	return kerr.ErrorForCode(described.ErrorCode)
}

// Delete deletes the topic. It may be called again if a crash cut it short.
func (t *Topic) Delete() {
	c := t.cluster
	c.t.Helper()
	retried := t.Partitions[0].state == deleting
	t.become(deleting)
	req := &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: adminTimeout, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: t.ID}}}
	code := c.Broker().Ask(req).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode
	if code != 0 && (!retried || code != kerr.UnknownTopicID.Code) {
		c.failf("cannot delete topic %s: %v", t.Name, kerr.ErrorForCode(code))
	}
	t.become(deleted)
}

func (t *Topic) become(state partitionState) {
	for _, p := range t.Partitions {
		p.state = state
	}
}

// Limit is a numeric setting, or -1 if the test gave none.
func (t *Topic) Limit(setting string) int64 { return t.settings.number(setting, -1) }
