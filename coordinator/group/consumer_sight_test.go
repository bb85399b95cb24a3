package group

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

func reading(user, topic string) access.Rule {
	return access.Rule{
		Resource: access.Topic(topic), Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: access.UserPrefix + user, Host: "127.0.0.1",
		Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

func newGuardedRig(t *testing.T, rules ...access.Rule) *rig {
	r := newRig(t)
	r.change(&metadata.SetBrokerSettings{Node: metadata.AllBrokers, Values: settings.Values{settings.ACLMode: "enforce", settings.SuperUsers: "User:root"}})
	r.change(&metadata.AddRules{Rules: rules})
	return r
}

func (r *rig) as(user string) *rig {
	r.client.Principal = access.UserPrefix + user
	return r
}

// settle has each user's member, which is named after it, beat and give up what it is
// told to, until all is handed out. It returns what each then owns.
func (r *rig) settle(users ...string) string {
	r.Helper()
	owned := map[string][]part{}
	for range 4 {
		for _, user := range users {
			epoch := r.c.groups[groupID].consumer.Members[user].Current.Epoch
			resp := r.as(user).beat(user, epoch, r.owning())
			r.want("heartbeat", resp.ErrorCode, nil)
			owned[user] = nil
			for id, grants := range r.c.groups[groupID].consumer.Members[user].Current.Assigned.ByTopic() {
				owned[user] = append(owned[user], parts(r.image.TopicByID(id).Name, grants.Indexes()...)...)
			}
		}
	}
	return fmt.Sprint(owned)
}

func TestMembersWithOnePatternGetOnlyWhatEachMaySee(t *testing.T) {
	r := newGuardedRig(t, reading("alice", "a"), reading("bob", "b"))
	r.as("alice").beat("alice", 0, matching(".*"))
	r.equal("alone", r.settle("alice"), "map[alice:[a0 a1 a2 a3]]")
	r.as("bob").beat("bob", 0, matching(".*"))
	r.equal("together", r.settle("alice", "bob"), "map[alice:[a0 a1 a2 a3] bob:[b0 b1]]")

	r.change(&metadata.AddRules{Rules: []access.Rule{reading("alice", "b"), reading("bob", "a")}})
	r.change(&metadata.RemoveRules{Rules: []access.Rule{reading("alice", "a"), reading("bob", "b")}})
	r.equal("with their rights swapped", r.settle("alice", "bob"), "map[alice:[b0 b1] bob:[a0 a1 a2 a3]]")
}

func TestAHiddenTopicMovesNoEpoch(t *testing.T) {
	for _, subscription := range []beatOption{matching("a|hidden"), subscribing("a", "hidden")} {
		r := newGuardedRig(t, reading("alice", "a"))
		r.as("alice").beat("alice", 0, subscription)
		r.settle("alice")
		r.unchanged(func() {
			r.createTopic("hidden", 1)
			r.settle("alice")
			r.growTopic("hidden", 1)
			r.change(&metadata.AddRules{Rules: []access.Rule{reading("bob", "hidden")}})
			r.settle("alice")
			r.deleteTopic("hidden")
			r.equal("partitions", r.settle("alice"), "map[alice:[a0 a1 a2 a3]]")
		})
	}
}

func TestANewCoordinatorKnowsWhoEachMemberIs(t *testing.T) {
	r := newGuardedRig(t, reading("alice", "a"), reading("alice", "c"))
	r.as("alice").beat("alice", 0, matching(".*"))
	r.settle("alice")
	r.c.Close()
	r.createTopic("c", 1)
	r.restart()
	r.pass(0)
	r.equal("matches before any heartbeat", r.c.groups[groupID].consumer.Matched(".*"), []string{"a", "c"})
}

func TestAnUpgradeKeepsNothingThatAClassicMemberMayNotSee(t *testing.T) {
	r := newGuardedRig(t, reading("alice", "b"))
	old := r.as("alice").form(nil)[0] // It has given itself topic a.
	r.restart()
	r.beat("alice", 0, subscribing("b"))
	member := r.c.groups[groupID].consumer.Members[old]
	r.equal("its principal", member.Subscription.Principal, "User:alice")
	r.equal("its partitions", len(member.Current.Held())+len(member.Target.Partitions), 0)
}
