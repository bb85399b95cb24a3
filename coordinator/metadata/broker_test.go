package metadata

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

func wantRefusal(t *testing.T, m *Image, r Record, kind *kerr.Error, words string) {
	t.Helper()
	if err := m.Edit().Apply(r); err == nil || !errors.Is(err, kind) || !strings.Contains(err.Reason, words) {
		t.Errorf("%+v: got %v, want %s with %q", r, err, kind.Message, words)
	}
}

func TestRepeatedRegistrationChangesNothing(t *testing.T) {
	r := &RegisterBroker{ID: 1, Incarnation: 7}
	fenced := after(t, Empty(), r, &FenceBroker{ID: 1, Epoch: 1})
	if !bytes.Equal(after(t, fenced, r, &FenceBroker{ID: 1, Epoch: 1}).Snapshot(), fenced.Snapshot()) {
		t.Error("the image changed")
	}
	m := after(t, fenced, &RegisterBroker{ID: 1, Incarnation: 8})
	if b, _ := m.Broker(1); b.Fenced || b.Epoch != 2 || m.BrokersVersion() == fenced.BrokersVersion() {
		t.Errorf("after a restart: %+v", b)
	}
	wantRefusal(t, m, &FenceBroker{ID: 1, Epoch: 1}, kerr.StaleBrokerEpoch, "epoch 1")
}

func TestFormatRisesOnlyWhenAsked(t *testing.T) {
	runs := func(node int32, least, most int16) Record {
		return &RegisterBroker{ID: node, Formats: Formats{least, most}}
	}
	m := after(t, Empty(), runs(1, 1, 2), runs(2, 1, 2), runs(1, 2, 3))
	wantRefusal(t, m, &FinalizeFormat{3}, kerr.InvalidUpdateVersion, "broker 2 supports formats 1 to 2")
	wantRefusal(t, m, &FinalizeFormat{1}, kerr.InvalidUpdateVersion, "cannot go back")
	wantRefusal(t, m, runs(3, 1, 1), kerr.UnsupportedVersion, "format is 2")

	upgraded := after(t, m, runs(2, 2, 3))
	if rolledBack := after(t, upgraded, runs(1, 1, 2)); upgraded.Format() != 2 || rolledBack.Format() != 2 {
		t.Errorf("formats %d and %d", upgraded.Format(), rolledBack.Format())
	}
	wantRefusal(t, after(t, upgraded, &FinalizeFormat{3}), runs(1, 1, 2), kerr.UnsupportedVersion, "format is 3")
}

func TestBrokerLeavesOnlyWhenItHoldsNothing(t *testing.T) {
	m := after(t, Empty(), register(1), register(2), &SetBrokerSettings{Node: 2, Values: settings.Values{"k": "v"}},
		&CreateTopic{Name: "orders", ID: orders, Placement: Placement{slices.Repeat([][]int32{{2}}, 7), 7}})
	wantRefusal(t, m, &UnregisterBroker{2}, kerr.InvalidRequest, "orders-3, orders-4 and 2 more")
	wantRefusal(t, m, &UnregisterBroker{3}, kerr.BrokerIDNotRegistered, "3")
	m = after(t, m, &DeleteTopic{orders}, &UnregisterBroker{2})
	if one, two := slices.Collect(m.Deleted(1)), slices.Collect(m.Deleted(2)); len(one) != 1 || two != nil || m.BrokerSettings(2) != nil {
		t.Errorf("tombstones %v and %v, settings %v", one, two, m.BrokerSettings(2))
	}
	wantRefusal(t, m, &UnregisterBroker{1}, kerr.InvalidRequest, "the only one")
}

func TestFencedBrokerTakesNewReplicasButDoesNotLead(t *testing.T) {
	m := after(t, Empty(), register(1), register(2), &FenceBroker{ID: 1, Epoch: 1})
	wantRefusal(t, m, &CreateTopic{Name: "orders", ID: orders, Placement: on([]int32{1})}, kerr.InvalidReplicaAssignment, "none of those is running")
	m = after(t, m, &CreateTopic{Name: "orders", ID: orders, Placement: on([]int32{1, 2})})
	if p := partitionIn(m); describe(*p) != "2@0 of 12 isr 2 empty 12" || !slices.Equal(m.Offline(p), []int32{1}) {
		t.Errorf("got %s, offline %v", describe(*p), m.Offline(p))
	}
}

