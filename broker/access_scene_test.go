package broker_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/engine/batch"
)

// startCoordinating returns a secured node whose coordinators serve, and make nobody wait.
func startCoordinating(t *testing.T) *securedNode {
	s := startSecured(t, map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "auto.create.topics.enable": "true",
		"group.initial.rebalance.delay.ms": "0", "group.consumer.assignment.interval.ms": "0",
	})
	eventually(t, "the coordinators", func() bool {
		return s.root.findCoordinator(6, 0, "g").ErrorCode == 0 && s.root.fetchOffsets(8, "g", "").ErrorCode == 0 &&
			s.root.findCoordinator(6, 1, "t").ErrorCode == 0 &&
			askAdmin[*kmsg.ListTransactionsResponse](s.root, 0, &kmsg.ListTransactionsRequest{}).ErrorCode == 0
	})
	return s
}

// exchange returns the answer to req, and the bytes that it came in.
func (a *adminConn) exchange(version int16, req kmsg.Request) (kmsg.Response, []byte) {
	a.Helper()
	req.SetVersion(version)
	a.send(req)
	frame := a.readFrame()
	return decodeFrame(a, req, frame), frame
}

// errorsIn returns each error that an answer has at any depth, once.
func errorsIn(resp kmsg.Response) (found []*kerr.Error) {
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch v = reflect.Indirect(v); {
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
			for _, element := range v.Seq2() {
				walk(element)
			}
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				if field.Name != "ErrorCode" {
					walk(value)
				} else if err := kerr.TypedErrorForCode(int16(value.Int())); err != nil && !slices.Contains(found, err) {
					found = append(found, err)
				}
			}
		}
	}
	walk(reflect.ValueOf(resp))
	return found
}

// wantOnly checks that an answer has that error and no other, or for nil none.
func (a *adminConn) wantOnly(what string, resp kmsg.Response, want *kerr.Error) {
	a.Helper()
	if got := errorsIn(resp); len(got) > 1 || append(got, nil)[0] != want {
		a.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// succeed sends a request that must have no error.
func (a *adminConn) succeed(version int16, req kmsg.Request) kmsg.Response {
	a.Helper()
	resp, _ := a.exchange(version, req)
	if got := errorsIn(resp); len(got) > 0 {
		a.Fatalf("%s: %v", kmsg.NameForKey(req.Key()), got)
	}
	return resp
}

// A scene is the names of a topic, a group, a transactional id and a user. Its owner
// brings each into being when a request first needs it. Without an owner it stays as it is.
type scene struct {
	owner                       *adminConn
	topic, group, txnID, person string

	// serial makes a setting's new value differ from the last scene's.
	serial int

	topicID  [16]byte
	producer *kmsg.InitProducerIDResponse
	memberID string
	begun    bool
}

func newScene(owner *adminConn, prefix string) *scene {
	return &scene{owner: owner, topic: prefix + "topic", group: prefix + "group", txnID: prefix + "txn", person: prefix + "user"}
}

func (c *scene) resource(kind kmsg.ACLResourceType) access.Resource {
	return map[kmsg.ACLResourceType]access.Resource{
		kmsg.ACLResourceTypeTopic: access.Topic(c.topic), kmsg.ACLResourceTypeGroup: access.Group(c.group),
		kmsg.ACLResourceTypeTransactionalId: access.TransactionalID(c.txnID), kmsg.ACLResourceTypeCluster: access.Cluster,
	}[kind]
}

func (c *scene) withTopic() *scene {
	if c.owner != nil && c.topicID == [16]byte{} {
		c.topicID = c.owner.create(c.topic, 1).TopicID
	}
	return c
}

func (c *scene) withRecord() *scene {
	if c.owner != nil {
		c.owner.mustProduce(c.withTopic().topic)
	}
	return c
}

func (c *scene) withOffset() *scene {
	if c.owner != nil {
		c.owner.succeed(9, commitIn(c))
	}
	return c
}

// withJoiner gives the group a classic member that has yet to sync.
func (c *scene) withJoiner() *scene {
	if c.owner != nil && c.memberID == "" {
		c.memberID = c.owner.succeed(3, joinIn(c)).(*kmsg.JoinGroupResponse).MemberID
	}
	return c
}

func (c *scene) withMember() *scene {
	if c.owner != nil {
		c.owner.succeed(3, syncIn(c))
	}
	return c
}

func (c *scene) withConsumer() *scene {
	if c.owner != nil {
		c.owner.succeed(1, consumerJoinIn(c))
	}
	return c
}

func (c *scene) withProducer() *scene {
	if c.owner != nil && c.producer == nil {
		c.producer = c.owner.succeed(4, initProducerIn(c)).(*kmsg.InitProducerIDResponse)
	}
	return c
}

// withTransaction opens one that includes the topic and the group.
func (c *scene) withTransaction() *scene {
	if c.owner != nil && !c.begun {
		c.begun = true
		c.owner.succeed(3, addPartitionsIn(c))
		c.owner.succeed(3, addOffsetsIn(c))
	}
	return c
}

// withOpenBatch leaves a record in an open transaction.
func (c *scene) withOpenBatch() *scene {
	if c.owner != nil {
		c.owner.succeed(11, transactionalProduceIn(c))
	}
	return c
}

// state is all that the owner, a superuser, can learn of the scene and of the cluster's settings.
func (c *scene) state() []byte {
	offsets := func(timestamp int64) kmsg.Request {
		return &kmsg.ListOffsetsRequest{Version: 6, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: c.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
		}}}
	}
	topic, rules := metadataFor(c.topic), describeRulesOf(c.person)
	topic.Version, rules.Version = 12, 3
	settings := []settingsOwner{topicOwner(c.topic), groupOwner(c.group), brokerOwner("")}
	for i := range settings {
		settings[i].ConfigNames = []string{topicSetting, groupSetting, brokerSetting}
	}
	questions := []kmsg.Request{
		topic, rules, offsets(-1), offsets(-2),
		&kmsg.DescribeConfigsRequest{Version: 4, Resources: settings},
		&kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{c.group}},
		&kmsg.ConsumerGroupDescribeRequest{Groups: []string{c.group}},
		&kmsg.OffsetFetchRequest{Version: 7, Group: c.group, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: c.topic, Partitions: []int32{0}}}},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{c.txnID}},
		&kmsg.DescribeUserSCRAMCredentialsRequest{}, &kmsg.DescribeClientQuotasRequest{},
	}
	var answers bytes.Buffer
	for _, req := range questions {
		c.owner.send(req)
	}
	for range questions {
		answers.Write(c.owner.readFrame())
	}
	return answers.Bytes()
}

