package group

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// List serves this coordinator's part of ListGroups. An empty filter passes all.
func (c *Coordinator) List(states, types []string, done func([]kmsg.ListGroupsResponseGroup, *kerr.Error)) {
	var groups []kmsg.ListGroupsResponseGroup
	wantedStates, wantedTypes := newFilter(states, strings.TrimSpace), newFilter(types, strings.Clone)
	for _, id := range c.groupIDs() {
		if listed := c.groups[id].listed(); wantedStates.passes(listed.GroupState) && wantedTypes.passes(listed.GroupType) {
			groups = append(groups, listed)
		}
	}
	answer(c, nil, itself, func(err *kerr.Error) {
		if err != nil {
			groups = nil
		}
		done(groups, err)
	})
}

// A filter is a set of names in lower case.
type filter []string

func newFilter(names []string, tidy func(string) string) (f filter) {
	for _, name := range names {
		f = append(f, strings.ToLower(tidy(name)))
	}
	return setOfNames(f)
}

func (f filter) passes(name string) bool {
	if len(f) == 0 {
		return true
	}
	_, found := slices.BinarySearch(f, strings.ToLower(name))
	return found
}

func (g *group) listed() kmsg.ListGroupsResponseGroup {
	if g.consumer != nil {
		return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: consumerProtocol, GroupState: g.consumer.status(), GroupType: "consumer"}
	}
	return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: g.classic.protocolType, GroupState: string(g.classic.phase), GroupType: "classic"}
}

// Describe serves one group of a DescribeGroups, which knows only classic groups.
func (c *Coordinator) Describe(version int16, groupID string, done func(kmsg.DescribeGroupsResponseGroup)) {
	response := func(err *kerr.Error) kmsg.DescribeGroupsResponseGroup {
		resp := kmsg.NewDescribeGroupsResponseGroup()
		resp.Group, resp.ErrorCode = groupID, code(err)
		return resp
	}
	resp := response(nil)
	if g := c.groups[groupID]; g != nil && g.classic != nil {
		g.classic.describe(&resp)
	} else if resp.State = "Dead"; version >= 6 {
		resp.ErrorCode, resp.ErrorMessage = unknownGroup(g, groupID, "classic").Wire()
	}
	answer(c, resp, response, done)
}

// describe shows the protocol and its metadata only while they are settled.
func (g *classicGroup) describe(resp *kmsg.DescribeGroupsResponseGroup) {
	resp.State, resp.ProtocolType = string(g.phase), g.protocolType
	for _, m := range g.members {
		described := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.ClientHost}
		if g.phase == stable {
			resp.Protocol, described.ProtocolMetadata = *g.protocol, g.metadataOf(m)
		}
		if g.generation == g.assignedIn || g.generation == g.assignedIn+1 && g.phase == syncing {
			described.MemberAssignment = m.Assignment // Kafka forgets it once a generation has gone by without one.
		}
		resp.Members = append(resp.Members, described)
	}
}

// DescribeConsumer serves one group of a ConsumerGroupDescribe.
func (c *Coordinator) DescribeConsumer(groupID string, done func(kmsg.ConsumerGroupDescribeResponseGroup)) {
	response := func(err *kerr.Error) kmsg.ConsumerGroupDescribeResponseGroup {
		resp := kmsg.NewConsumerGroupDescribeResponseGroup()
		resp.Group, resp.ErrorCode = groupID, code(err)
		return resp
	}
	resp := response(nil)
	switch g := c.groups[groupID]; {
	case groupID == "":
		resp.ErrorCode = kerr.InvalidGroupID.Code
	case g == nil || g.consumer == nil:
		resp.ErrorCode, resp.ErrorMessage = unknownGroup(g, groupID, "consumer").Wire()
	default:
		g.consumer.describe(&resp)
	}
	answer(c, resp, response, done)
}

func (g *consumerGroup) describe(resp *kmsg.ConsumerGroupDescribeResponseGroup) {
	resp.State, resp.AssignorName = g.status(), g.assignor()
	resp.Epoch, resp.AssignmentEpoch = g.Epoch.Epoch, g.TargetEpoch.Epoch
	image := g.c.host.Image()
	for _, m := range g.SortedMembers() {
		s := m.Subscription
		described := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.ID, InstanceID: s.InstanceID, MemberEpoch: m.Current.Epoch, ClientID: s.ClientID, ClientHost: s.ClientHost,
			SubscribedTopics: s.Topics, SubscribedTopicRegex: &s.Pattern,
			Assignment: describePartitions(m.Current.Held(), image), TargetAssignment: describePartitions(m.Target.Partitions, image),
		}
		if s.Rack != "" {
			described.RackID = &s.Rack
		}
		if !s.Classic() {
			described.MemberType = 1
		}
		resp.Members = append(resp.Members, described)
	}
}

func describePartitions(partitions state.Partitions, image *metadata.Image) (a kmsg.Assignment) {
	for id, grants := range partitions.ByTopic() {
		if t := image.TopicByID(id); t != nil {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: t.Name, Partitions: grants.Indexes()})
		}
	}
	return a
}
