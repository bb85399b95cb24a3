package metadata

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"millrace/coordinator/settings"
)

var orders = TopicID{1}

func dirOf(node int32) DirID { return DirID{byte(node)} }

func register(node int32) *RegisterBroker {
	return &RegisterBroker{ID: node, Dirs: []DirID{dirOf(node)}, Formats: Supported}
}

// A story is brokers 1 to 6 and one partition, which starts recorded on 1, 2 and 3
// with a minimum of 2.
type story struct {
	*testing.T
	*Draft
}

func newStory(t *testing.T) story {
	s, replicas := story{t, Empty().Edit()}, []int32{1, 2, 3}
	for node := range int32(6) {
		s.must(register(node + 1))
	}
	s.must(&SetBrokerSettings{Node: AllBrokers, Values: settings.Values{settings.MinInSync: "2"}})
	s.must(&CreateTopic{Name: "orders", ID: orders, Placement: on(replicas)})
	for _, node := range replicas {
		s.must(s.report(node, ReplicaPresent))
	}
	return s
}

func (s story) must(r Record) {
	s.Helper()
	if err := s.Apply(r); err != nil {
		s.Fatalf("%+v: %v", r, err)
	}
}

func (s story) partition() Partition { return s.TopicByID(orders).Partitions[0] }

func (s story) member(node int32) Member {
	p := s.partition()
	home, _ := p.Home(node)
	b, _ := s.Broker(node)
	return Member{node, b.Epoch, home.Since}
}

func (s story) report(node int32, state ReplicaState) Record {
	m := s.member(node)
	return &ReportReplica{Node: node, BrokerEpoch: m.Epoch, Topic: orders, Since: m.Since, State: state, Dir: dirOf(node)}
}

func (s story) alter(resign bool, isr ...int32) *AlterISR {
	p := s.partition()
	r := &AlterISR{Topic: orders, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, Resign: resign}
	for _, node := range isr {
		r.ISR = append(r.ISR, s.member(node))
	}
	return r
}

// record makes the record for a step such as "fence 2" or "move 456". A digit is a broker.
func (s story) record(step string) Record {
	verb, arg, _ := strings.Cut(step, " ")
	var nodes []int32
	for _, digit := range arg {
		nodes = append(nodes, digit-'0')
	}
	m := s.member(first(nodes))
	r := map[string]Record{
		"fence":   &FenceBroker{ID: m.ID, Epoch: m.Epoch},
		"stop":    &FenceBroker{ID: m.ID, Epoch: m.Epoch, Stopping: true},
		"unfence": &UnfenceBroker{ID: m.ID, Epoch: m.Epoch},
		"restart": register(m.ID),
		"wipe":    &RegisterBroker{ID: m.ID, Dirs: []DirID{{0xff}}, Formats: Supported},
		"present": s.report(m.ID, ReplicaPresent),
		"lost":    s.report(m.ID, ReplicaLost),
		"forget":  s.report(m.ID, ReplicaForget),
		"isr":     s.alter(false, nodes...),
		"resign":  s.alter(true, nodes...),
		"move":    &Reassign{Topic: orders, Replicas: nodes, Limit: 4},
		"cancel":  &Reassign{Topic: orders},
		"prefer":  &ElectLeader{Topic: orders},
		"force":   &ElectLeader{Topic: orders, Unclean: true},
		"min":     &SetBrokerSettings{Node: AllBrokers, Values: settings.Values{settings.MinInSync: arg}},
		"ownmin":  &SetTopicSettings{ID: orders, Values: settings.Values{settings.MinInSync: arg}},
		"unclean": &SetTopicSettings{ID: orders, Values: settings.Values{settings.UncleanElection: "true"}},
	}[verb]
	if r == nil {
		s.Fatalf("there is no step %q", step)
	}
	return r
}

// tell takes steps, of which only the last may be refused, and returns the outcome.
func (s story) tell(steps string) string {
	s.Helper()
	list := strings.Split(steps, ", ")
	for _, step := range list[:len(list)-1] {
		s.must(s.record(step))
	}
	if err := s.Apply(s.record(list[len(list)-1])); err != nil {
		return err.Kind.Message
	}
	wantRestorable(s.T, &s.Image)
	return describe(s.partition())
}

