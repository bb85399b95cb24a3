package controller

import (
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// everyChange has one of each kind, in order.
var everyChange = []Change{
	chore{&metadata.ConfirmRemoved{Node: 1, ID: metadata.TopicID{2}}},
	CreateTopic{Name: metadata.OffsetsTopic, Partitions: 5, ReplicationFactor: 3, internal: true},
	storeDefaults{settings.Values{settings.MinInSync: "2"}},
	CreateTopic{Name: "t", Partitions: Default, Assignments: []Assignment{{0, []int32{1, 2}}}, Settings: []settings.Edit{{Name: "a", Value: new("")}, {Name: "b"}}},
	AddPartitions{Name: "t", Total: 2, Replicas: [][]int32{}},
	DeleteTopic{Name: new("t"), Damaged: true},
	AlterSettings{Resource: Resource{GroupResource, "\xff"}, Replace: true},
	ElectLeader{Topic: "t", Partition: 1, Unclean: true},
	Reassign{Topic: "t", Replicas: []int32{}, KeepFactor: true},
	RemoveBroker{ID: 3},
	FinalizeFormat{Version: 2},
	CreateRule{reading("a", "t")},
	DeleteRules{access.Filter{Type: 2, Name: new(""), Pattern: 2, Host: new("*"), Operation: 1, Permission: 1}},
	SetCredential{"a", loginOf(1)},
	DeleteCredential{"a", access.SHA512},
	installSuperuser{metadata.User{Name: "a", Logins: []metadata.Login{loginOf(2)}}},
	AlterQuotas{access.Entity{User: access.Part{Scope: access.Default}}, []QuotaEdit{{"request_percentage", 0.1, false}, {Key: "k", Remove: true}}},
	Rewind{Name: "t", ID: metadata.TopicID{1}, Partition: 2, LeaderEpoch: 3, Offset: 4},
}

var sampleAnswer = answer{
	index: 7,
	outcomes: []Outcome{
		{Err: metadata.Errorf(kerr.InvalidRequest, "no"), Repeat: true},
		{Topic: &TopicSummary{"t", metadata.TopicID{1}, 2, 3, settings.Values{"a": "b"}}},
		{Deleted: []access.Rule{reading("a", "t")}},
	},
	quorum: Quorum{1, 2, 3, []QuorumMember{{Node: 1, RaftID: 2, Addr: "a:1", Voter: true, Match: 3, LastHeard: time.UnixMilli(4)}}},
}

func TestEveryChangeAndAnswerCrossesTheWire(t *testing.T) {
	want := Request{Changes: everyChange, ValidateOnly: true}
	m, got, err := decodeRequest(encodeRequest(&call{Request: want}, 1))
	if err != nil || !reflect.DeepEqual(got, want) || len(m.Changes) != len(changeCodecs) {
		t.Fatalf("got %+v: %v", got, err)
	}
	for i, c := range m.Changes {
		if int(c.Kind) != i {
			t.Errorf("%T has kind %d, not %d", everyChange[i], c.Kind, i)
		}
	}
	id, a, err := decodeAnswer(encodeAnswer(9, sampleAnswer))
	if err != nil || id != 9 || !reflect.DeepEqual(a, sampleAnswer) || a.outcomes[0].Err.Kind != kerr.InvalidRequest {
		t.Errorf("got %+v: %v", a, err)
	}
}

// A node of format 1 reads exactly these bytes.
func TestAnswerWithoutDeletedRulesHasTheFirstLayout(t *testing.T) {
	got := hex.EncodeToString(encodeAnswer(9, answer{index: 7, outcomes: []Outcome{{Repeat: true}}}))
	if want := "09000700" + "02000001" + "00000000" + "00"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzRequest also plans what decodes, as a leader would.
func FuzzRequest(f *testing.F) {
	for _, change := range everyChange {
		f.Add(encodeRequest(&call{Request: only(change)}, 1))
	}
	draft := metadata.Empty().Edit()
	for id := range int32(3) {
		_ = draft.Apply(metadata.Broker{ID: id, Formats: metadata.Supported}.Registration())
	}
	image, limits := draft.Freeze(), settings.Static{}.Node()
	f.Fuzz(func(t *testing.T, body []byte) {
		_, req, err := decodeRequest(body)
		if err != nil {
			return
		}
		ids := byte(0)
		b := &batch{plan: &planner{Draft: image.Edit(), limits: &limits, most: clusterBounds, random: func(p []byte) { ids++; p[1] = ids }}}
		p := &pending{Request: req, reply: func(answer) {}}
		if b.add(p); len(p.outcomes) != len(req.Changes) {
			t.Fatalf("%d outcomes for %d changes", len(p.outcomes), len(req.Changes))
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add(encodeAnswer(9, sampleAnswer))
	f.Fuzz(func(t *testing.T, body []byte) {
		id, first, err := decodeAnswer(body)
		if err != nil {
			return
		}
		if _, second, err := decodeAnswer(encodeAnswer(id, first)); err != nil || len(first.outcomes) != len(second.outcomes) {
			t.Fatalf("%+v became %+v: %v", first, second, err)
		}
	})
}
