package differential

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

// A fleet is well-behaved members of a KIP-848 group on one broker. Where brokers may
// take different steps, each has a fleet of its own, and where they end is compared.
type fleet struct {
	*side
	members []*kmsg.ConsumerGroupHeartbeatRequest // The next heartbeat of each.
	owners  map[string]string                     // By partition, when the group last settled.
}

// A settlement is what any two correct brokers have in common once a group is stable.
type settlement struct {
	Epoch    int32
	Assignor string
	Shares   []int    // The number of partitions of each member.
	Assigned []string // Every member's partitions.
	Moved    int
}

// playUniform adds and removes members that share twelve partitions, which divide evenly.
func playUniform(s *sequence) {
	s.create(newTopic("a", 7), newTopic("b", 5))
	fleets := [2]*fleet{{side: s.kafka}, {side: s.millrace}}
	for i := range 12 {
		if n := len(fleets[0].members); n == consumerGroupLimit || n > 1 && s.oneIn(3) {
			leaver := s.IntN(n)
			for _, f := range fleets {
				f.remove(leaver)
			}
		} else {
			req := s.newJoin(fmt.Sprint("m", i))
			req.SubscribedTopicNames, req.ServerAssignor = s.topicNames(), new("uniform")
			if req.Version == 0 {
				req.MemberID = ""
			}
			fleets[0].add(req)
			fleets[1].add(req)
		}
		s.settle(fleets)
	}
}

// playRegex gives each group one pattern, because Kafka resolves a group's patterns at
// most once in ten seconds. Each pattern matches something, which shows that it is resolved.
func playRegex(s *sequence) {
	s.create(newTopic("ab", 2), newTopic("abc", 3), newTopic("b", 1), newTopic("B.1", 2))
	for i, pattern := range subset(s, ".*", "ab", "abc?", "(ab|b)", "(?i:b.*)", `\pL\.\d`, "[^a]+", "b$") {
		fleets := [2]*fleet{{side: s.kafka}, {side: s.millrace}}
		for member := range 1 + s.IntN(2) {
			req := s.newJoin(fmt.Sprint("m", member))
			req.Version, req.Group, req.SubscribedTopicRegex = 1, fmt.Sprint(req.Group, i), new(s.prefix+pattern)
			fleets[0].add(req)
			fleets[1].add(req)
			s.settle(fleets)
			s.ask(&kmsg.ConsumerGroupDescribeRequest{Version: s.version(kmsg.ConsumerGroupDescribe), Groups: []string{req.Group}})
		}
	}
}

func (s *sequence) newJoin(member string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: s.version(kmsg.ConsumerGroupHeartbeat), Group: s.prefix + "g", MemberID: member,
		RebalanceTimeoutMillis: longMillis, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (s *sequence) settle(fleets [2]*fleet) {
	last := fleets[0].members[len(fleets[0].members)-1]
	e := event{req: onTheWire(last), traits: []trait{"heartbeats until the group is stable"}}
	s.compare(e, grow("", reflect.ValueOf(fleets[0].settle())), grow("", reflect.ValueOf(fleets[1].settle())))
}

// must sends a request that has to succeed, and returns the answer with aliases.
func (f *fleet) must(req kmsg.Request) kmsg.Response {
	o := f.roundTrip(harnessClient, req)
	answer := f.tree(o)
	if code, has := answer.part(".ErrorCode"); o.err != nil || has && code.text != errorName(0) {
		panic(fmt.Errorf("%s answered %s with %s", f.broker.name, describeRequest(req), answer))
	}
	return o.resp
}

func (f *fleet) add(join *kmsg.ConsumerGroupHeartbeatRequest) {
	f.members = append(f.members, new(*join))
}

func (f *fleet) remove(i int) {
	f.members[i].MemberEpoch = leaveEpoch
	f.must(f.members[i])
	f.members = slices.Delete(f.members, i, i+1)
}

func (f *fleet) settle() settlement {
	var described kmsg.ConsumerGroupDescribeResponseGroup
	node.Await(f.broker.t, "a group to settle on "+f.broker.name, func() bool {
		assigned := false
		for _, m := range f.members {
			resp := f.must(m).(*kmsg.ConsumerGroupHeartbeatResponse)
			if m.MemberID, m.MemberEpoch = *resp.MemberID, resp.MemberEpoch; resp.Assignment != nil {
				m.Topics = acknowledge(resp.Assignment)
			}
			assigned = assigned || len(m.Topics) > 0
		}
		described = f.must(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{f.members[0].Group}}).(*kmsg.ConsumerGroupDescribeResponse).Groups[0]
		return assigned && described.State == "Stable"
	})
	return f.tally(settlement{Epoch: described.Epoch, Assignor: described.AssignorName})
}

func (f *fleet) tally(s settlement) settlement {
	before := f.owners
	f.owners = map[string]string{}
	for _, m := range f.members {
		share := 0
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				name := fmt.Sprintf("%s/%d", t.TopicID[:], p)
				if before[name] != m.MemberID {
					s.Moved++
				}
				share, f.owners[name], s.Assigned = share+1, m.MemberID, append(s.Assigned, name)
			}
		}
		s.Shares = append(s.Shares, share)
	}
	return s
}