// describe gives the leader and its epoch, and each list that is not empty.
func describe(p Partition) string {
	text := fmt.Sprintf("%d@%d", p.Leader, p.LeaderEpoch)
	names := []string{"of", "isr", "eligible", "lost", "adding", "removing", "empty"}
	empty := only(p.Replicas, func(node int32) bool { return !p.recorded(node) })
	for i, nodes := range [][]int32{p.Replicas, p.ISR, p.Eligible, p.Lost, p.Adding, p.Removing, empty} {
		if len(nodes) > 0 {
			text += " " + names[i] + " "
		}
		for _, node := range nodes {
			text += strconv.Itoa(int(node))
		}
	}
	return text
}

// tellAll checks stories that are each a name, the steps and the outcome.
func tellAll(t *testing.T, stories [][3]string) {
	for _, c := range stories {
		t.Run(c[0], func(t *testing.T) {
			if got := newStory(t).tell(c[1]); got != c[2] {
				t.Errorf("after %s\n got %s\nwant %s", c[1], got, c[2])
			}
		})
	}
}

func TestFailover(t *testing.T) {
	tellAll(t, [][3]string{
		{"a follower leaves", "fence 2", "1@0 of 123 isr 13"},
		{"replica order elects, not the ISR's", "isr 13, isr 132, fence 1", "2@1 of 123 isr 32"},
		{"leaving below the minimum", "fence 3, fence 2", "1@0 of 123 isr 1 eligible 2"},
		{"the last leaves too", "fence 3, fence 2, fence 1", "-1@1 of 123 eligible 21"},
		{"one that is behind never leads", "fence 3, fence 2, fence 1, restart 3", "-1@1 of 123 eligible 21"},
		{"an eligible one does", "fence 3, fence 2, fence 1, unfence 2", "2@2 of 123 isr 2 eligible 1"},
		{"and at once if it is running", "isr 1, fence 1", "2@1 of 123 isr 2 eligible 31"},
		{"the minimum ends eligibility", "fence 3, fence 2, restart 3, isr 13", "1@0 of 123 isr 13"},
		{"a crash costs no place", "restart 2, restart 1", "1@1 of 123 isr 123"},
		{"being heard again is not being in sync", "fence 2, unfence 2", "1@0 of 123 isr 13"},
		{"a stopping broker stays fenced", "stop 1, fence 1, unfence 1", "INVALID_REQUEST"},
		{"until it restarts", "stop 1, restart 1, isr 231", "2@1 of 123 isr 231"},
		{"a leader cannot drop itself", "isr 23", "1@0 of 123 isr 123"},
		{"a slow leader leaves", "resign 123", "2@1 of 123 isr 23"},
		{"but not below the minimum", "resign 13", "3@1 of 123 isr 13"},
		{"and only for another", "resign 1", "1@0 of 123 isr 1 eligible 23"},
	})
}

func TestChangesOfTheMinimum(t *testing.T) {
	tellAll(t, [][3]string{
		{"lowering lets the leader commit alone", "isr 1, min 1", "1@0 of 123 isr 1"},
		{"for one topic too", "isr 1, ownmin 1", "1@0 of 123 isr 1"},
		{"the topic's own wins", "ownmin 2, isr 1, min 1", "1@0 of 123 isr 1 eligible 23"},
		{"raising makes nobody eligible", "isr 1, min 1, min 3, fence 1", "-1@1 of 123 eligible 1"},
		{"nor anyone less so", "isr 1, min 3", "1@0 of 123 isr 1 eligible 23"},
		{"an offline partition keeps its candidates", "fence 3, fence 2, fence 1, min 1", "-1@1 of 123 eligible 21"},
		{"it is at most the replicas", "min 5, isr 12, isr 123", "1@0 of 123 isr 123"},
	})
}

