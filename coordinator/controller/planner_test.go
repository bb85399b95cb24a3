package controller

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// A testPlanner makes changes on a draft, with no log and no loop.
type testPlanner struct {
	*planner
	t *testing.T
}

// newTestPlanner registers brokers from 1 up, one for each letter of racks.
func newTestPlanner(t *testing.T, racks string) testPlanner {
	random := rand.NewChaCha8([32]byte{})
	p := testPlanner{&planner{
		Draft: metadata.Empty().Edit(), node: 1, voters: 1, keeper: new(keeper), most: clusterBounds,
		random: func(b []byte) { _, _ = random.Read(b) },
	}, t}
	p.given(nil)
	for i, rack := range racks {
		p.register(int32(i+1), string(rack))
	}
	return p
}

func (p testPlanner) given(values map[string]string) {
	static, err := settings.ParseStatic(values)
	if err != nil {
		p.t.Fatal(err)
	}
	p.static, p.limits = static, new(static.Node())
}

var testDirID = metadata.DirID{1}

func (p testPlanner) register(node int32, rack string) {
	p.record(&metadata.RegisterBroker{ID: node, Rack: rack, Dirs: []metadata.DirID{testDirID}, Formats: metadata.Formats{Min: 1, Max: 1}})
}

func (p testPlanner) fence(node int32) {
	b, _ := p.Broker(node)
	p.record(&metadata.FenceBroker{ID: node, Epoch: b.Epoch})
}

// record applies records, and returns how many there were.
func (p testPlanner) record(records ...metadata.Record) int {
	p.t.Helper()
	for _, r := range records {
		if err := p.Apply(r); err != nil {
			p.t.Fatalf("%+v: %v", r, err)
		}
	}
	return len(records)
}

// want makes a change, which must be refused with kind, or succeed if that is nil.
func (p testPlanner) want(change Change, kind *kerr.Error) {
	p.t.Helper()
	var outcome Outcome
	if p.try(change, &outcome); (outcome.Err == nil) != (kind == nil) || kind != nil && !errors.Is(outcome.Err, kind) {
		p.t.Fatalf("%+v: got %v, want %v", change, outcome.Err, kind)
	}
}

func (p testPlanner) create(name string, partitions, factor int) []metadata.Partition {
	p.t.Helper()
	p.want(CreateTopic{Name: name, Partitions: int32(partitions), ReplicationFactor: int16(factor)}, nil)
	return p.Topic(name).Partitions
}

// catchUp brings every running replica of a topic into its ISR.
func (p testPlanner) catchUp(name string) {
	p.t.Helper()
	for i := range p.Topic(name).Partitions {
		id, old := p.Topic(name).ID, p.Topic(name).Partitions[i]
		var isr []metadata.Member
		for j, node := range old.Replicas {
			b, _ := p.Broker(node)
			if home := old.Homes[j]; !home.Recorded() {
				p.record(&metadata.ReportReplica{Node: node, BrokerEpoch: b.Epoch, Topic: id, Partition: int32(i), Since: home.Since, Dir: testDirID})
			}
			isr = append(isr, metadata.Member{ID: node, Epoch: b.Epoch, Since: p.Topic(name).Partitions[i].Homes[j].Since})
		}
		p.alterISR(name, i, isr, false)
	}
}

func (p testPlanner) alterISR(name string, index int, isr []metadata.Member, resign bool) {
	p.t.Helper()
	now := p.Topic(name).Partitions[index]
	p.record(&metadata.AlterISR{
		Topic: p.Topic(name).ID, Partition: int32(index), Leader: now.Leader, LeaderEpoch: now.LeaderEpoch, PartitionEpoch: now.PartitionEpoch,
		ISR: isr, Resign: resign,
	})
}

func TestPartitionChangesGetKafkasErrors(t *testing.T) {
	p := newTestPlanner(t, "aaaa")
	p.create("orders", 1, 2)
	p.want(ElectLeader{Topic: "other"}, kerr.UnknownTopicOrPartition)
	p.want(ElectLeader{Topic: "orders", Partition: -1}, kerr.UnknownTopicOrPartition)
	p.want(ElectLeader{Topic: "orders"}, kerr.ElectionNotNeeded)
	p.want(Reassign{Topic: "orders", Partition: 1, Replicas: []int32{1}}, kerr.UnknownTopicOrPartition)
	p.want(Reassign{Topic: "orders"}, kerr.NoReassignmentInProgress)
	p.want(Reassign{Topic: "orders", Replicas: []int32{}}, kerr.InvalidReplicaAssignment)
	p.want(Reassign{Topic: "orders", Replicas: []int32{3}, KeepFactor: true}, kerr.InvalidReplicationFactor)
	p.want(Reassign{Topic: "orders", Replicas: []int32{3, 4}, KeepFactor: true}, nil)
	p.want(Reassign{Topic: "orders", Replicas: []int32{4, 3}, KeepFactor: true}, nil)
	p.want(ElectLeader{Topic: "orders"}, kerr.PreferredLeaderNotAvailable)
	p.want(Reassign{Topic: "orders", KeepFactor: true}, nil)

	p.given(map[string]string{"max.partitions": "1"})
	p.create("other", 1, 2)
	p.want(Reassign{Topic: "orders", Replicas: []int32{1, 3}}, kerr.PolicyViolation)
	p.want(Reassign{Topic: "orders", Replicas: []int32{2, 1}}, nil)
}

func TestDeadBrokerIsEmptiedAndRemoved(t *testing.T) {
	p := newTestPlanner(t, "aaa")
	p.create("orders", 1, 2)
	p.fence(1)
	p.want(Reassign{Topic: "orders", Replicas: []int32{3, 2}}, nil)
	p.want(RemoveBroker{1}, kerr.InvalidRequest)
	p.catchUp("orders")
	p.want(RemoveBroker{1}, nil)
	p.want(RemoveBroker{1}, kerr.BrokerIDNotRegistered)
	if got := p.Topic("orders").Partitions[0]; !slices.Equal(got.ISR, []int32{2, 3}) || p.BrokerCount() != 2 {
		t.Errorf("got %+v on %d brokers", got, p.BrokerCount())
	}
}

func TestFormatIsFinalizedOnceEveryBrokerHasIt(t *testing.T) {
	p := newTestPlanner(t, "aa")
	for node := range int32(2) {
		p.want(FinalizeFormat{1}, nil)
		p.want(FinalizeFormat{2}, kerr.InvalidUpdateVersion)
		p.record(&metadata.RegisterBroker{ID: node + 1, Formats: metadata.Formats{Min: 1, Max: 2}})
	}
	p.want(FinalizeFormat{2}, nil)
	p.want(FinalizeFormat{1}, kerr.InvalidUpdateVersion)
}