// The settings that requests in a scene change.
const topicSetting, groupSetting, brokerSetting = "retention.ms", "consumer.session.timeout.ms", "log.retention.ms"

func groupOwner(id string) settingsOwner {
	return settingsOwner{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: id}
}

func describeRulesOf(user string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: new(access.UserPrefix + user),
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

// The requests below fill in the fields of every version.

func produceIn(c *scene) kmsg.Request { return produceBy(c.withTopic(), nil) }

func transactionalProduceIn(c *scene) kmsg.Request {
	c.withTransaction()
	req := produceBy(c, &batch.Producer{ID: c.producer.ProducerID, Epoch: c.producer.ProducerEpoch, Transactional: true})
	req.TransactionID = &c.txnID
	return req
}

func produceBy(c *scene, producer *batch.Producer) *kmsg.ProduceRequest {
	b := batch.Builder{Producer: producer}
	b.Add(batch.Record{Value: []byte("value")})
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: c.topic, TopicID: c.topicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b.Build()}},
	}}}
}

func commitIn(c *scene) kmsg.Request {
	c.withTopic()
	return &kmsg.OffsetCommitRequest{Group: c.group, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: c.topic, TopicID: c.topicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}},
	}}}
}

func joinIn(c *scene) kmsg.Request {
	req := joinRequest(c.group)
	req.InstanceID, req.Protocols[0].Metadata = new("instance"), nil
	return req
}

func syncIn(c *scene) kmsg.Request {
	c.withJoiner()
	return &kmsg.SyncGroupRequest{Group: c.group, MemberID: c.memberID, Generation: 1, ProtocolType: new("test"), Protocol: new("p")}
}

func consumerJoinIn(c *scene) kmsg.Request {
	req := consumerJoin(c.group, "member")
	req.SubscribedTopicNames = []string{c.withTopic().topic}
	return req
}

func consumerJoin(group, member string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: member, RebalanceTimeoutMillis: 3_600_000, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func initProducerIn(c *scene) kmsg.Request {
	return &kmsg.InitProducerIDRequest{TransactionalID: &c.txnID, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1}
}

func addPartitionsIn(c *scene) kmsg.Request {
	p := c.withTopic().withProducer().producer
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: c.txnID, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{toAdd(c.topic, 0)},
	}
}

func addOffsetsIn(c *scene) kmsg.Request {
	p := c.withProducer().producer
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: c.txnID, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Group: c.group}
}

func txnCommitIn(c *scene) kmsg.Request {
	p := c.withTransaction().producer
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: c.txnID, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Group: c.group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: c.topic, TopicID: c.topicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1}}}},
	}
}

func offsetFetchIn(c *scene) kmsg.Request {
	c.withOffset()
	return &kmsg.OffsetFetchRequest{
		Group: c.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: c.topic, Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: c.group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: c.topic, TopicID: c.topicID, Partitions: []int32{0}}},
		}},
	}
}
