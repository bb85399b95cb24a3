package metadata

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

func after(t testing.TB, m *Image, records ...Record) *Image {
	t.Helper()
	d := m.Edit()
	for _, r := range records {
		if err := d.Apply(r); err != nil {
			t.Fatalf("%+v: %v", r, err)
		}
	}
	return d.Freeze()
}

func on(replicas ...[]int32) Placement { return Placement{Replicas: replicas, Limit: 4} }

// history has the records that a cluster without failures needs.
func history() []Record {
	return []Record{
		&RegisterBroker{ID: 1, Endpoints: []Endpoint{{"a", 9092, Plaintext}}, Rack: "r"},
		&RegisterBroker{ID: 2},
		&CreateTopic{Name: "a.b", ID: TopicID{1}, Placement: on([]int32{1, 2})},
		&AddPartitions{ID: TopicID{1}, From: 1, Placement: on([]int32{2, 1})},
		&SetTopicSettings{ID: TopicID{1}, Values: settings.Values{"retention.ms": "5"}},
		&CreateTopic{Name: "gone", ID: TopicID{2}, Placement: on([]int32{1, 2})},
		&DeleteTopic{ID: TopicID{2}},
		&ConfirmRemoved{Node: 1, ID: TopicID{2}},
		&SetBrokerSettings{Node: AllBrokers, Values: settings.Values{"log.roll.ms": "7"}},
		&ReserveProducerIDs{Node: 2, BrokerEpoch: 2, Count: 10},
	}
}

// firstFormat goes on to a record of each other kind in format 1, and leaves no field of its snapshot unused.
func firstFormat() []Record {
	id, dir := TopicID{1}, DirID{3}
	return append(history(),
		&SetGroupSettings{Group: "g", Values: settings.Values{"k": "v"}, Limit: 2},
		&RegisterBroker{3, []Endpoint{{"c", 1, Plaintext}}, "r", "c:2", 4, []DirID{dir}, Formats{0, 1}, 1 << 63, 5},
		&RegisterBroker{ID: 4},
		&UnregisterBroker{ID: 4},
		&FinalizeFormat{},
		&AlterISR{Topic: id, Leader: 1, ISR: []Member{{2, 2, 0}}, Resign: true},
		&Reassign{Topic: id, Partition: 1, Replicas: []int32{3, 2}, Limit: 4},
		&ReportReplica{Node: 3, BrokerEpoch: 3, Topic: id, Partition: 1, Since: 1, Dir: dir},
		&ReportReplica{Node: 3, BrokerEpoch: 3, Topic: id, Partition: 1, Since: 2, State: ReplicaLost},
		&UnfenceBroker{ID: 2, Epoch: 2},
		&FenceBroker{ID: 2, Epoch: 2, Stopping: true},
		&ElectLeader{Topic: id, Unclean: true},
	)
}

// everyKind does the same for the present format.
func everyKind() []Record {
	return append(firstFormat(),
		&RegisterBroker{ID: 5, Endpoints: []Endpoint{{"e", 1, SASLSSL}}},
		&AddRules{[]access.Rule{reading("a", "t"), reading("b", "t")}},
		&RemoveRules{[]access.Rule{reading("b", "t")}},
		&SetUser{userWith("a", 1), [32]byte{7}},
		&InstallSuperuser{SetUser{User: userWith("r", 2)}, settings.Values{settings.ACLMode: "enforce", settings.SuperUsers: "User:r"}},
		&SetQuotas{access.Entity{User: access.Part{Scope: access.Named, Name: "a"}, ClientID: access.Part{Scope: access.Default}}, access.Rates{1, 0, 2.5}},
		&SetTenant{access.Tenant{Name: "a", Prefix: "a.", MaxPartitions: 3, MaxBytes: 4}},
		&ReportStored{Node: 1, Tenant: "a", Bytes: 5},
	)
}