func TestLoadFollowsReassignments(t *testing.T) {
	s := newStory(t)
	s.tell("move 421, present 4, isr 1234")
	var got []load
	for b := range s.Brokers() {
		got = append(got, b.load)
	}
	if want := []load{{1, 0}, {1, 0}, {}, {1, 1}, {}, {}}; !slices.Equal(got, want) || s.Successions(4, 2) != 1 || s.successions.Len() != 1 {
		t.Errorf("loads %v, %d successions", got, s.successions.Len())
	}
}

func TestAnEntryCopiesATopicOnce(t *testing.T) {
	const partitions = 100
	old := after(t, Empty(), register(1), &CreateTopic{Name: "orders", ID: orders, Placement: Placement{slices.Repeat([][]int32{{1}}, partitions), partitions}})
	before, d, copies := old.Snapshot(), old.Edit(), map[*Partition]bool{}
	for i := range int32(partitions) {
		if err := d.Apply(&ReportReplica{Node: 1, BrokerEpoch: 1, Topic: orders, Partition: i, Dir: dirOf(1)}); err != nil {
			t.Fatal(err)
		}
		copies[partitionIn(&d.Image)] = true
	}
	frozen := d.Freeze()
	if err := d.Apply(&FenceBroker{ID: 1, Epoch: 1}); err != nil || len(copies) != 1 {
		t.Errorf("%d copies, %v", len(copies), err)
	}
	if !bytes.Equal(old.Snapshot(), before) || partitionIn(frozen).Leader != 1 {
		t.Error("an image changed")
	}
}

func TestSurvivorKeepsWhatItHolds(t *testing.T) {
	for _, c := range []struct {
		steps, want string
		kind        LossKind
	}{
		{"fence 2", "3@1048576 of 3 isr 3", Complete},
		{"fence 2, stop 3", "3@1048576 of 3 isr 3", Complete},
		{"move 345", "3@1048576 of 3 isr 3", Complete},
		{"fence 3", "3@1048576 of 3 isr 3", Behind},
		{"lost 3", "-1@1048576 of 3 lost 3", NoCopy},
		{"move 12", "-1@1048576 of 3 empty 3", NoCopy},
	} {
		s := newStory(t)
		s.tell(c.steps)
		s.must(&SetBrokerSettings{Node: AllBrokers, Values: settings.Values{settings.MinInSync: "2", settings.DefaultFactor: "3"}})
		before := s.partition()
		home, _ := before.Home(3)
		if losses, got := s.Survive(3), describe(s.partition()); got != c.want || !slices.Equal(losses, []Loss{{"orders", orders, 0, c.kind, home.Dir}}) {
			t.Errorf("%s: got %s, %v", c.steps, got, losses)
		}
		s.tell("restart 3")
		if b, _ := s.Broker(3); s.BrokerCount() != 1 || b.Replicas() != 1 || min(b.Epoch, s.NextProducerID()) < idLeap || len(s.BrokerSettings(AllBrokers)) != 1 {
			t.Errorf("%s: %+v of %d, settings %v", c.steps, b, s.BrokerCount(), s.BrokerSettings(AllBrokers))
		}
		if c.kind == NoCopy && s.tell("force") != "3@1048577 of 3 isr 3 empty 3" {
			t.Errorf("%s: an unclean election gives %s", c.steps, describe(s.partition()))
		}
	}
}

func TestSurvivorThatNeverMadeItsLogDoesNotLead(t *testing.T) {
	s := newStory(t)
	partitionIn(&s.Image).Homes[2] = Home{}
	if losses, got := s.Survive(3), describe(s.partition()); losses[0].Kind != NoCopy || got != "-1@1048576 of 3 empty 3" {
		t.Errorf("got %s, %v", got, losses)
	}
}