func TestLostReplicas(t *testing.T) {
	tellAll(t, [][3]string{
		{"a wiped leader does not lead", "wipe 1", "2@1 of 123 isr 23 lost 1"},
		{"nor the last one standing", "fence 3, fence 2, wipe 1", "-1@1 of 123 eligible 21 lost 1"},
		{"the one before it does", "fence 3, fence 2, wipe 1, restart 2", "2@2 of 123 isr 2 eligible 1 lost 1"},
		{"a disk that comes back", "fence 3, fence 2, wipe 1, restart 1, present 1", "1@2 of 123 isr 1 eligible 2"},
		{"found is not in sync", "lost 1, present 1", "2@1 of 123 isr 23"},
		{"a lost one cannot join", "lost 3, isr 123", "1@0 of 123 isr 12 lost 3"},
		{"nor an empty one", "lost 3, forget 3, isr 123", "1@0 of 123 isr 12 empty 3"},
		{"a repaired one can", "lost 3, forget 3, present 3, isr 123", "1@0 of 123 isr 123"},
		{"forgetting ends eligibility", "fence 3, lost 2, forget 2, fence 1", "-1@1 of 123 eligible 1 empty 2"},
		{"the last files are kept", "fence 3, fence 2, lost 1, forget 1", "INVALID_REQUEST"},
		{"a sound log is not forgotten", "forget 2", "INVALID_REQUEST"},
		{"a directory must be registered", "wipe 1, present 1", "LOG_DIR_NOT_FOUND"},
	})
}

func TestElections(t *testing.T) {
	const offline = "fence 3, fence 2, fence 1, "
	tellAll(t, [][3]string{
		{"preferred", "fence 1, restart 1, isr 231, prefer", "1@2 of 123 isr 231"},
		{"already preferred", "prefer", "ELECTION_NOT_NEEDED"},
		{"preferred is out of sync", "fence 1, restart 1, prefer", "PREFERRED_LEADER_NOT_AVAILABLE"},
		{"unclean with a leader", "force", "ELECTION_NOT_NEEDED"},
		{"unclean with nobody", offline + "force", "ELIGIBLE_LEADERS_NOT_AVAILABLE"},
		{"unclean ends eligibility", offline + "restart 3, force", "3@2 of 123 isr 3"},
		{"a log goes before none", "lost 1, forget 1, move 1234, present 4, fence 2, fence 3, force", "4@4 of 1234 isr 4 adding 4 empty 1"},
		{"an established log goes before a new one", "min 1, isr 1, fence 1, move 421, present 4, force", "2@2 of 4213 isr 2 adding 4 removing 3"},
		{"even if it was found later", "min 1, isr 1, fence 3, fence 1, move 421, present 4, lost 2, present 2, force", "2@2 of 4213 isr 2 adding 4 removing 3"},
		{"an old log goes before a wiped one", "lost 1, forget 1, present 1, min 1, isr 2, fence 2, force", "3@3 of 123 isr 3"},
		{"a lost one starts empty", offline + "wipe 1, force", "1@2 of 123 isr 1 empty 1"},
		{"enabling it elects", offline + "restart 3, unclean", "3@2 of 123 isr 3"},
		{"but eligible comes first", "unclean, isr 13, isr 1, fence 1", "3@1 of 123 isr 3 eligible 1"},
		{"and no setting gives up files", "unclean, " + offline + "wipe 1", "-1@1 of 123 eligible 21 lost 1"},
	})
}