func TestRecordsBuildTheImage(t *testing.T) {
	m := after(t, Empty(), history()...)
	topic := m.Topic("a.b")
	if topic == nil || topic != m.TopicByID(TopicID{1}) || m.TopicCount() != 1 || m.NextProducerID() != 10 {
		t.Fatalf("topic %+v of %d, next producer %d", topic, m.TopicCount(), m.NextProducerID())
	}
	if got := m.TopicSettings(topic, 1, settings.Static{}); got.RetentionMillis != 5 || got.SegmentMillis != 7 || m.BrokerSettingsVersion() != 1 {
		t.Errorf("settings %+v", got)
	}
	if one, two := slices.Collect(m.Deleted(1)), slices.Collect(m.Deleted(2)); len(one) != 0 || !slices.Equal(two, []TopicID{{2}}) {
		t.Errorf("tombstones: %v and %v", one, two)
	}
}

func TestRestartedBrokerLeadsInANewEpoch(t *testing.T) {
	old := after(t, Empty(), append(history(), &CreateTopic{Name: "other", ID: TopicID{3}, Placement: on([]int32{2})})...)
	m := after(t, old, &RegisterBroker{ID: 1})
	if p := m.Topic("a.b").Partitions; p[0].LeaderEpoch != 1 || p[0].PartitionEpoch != 1 || p[1].LeaderEpoch != 0 {
		t.Errorf("partitions %+v", p)
	}
	if b, _ := m.Broker(1); b.Epoch != 3 || b.Replicas() != 2 {
		t.Errorf("broker %+v", b)
	}
	if m.Topic("other") != old.Topic("other") {
		t.Error("a topic that did not change has a new pointer")
	}
}

func TestPreconditions(t *testing.T) {
	m, one, both := after(t, Empty(), history()...), []int32{1}, []int32{1, 2}
	for record, want := range map[Record]*kerr.Error{
		&CreateTopic{Name: "a.b", ID: TopicID{9}, Placement: on(one)}:         kerr.TopicAlreadyExists,
		&CreateTopic{Name: "a_b", ID: TopicID{9}, Placement: on(one)}:         kerr.InvalidTopicException,
		&CreateTopic{Name: "../x", ID: TopicID{9}, Placement: on(one)}:        kerr.InvalidTopicException,
		&CreateTopic{Name: "x", ID: TopicID{1}, Placement: on(one)}:           kerr.InvalidRequest,
		&CreateTopic{Name: "x", ID: TopicID{2}, Placement: on(one)}:           kerr.InvalidRequest,
		&CreateTopic{Name: "x", ID: TopicID{9}, Placement: on(one, one, one)}: kerr.PolicyViolation,
		&AddPartitions{ID: TopicID{1}, From: 1, Placement: on(both)}:          kerr.InvalidPartitions,
		&AddPartitions{ID: TopicID{1}, From: 2, Placement: on(one)}:           kerr.InvalidReplicaAssignment,
		&DeleteTopic{ID: TopicID{2}}:                                          kerr.UnknownTopicID,
		&SetBrokerSettings{Node: 3}:                                           kerr.BrokerIDNotRegistered,
		&ReserveProducerIDs{Node: 2, BrokerEpoch: 1, First: 10, Count: 1}:     kerr.StaleBrokerEpoch,
		&ReserveProducerIDs{Node: 2, BrokerEpoch: 2, First: 9, Count: 1}:      kerr.InvalidRequest,
	} {
		if err := m.Edit().Apply(record); err == nil || !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", record, err, want)
		}
	}
}

