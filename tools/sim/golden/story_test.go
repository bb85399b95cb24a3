package golden

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/tools/sim"
)

// stories each leave the disks of a node that is alone in its cluster.
var stories = map[string]func(*testing.T) disks{"crashed": crashed, "upgraded": upgraded}

// crashed is a node that has done everything, and is killed at work. What the metadata can
// hold is there twice: in the snapshot under the name "early", and in the log as "late".
func crashed(t *testing.T) disks {
	s := newStage(t, sim.Config{Brokers: 2, Founders: 1, Dirs: 2, SASL: true})
	s.node.Start()
	s.addUser(admin)
	s.SetEverywhere("super.users", "User:ANONYMOUS;User:"+admin)
	s.SetEverywhere("acl.mode", "enforce")
	s.administer("early")
	orders := s.CreateTopic("orders", 2, sim.Settings{"internal.segment.bytes": "150000", "message.timestamp.after.max.ms": fmt.Sprint(math.MaxInt64)})
	s.fillSegments(orders.Partitions[0])
	s.compact()
	s.formGroups(orders)
	shared, moving := s.loseSecondNode()
	s.awaitSnapshot()

	s.retireSecondNode(shared, moving)
	s.node.Stop()
	s.node.Start()
	s.administer("late")
	s.relocate(orders.Partitions[0])
	s.dieInTransactions(orders)
	return disksOf(s.node)
}

// upgraded is a node that began in cluster format 1, and stopped cleanly. A segment was
// missing at its last start, and has been put back since.
func upgraded(t *testing.T) disks {
	s := newStage(t, sim.Config{Shards: 1})
	s.node.Formats = metadata.Formats{Min: 1, Max: 1}
	s.node.Start()
	orders := s.CreateTopic("orders", 1)
	p := orders.Partitions[0]
	s.NewGroup("readers", orders).Commit(p.At(0))
	s.NewTransactor(sim.TransactorConfig{ID: "idle", Version: sim.V2}).Init()
	s.awaitSnapshot()
	s.node.Stop()

	s.node.Formats = metadata.Supported
	s.node.Start()
	s.ask(&kmsg.UpdateFeaturesRequest{Version: 2, TimeoutMillis: timeout, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: "millrace.format", MaxVersionLevel: metadata.Supported.Max, UpgradeType: 1},
	}})
	p.Produce(sim.AcksAll, "only in the unplaced file")
	s.node.Kill()

	path := p.Segments()[0]
	segment := s.node.ReadFile(path)
	s.node.RemoveFile(path)
	s.node.Superuser.Name, s.node.Superuser.Password = admin, passwordOf(admin)
	s.node.Start()
	s.node.Stop()
	s.node.WriteFile(path, segment)
	return disksOf(s.node)
}

// administer makes one of everything that an operator can, and takes another back.
func (s *stage) administer(name string) {
	s.addUser(name)
	s.addRules(name)
	s.setQuotas(name)
	s.set(access.TenantResource, name, "prefix", name+".")
	s.set(access.TenantResource, name, "max.partitions", "9")
	s.set(access.TenantResource, name, "max.bytes", "1000000")
	s.set(kmsg.ConfigResourceTypeGroupConfig, name, "consumer.heartbeat.interval.ms", "7000")
	s.set(kmsg.ConfigResourceTypeBroker, "1", "log.retention.bytes", fmt.Sprint(len(name)<<30))

	topic := s.CreateTopic(name+".events", 1, sim.Settings{"message.timestamp.type": "LogAppendTime"})
	topic.Set("retention.ms", "86400000")
	topic.Partitions[0].Produce(sim.AcksAll, name+" event")
	s.ask(&kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: timeout, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic.Name, Count: 2}}})
	s.CreateTopic(name+".deleted", 1).Delete()
	s.mirror(name + ".mirror")
	s.RunUntil("a report of the tenant's bytes", func() bool { return s.node.Image().StoredOn(name, 1) > 0 })
}

// mirror leaves a log with a gap too wide for 32 bits, and a segment that a rewind has truncated.
func (s *stage) mirror(name string) {
	p := s.CreatePartition(name, sim.Settings{"mirror.state": "following", "mirror.source": "east/AQAAAAAAAAAAAAAAAAAAAA/orders", "mirror.trimmed": "0:5"})
	const far = 1 << 33
	s.copyBatch(p, 0, 5, "copied")
	s.copyBatch(p, 6, far, "after a gap")
	s.copyBatch(p, far+1, far+1, "rewound")
	s.rewind(p, far+1)
	s.copyBatch(p, far+1, far+3, "after the rewind")
	s.mirrored = p
}

// fillSegments leaves every codec, a log start inside a segment, and a sealed segment whose
// index has several entries and whose aborts file has one.
func (s *stage) fillSegments(p *sim.Partition) {
	p.Produce(sim.AcksAll, "below the log start")
	producer := s.NewProducer()
	for _, codec := range []sim.Codec{kgo.CodecNone, kgo.CodecGzip, kgo.CodecSnappy, kgo.CodecLz4, kgo.CodecZstd} {
		producer.Codec = codec
		producer.Send(p, fmt.Sprint("first of codec ", codec), fmt.Sprint("second of codec ", codec))
		producer.Flush()
	}
	old := s.transactor("old protocol", sim.V1)
	s.transact(old, p, "aborted in a sealed segment", sim.Aborted)
	s.transact(old, p, "committed in a sealed segment", sim.Committed)
	for _, letter := range "abcde" {
		s.RunFor(time.Second)
		p.Produce(sim.AcksAll, strings.Repeat(string(letter), 40_000))
	}
	_, err := p.DeleteRecords(1)
	check(s.t, err)
}

