package golden

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
	"millrace/engine/batch"
	"millrace/tools/sim"
)

const (
	admin              = "admin"
	timeout            = 30_000 // Milliseconds.
	checkpointInterval = 10 * time.Second
)

func passwordOf(user string) string { return "password of " + user }

// longSessions keeps members in their groups, in a story and while a fixture is read.
var longSessions = sim.Settings{"group.consumer.session.timeout.ms": "1800000", "group.consumer.max.session.timeout.ms": "1800000"}

// A stage is the cluster of a story, and the requests that the simulator has no words for.
type stage struct {
	*sim.Cluster
	t        *testing.T
	node     *sim.Broker    // The one whose disks are kept.
	mirrored *sim.Partition // The latest.
}

func newStage(t *testing.T, cfg sim.Config) *stage {
	cfg.Seed, cfg.Stopped, cfg.Settings = 1, true, longSessions.With(sim.Settings{
		"controller.quorum.size": "1", "default.replication.factor": "1", "auto.leader.rebalance.enable": "false",
		"offsets.topic.num.partitions": "1", "offsets.topic.replication.factor": "1", "group.initial.rebalance.delay.ms": "0",
		"transaction.state.log.num.partitions": "1", "transaction.state.log.replication.factor": "1",
		"checkpoint.interval.ms": fmt.Sprint(checkpointInterval.Milliseconds()),
	})
	c := sim.New(t, cfg)
	jump := dawn.Sub(c.Clients.Now())
	c.Clients.JumpClock(jump)
	for _, b := range c.Brokers {
		b.JumpClock(jump)
	}
	return &stage{Cluster: c, t: t, node: c.Broker()}
}

// ask makes a request that must succeed.
func (s *stage) ask(req kmsg.Request) kmsg.Response { return s.askOn(s.node.Dial(), req) }

func (s *stage) askOn(conn *sim.Conn, req kmsg.Request) kmsg.Response {
	answer := conn.Ask(req)
	if err := kerr.ErrorForCode(wire.FirstError(answer)); err != nil {
		s.t.Fatalf("%s: %v", kmsg.NameForKey(req.Key()), err)
	}
	return answer
}

func (s *stage) set(kind kmsg.ConfigResourceType, resource, name, value string) {
	s.ask(sim.SetRequest(kind, resource, name, value))
}

func (s *stage) addUser(name string) {
	for _, m := range access.Mechanisms {
		salt := []byte("sixteen bytes of salt for " + name)
		salted, err := m.SaltPassword(passwordOf(name), salt, access.MinIterations)
		check(s.t, err)
		s.ask(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
			Name: name, Mechanism: int8(m), Iterations: access.MinIterations, Salt: salt, SaltedPassword: salted,
		}}})
	}
}

func (s *stage) logIn(user string) *sim.Conn {
	conn := s.NewHost("10.0.2.1").DialSASL(s.node)
	s.askOn(conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	s.askOn(conn, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + passwordOf(user))})
	return conn
}

// addRules makes three, and removes the one that allows deleting.
func (s *stage) addRules(user string) {
	read := kmsg.CreateACLsRequestCreation{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: user + ".", ResourcePatternType: kmsg.ACLResourcePatternTypePrefixed,
		Principal: "User:" + user, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	deny, remove := read, read
	deny.ResourceType, deny.ResourcePatternType = kmsg.ACLResourceTypeGroup, kmsg.ACLResourcePatternTypeLiteral
	deny.Host, deny.PermissionType, remove.Operation = "10.0.9.9", kmsg.ACLPermissionTypeDeny, kmsg.ACLOperationDelete
	s.ask(&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{read, deny, remove}})
	s.ask(&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationDelete, PermissionType: kmsg.ACLPermissionTypeAny,
	}}})
}

func (s *stage) setQuotas(user string) {
	type (
		entity = []kmsg.AlterClientQuotasRequestEntryEntity
		rates  = []kmsg.AlterClientQuotasRequestEntryOp
	)
	s.ask(&kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: entity{{Type: "user", Name: &user}, {Type: "client-id"}},
		Ops: rates{
			{Key: "producer_byte_rate", Value: 1e6}, {Key: "consumer_byte_rate", Value: 2e6},
			{Key: "request_percentage", Value: 37.5}, {Key: "controller_mutation_rate", Value: 4},
		},
	}, {
		Entity: entity{{Type: "ip", Name: new(fmt.Sprint("10.0.9.", len(user)))}},
		Ops:    rates{{Key: "connection_creation_rate", Value: 5}},
	}}})
}

func (s *stage) joinClassic(conn *sim.Conn, group string, topic *sim.Topic) {
	s.NewGroup(group, topic).Offsets() // Waits for the coordinator.
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{topic.Name}}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic.Name, Partitions: []int32{0, 1}}}}
	joined := s.askOn(conn, &kmsg.JoinGroupRequest{
		Version: 5, Group: group, InstanceID: new("instance"), SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: timeout,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}).(*kmsg.JoinGroupResponse)
	s.askOn(conn, &kmsg.SyncGroupRequest{
		Version: 3, Group: group, Generation: joined.Generation, MemberID: joined.MemberID, InstanceID: new("instance"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	})
}

func (s *stage) transactor(id string, version sim.Version) *sim.Transactor {
	return s.NewTransactor(sim.TransactorConfig{ID: id, Version: version, Timeout: time.Hour}).Init()
}

func (s *stage) transact(t *sim.Transactor, p *sim.Partition, value string, fate sim.Fate) {
	t.Send(p, value)
	check(s.t, t.Flush())
	t.End(fate)
	s.AwaitTransactions()
}

// copyBatch appends one record at an offset, as a mirror does to a log that ends at end.
func (s *stage) copyBatch(p *sim.Partition, end, offset int64, value string) {
	var w batch.Builder
	w.Add(batch.Record{Timestamp: s.Now(), Value: []byte(value)})
	b := w.Build()
	b.Place(batch.Offset(offset), 0)
	s.Eventually("the mirror's append", func() error {
		return kerr.ErrorForCode(s.node.Ask(&mirrorwire.AppendRequest{TimeoutMillis: timeout, Partitions: []mirrorwire.AppendPartition{
			{TopicID: p.Topic().ID, ExpectedEnd: end, Batches: b},
		}}).(*mirrorwire.AppendResponse).Partitions[0].ErrorCode)
	})
}

func (s *stage) rewind(p *sim.Partition, offset int64) {
	s.ask(&mirrorwire.RewindRequest{Partitions: []mirrorwire.RewindPartition{{TopicID: p.Topic().ID, LeaderEpoch: p.SeenBy(s.node).LeaderEpoch, Offset: offset}}})
}

func (s *stage) awaitFenced(b *sim.Broker, fenced bool) {
	s.RunUntil("the controller's verdict", func() bool {
		known, _ := s.node.Image().Broker(b.ID)
		return known.Fenced == fenced
	})
}

// awaitSnapshot changes a setting until the metadata log is replaced by a snapshot.
func (s *stage) awaitSnapshot() {
	size := func() int { return len(s.node.ReadFile("/" + metadataLog)) }
	for i, before := 0, 0; size() >= before; i++ {
		before = size()
		s.SetEverywhere("log.segment.bytes", fmt.Sprint(1<<30+i))
	}
}