func drawRecord(t *rapid.T) Record {
	node := rapid.Int32Range(1, 3)
	id := TopicID{rapid.ByteRange(0, 4).Draw(t, "id")}
	placement := on(rapid.SliceOfN(rapid.SliceOfN(node, 1, 2), 0, 2).Draw(t, "replicas")...)
	values := settings.Values{"segment.ms": rapid.StringN(0, 2, -1).Draw(t, "value")}
	n, name := node.Draw(t, "node"), rapid.SampledFrom([]string{"a", "b", ""}).Draw(t, "owner")
	return rapid.SampledFrom([]Record{
		&RegisterBroker{ID: n, Dirs: []DirID{id}},
		&FenceBroker{ID: n, Epoch: int64(n)},
		&UnfenceBroker{ID: n, Epoch: int64(n)},
		&UnregisterBroker{ID: n},
		&AlterISR{Topic: id, Leader: n, Resign: true},
		&ReportReplica{Node: n, BrokerEpoch: int64(n), Topic: id, State: ReplicaLost},
		&ElectLeader{Topic: id, Unclean: true},
		&Reassign{Topic: id, Replicas: rapid.SliceOfN(node, 0, 2).Draw(t, "target"), Limit: 4},
		&CreateTopic{Name: rapid.SampledFrom([]string{"a.b", "a_b", "c"}).Draw(t, "name"), ID: id, Placement: placement, Settings: values},
		&AddPartitions{ID: id, From: n, Placement: placement},
		&SetTopicSettings{ID: id, Values: values},
		&DeleteTopic{ID: id},
		&ConfirmRemoved{Node: n, ID: id},
		&SetBrokerSettings{Node: n, Values: values},
		&ReserveProducerIDs{Node: n, BrokerEpoch: int64(n), Count: 1},
		&AddRules{[]access.Rule{reading("a", "t"), reading("b", name)}},
		&RemoveRules{[]access.Rule{reading("b", name)}},
		&SetUser{userWith(name, id[0]), [32]byte{id[0]}},
		&SetUser{User: User{Name: name}},
		&InstallSuperuser{SetUser{User: userWith(name, id[0])}, settings.Values{settings.ACLMode: "audit", settings.SuperUsers: "User:" + name}},
		&SetQuotas{access.Entity{User: access.Part{Scope: access.Named, Name: name}}, access.Rates{float64(n - 2)}},
		&SetTenant{access.Tenant{Name: name, Prefix: rapid.SampledFrom([]string{"a", "a.", "a_", "c", ""}).Draw(t, "prefix"), MaxPartitions: n}},
		&ReportStored{Node: n, Tenant: name, Bytes: int64(id[0])},
	}).Draw(t, "record")
}

// One image is kept in memory; its twin goes through a snapshot before every
// record, and gets the record through its encoding.
func TestReplayAndSnapshotsGiveTheSameImage(t *testing.T) {
	start := after(t, Empty(), &RegisterBroker{ID: 1}, &RegisterBroker{ID: 2})
	rapid.Check(t, func(t *rapid.T) {
		m := start
		for range 40 {
			record, before := drawRecord(t), m.Snapshot()
			restored, err := Restore(before)
			decoded, decodeErr := DecodeRecords(EncodeRecords([]Record{record}))
			if err != nil || decodeErr != nil {
				t.Fatal(err, decodeErr)
			}
			live, twin := m.Edit(), restored.Edit()
			refusal, twinRefusal := live.Apply(record), twin.Apply(decoded[0])
			switch {
			case fmt.Sprint(refusal) != fmt.Sprint(twinRefusal) || !bytes.Equal(live.Snapshot(), twin.Snapshot()):
				t.Fatalf("the twins differ: %v and %v", refusal, twinRefusal)
			case refusal != nil && !bytes.Equal(live.Snapshot(), before):
				t.Fatalf("a refused record had an effect: %v", refusal)
			case !bytes.Equal(m.Snapshot(), before):
				t.Fatal("an old image changed")
			}
			m = live.Freeze()
		}
	})
}

func TestImagesAreReadWhileTheNextIsMade(t *testing.T) {
	m := after(t, Empty(), &RegisterBroker{ID: 1})
	var readers sync.WaitGroup
	for i := range 300 {
		m = after(t, m, &CreateTopic{Name: fmt.Sprint(i), ID: TopicID{1, byte(i), byte(i >> 8)}, Placement: Placement{[][]int32{{1}}, 300}})
		image := m
		readers.Go(func() {
			if got := len(slices.Collect(image.Edit().Topics())); got != i+1 {
				t.Errorf("image %d has %d topics", i, got)
			}
		})
	}
	readers.Wait()
}