// compact leaves a rewritten segment, with a gap and a tombstone that is yet to expire.
func (s *stage) compact() {
	p := s.CreatePartition("prices", sim.Settings{"cleanup.policy": "compact", "internal.segment.bytes": "400", "min.cleanable.dirty.ratio": "0"})
	p.Produce(sim.AcksAll, "apple|1:replaced", "pear|2:deleted", "plum|3:kept")
	p.Produce(sim.AcksAll, "apple|4:latest", "pear~5:")
	p.Produce(sim.AcksAll, "fig|6:"+strings.Repeat("f", 250))
	s.RunUntil("a compacted segment", func() bool { return len(s.node.Files("/prices-", "-1.log")) > 0 })
}

// loseSecondNode leaves a fenced broker, an eligible replica, a reassignment and a tombstone.
func (s *stage) loseSecondNode() (shared, moving *sim.Partition) {
	second := s.Node(2)
	second.Start()
	shared = s.CreateOn("shared", []*sim.Broker{second, s.node}, sim.Settings{"min.insync.replicas": "2"})
	shared.Produce(sim.AcksAll, "led by node 2")
	moving = s.CreateOn("moving", []*sim.Broker{s.node})
	doomed := s.CreateOn("doomed", s.Brokers)
	second.Kill()
	s.awaitFenced(second, true)
	doomed.Topic().Delete()
	moving.Reassign(second)
	return shared, moving
}

func (s *stage) retireSecondNode(shared, moving *sim.Partition) {
	second := s.Node(2)
	second.Start()
	s.RunUntil("the move", func() bool { return moving.AllInSync() && slices.Equal(moving.Replicas(), []*sim.Broker{second}) })
	s.CutFromPeers(second)
	s.awaitFenced(second, true)
	s.Heal()
	s.awaitFenced(second, false)
	s.RunUntil("a full ISR", shared.AllInSync)
	shared.Produce(sim.AcksAll, "led by node 1")
	check(s.t, shared.Elect(sim.Preferred))
	shared.MoveTo(s.node)
	moving.MoveTo(s.node)
	s.ask(&kmsg.UnregisterBrokerRequest{BrokerID: second.ID})
	if err := second.AwaitExit(); !errors.Is(err, controller.ErrRemoved) {
		s.t.Fatalf("node 2 exits with %v", err)
	}
}

func (s *stage) relocate(p *sim.Partition) {
	here := slices.Index(s.node.Dirs, p.On(s.node).Dir)
	p.Relocate(s.node, s.node.Dirs[1-here])
}

// dieInTransactions leaves one that is open, with an offset pending, and one that is prepared.
// The open one is in a checkpoint, and all that follows it only in the journal.
func (s *stage) dieInTransactions(orders *sim.Topic) {
	p, other := orders.Partitions[0], orders.Partitions[1]
	s.transact(s.transactor("aborted", sim.V2), p, "aborted in the active segment", sim.Aborted)
	open, prepared := s.transactor("open", sim.V2), s.transactor("prepared", sim.V2)
	open.Send(p, "in the open transaction")
	open.SendOffsets(s.NewGroup("pending", orders), nil, p.At(7))
	check(s.t, open.Flush())
	s.RunFor(2 * checkpointInterval)

	other.Produce(sim.AcksAll, onlyJournaled)
	s.copyBatch(s.mirrored, 1<<33+4, 1<<34, "after a gap that the journal vouches for")
	prepared.Send(other, "in the prepared transaction")
	check(s.t, prepared.Flush())
	before := s.node.Contents("/journals/")
	prepared.StartEnd(sim.Committed)
	s.RunUntil("the decision's write", func() bool { return !maps.Equal(before, s.node.Contents("/journals/")) })
	s.node.Kill()
}

const onlyJournaled = "only in the journal"

// formGroups leaves members of both protocols, and offsets.
func (s *stage) formGroups(orders *sim.Topic) {
	s.joinClassic(s.node.Dial(), "classic", orders)
	s.joinClassic(s.logIn(admin), "classic with a login", orders)
	s.Eventually("an assignment by pattern", func() error {
		beat := s.ask(&kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "consumer", MemberID: "member", RackID: new("rack"), RebalanceTimeoutMillis: timeout,
			SubscribedTopicRegex: new("ord.*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}).(*kmsg.ConsumerGroupHeartbeatResponse)
		if beat.Assignment == nil || len(beat.Assignment.Topics) == 0 {
			return kerr.RebalanceInProgress
		}
		return nil
	})
	s.ask(&kmsg.OffsetCommitRequest{Version: 8, Group: "offsets only", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: orders.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 3, Metadata: new("a note")}, {Partition: 1, Offset: 1, LeaderEpoch: -1}},
	}}})
	s.ask(&kmsg.OffsetDeleteRequest{Group: "offsets only", Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: orders.Name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 1}},
	}}})
}