func TestReassignments(t *testing.T) {
	const half = "move 456, present 4, present 5, "
	tellAll(t, [][3]string{
		{"the target comes first", "move 542", "1@0 of 54213 isr 123 adding 45 removing 13 empty 54"},
		{"it waits for every new replica", half + "isr 12345", "1@0 of 456123 isr 12345 adding 456 removing 123 empty 6"},
		{"and then ends", half + "present 6, isr 123654", "4@1 of 456 isr 654"},
		{"the leader stays if it can", "move 412, present 4, isr 1234", "1@0 of 412 isr 124"},
		{"a new order is at once", "move 321", "1@0 of 321 isr 123"},
		{"fewer replicas too", "move 23", "2@1 of 23 isr 23"},
		{"unless that trades a sound one away", "min 1, fence 3, move 13", "1@0 of 132 isr 12 removing 2"},
		{"off a dead node", "fence 3, move 124, present 4, isr 124", "1@0 of 124 isr 124"},
		{"off two", "fence 3, fence 2, move 145, present 4, present 5, isr 145", "1@0 of 145 isr 145"},
		{"not to below the minimum", "fence 3, fence 2, move 234, present 4, isr 14", "1@0 of 2341 isr 14 adding 4 removing 1"},
		{"until that is lowered", "fence 3, fence 2, move 234, present 4, isr 14, min 1", "4@1 of 234 isr 4"},
		{"new replicas do not raise the minimum", "move 1, move 145, present 4, isr 14, isr 1", "1@0 of 145 isr 1 adding 45 empty 5"},
		{"finishing raises it", "move 1, move 14, present 4, isr 14, isr 1", "1@0 of 14 isr 1 eligible 4"},
		{"a removed replica is not eligible", "isr 1, move 1, fence 1", "-1@1 of 1 eligible 1"},
		{"nor when it is added again", "move 12, move 123, fence 2, fence 1", "-1@1 of 123 eligible 21 adding 3 empty 3"},
		{"cancel", half + "isr 1234, cancel", "1@0 of 123 isr 123"},
		{"cancel takes the lead back", half + "isr 1234, prefer, cancel", "1@2 of 123 isr 123"},
		{"cancel while offline", "move 456, fence 3, fence 2, fence 1, cancel", "-1@1 of 123 eligible 21"},
		{"nothing to cancel", "cancel", "NO_REASSIGNMENT_IN_PROGRESS"},
		{"cancel would lose all", half + "isr 145, fence 1, cancel", "INVALID_REPLICA_ASSIGNMENT"},
		{"cancel would leave one copy", half + "isr 145, cancel", "INVALID_REPLICA_ASSIGNMENT"},
		{"cancel would drop the last scraps", "move 1, move 4, present 4, wipe 1, cancel", "INVALID_REPLICA_ASSIGNMENT"},
		{"replace", half + "isr 1234, move 125", "1@0 of 1253 isr 123 adding 5 removing 3"},
		{"replace by the original", half + "move 123", "1@0 of 123 isr 123"},
		{"replace keeps what is needed", half + "isr 145, move 126", "1@0 of 126345 isr 145 adding 6 removing 345 empty 6"},
		{"an unknown broker", "move 127", "INVALID_REPLICA_ASSIGNMENT"},
		{"a broker twice", "move 121", "INVALID_REPLICA_ASSIGNMENT"},
	})
}

func TestLateProposalsAdmitNobodyWhoHasChanged(t *testing.T) {
	for meanwhile, want := range map[string]string{
		"fence 4":                            "1@0 of 123 isr 123",
		"fence 3":                            "1@0 of 123 isr 12",
		"restart 3":                          "1@0 of 123 isr 12",
		"lost 3, forget 3, present 3":        "INVALID_UPDATE_VERSION",
		"restart 1":                          "FENCED_LEADER_EPOCH",
		"fence 1, restart 1, isr 21, prefer": "FENCED_LEADER_EPOCH",
	} {
		s := newStory(t)
		s.tell("isr 12")
		late := s.alter(false, 1, 2, 3)
		s.tell(meanwhile)
		err, got := s.Apply(late), describe(s.partition())
		if err != nil {
			got = err.Kind.Message
		}
		if got != want || s.partition().PartitionEpoch == late.PartitionEpoch || s.Apply(late) == nil {
			t.Errorf("%s: got %s in partition epoch %d, want %s, once", meanwhile, got, s.partition().PartitionEpoch, want)
		}
	}
}

func TestWhatWasSaidOfAReplicaDoesNotApplyToItsSuccessor(t *testing.T) {
	s := newStory(t)
	old, lost := s.member(3), s.report(3, ReplicaLost)
	s.tell("lost 3, forget 3, present 3")
	join := s.alter(false, 1, 2)
	join.ISR = append(join.ISR, old)
	s.must(join)
	if err, got := s.Apply(lost), describe(s.partition()); err == nil || got != "1@0 of 123 isr 12" {
		t.Errorf("got %s, %v", got, err)
	}
}
