package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/lag"
)

// A roster lists the groups. Each node names those that it coordinates, so there is
// no need for FindCoordinator.
type roster struct {
	groups []listedGroup // By name.
	// gaps name the nodes whose groups are missing.
	gaps []string
}

type listedGroup struct {
	kmsg.ListGroupsResponseGroup
	coordinator int32
}

func (v *viewer) loadRoster(*roster) (*roster, error) {
	l, err := v.layout.get()
	if err != nil {
		return nil, err
	}
	r := new(roster)
	for _, n := range l.nodes {
		if n.State == nodeSilent {
			r.gaps = append(r.gaps, fmt.Sprintf("Node %d does not answer, so its groups are missing.", n.ID))
		}
	}
	for _, a := range askEach(l.up(), func(node int32) (*kmsg.ListGroupsResponse, error) {
		return ask[*kmsg.ListGroupsResponse](v, node, kmsg.NewPtrListGroupsRequest())
	}) {
		if a.err == nil {
			a.err = kerr.ErrorForCode(a.value.ErrorCode)
		}
		if a.err != nil {
			r.gaps = append(r.gaps, fmt.Sprintf("The groups of node %d are missing: %s.", a.node, briefly(a.err)))
			continue
		}
		for _, g := range a.value.Groups {
			// An operator is told the names of groups that are not theirs to describe.
			if v.visitor.May(kmsg.ACLOperationDescribe, access.Group(g.Group)) {
				r.groups = append(r.groups, listedGroup{g, a.node})
			}
		}
	}
	slices.SortFunc(r.groups, func(a, b listedGroup) int { return cmp.Compare(a.Group, b.Group) })
	r.groups = slices.CompactFunc(r.groups, func(a, b listedGroup) bool { return a.Group == b.Group }) // Two nodes may claim one that is moving.
	return r, nil
}

// A group is what its coordinator says of it, under either protocol.
type group struct {
	listedGroup
	assignor string
	members  []*member
	lags     lag.Set
	err      error
}

type member struct {
	ID         string `json:"id"`
	Client     string `json:"client"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
}

func (g *group) join(id, client, host string) *member {
	m := &member{ID: id, Client: client, Host: strings.TrimPrefix(host, "/")}
	g.members = append(g.members, m)
	return m
}

func (g *group) assign(m *member, topic string, partitions []int32) {
	for _, partition := range partitions[:min(len(partitions), max(0, maxGroupPartitions-len(g.lags)))] {
		g.lags.At(topic, partition).Member = &m.Client
	}
	m.Partitions += len(partitions)
}

// describe asks one coordinator about some of its groups.
func (v *viewer) describe(listed []listedGroup) []*group {
	groups, byName := make([]*group, len(listed)), map[string]*group{}
	var classic, consumer []string
	for i, l := range listed {
		groups[i] = &group{listedGroup: l, lags: lag.Set{}}
		if byName[l.Group] = groups[i]; strings.EqualFold(l.GroupType, "consumer") {
			consumer = append(consumer, l.Group)
		} else {
			classic = append(classic, l.Group)
		}
	}
	node := listed[0].coordinator
	err := v.fetchCommits(node, byName)
	if err == nil && len(classic) > 0 {
		err = v.describeClassic(node, classic, byName)
	}
	if err == nil && len(consumer) > 0 {
		err = v.describeConsumer(node, consumer, byName)
	}
	for _, g := range groups {
		g.err = cmp.Or(g.err, err)
	}
	return groups
}

func (v *viewer) fetchCommits(node int32, groups map[string]*group) error {
	req := kmsg.NewPtrOffsetFetchRequest()
	for name := range groups {
		g := kmsg.NewOffsetFetchRequestGroup()
		g.Group = name
		req.Groups = append(req.Groups, g)
	}
	resp, err := ask[*kmsg.OffsetFetchResponse](v, node, req)
	if err != nil {
		return err
	}
	l, err := v.layout.get()
	if err != nil {
		return err
	}
	names := map[[16]byte]string{}
	for _, t := range l.topics {
		names[t.id] = t.name
	}
	for _, fetched := range resp.Groups {
		g := groups[fetched.Group]
		g.err = kerr.ErrorForCode(fetched.ErrorCode)
		for _, t := range fetched.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 && p.Offset >= 0 {
					g.lags.At(cmp.Or(t.Topic, names[t.TopicID]), p.Partition).Committed = &p.Offset
				}
			}
		}
	}
	return nil
}

func (v *viewer) describeClassic(node int32, names []string, groups map[string]*group) error {
	resp, err := ask[*kmsg.DescribeGroupsResponse](v, node, &kmsg.DescribeGroupsRequest{Groups: names})
	if err != nil {
		return err
	}
	for _, d := range resp.Groups {
		g := groups[d.Group]
		g.assignor, g.err = d.Protocol, cmp.Or(g.err, kerr.ErrorForCode(d.ErrorCode))
		for _, described := range d.Members {
			m := g.join(described.MemberID, described.ClientID, described.ClientHost)
			var assignment kmsg.ConsumerMemberAssignment
			if d.ProtocolType == "consumer" && assignment.ReadFrom(described.MemberAssignment) == nil {
				for _, t := range assignment.Topics {
					g.assign(m, t.Topic, t.Partitions)
				}
			}
		}
	}
	return nil
}

func (v *viewer) describeConsumer(node int32, names []string, groups map[string]*group) error {
	resp, err := ask[*kmsg.ConsumerGroupDescribeResponse](v, node, &kmsg.ConsumerGroupDescribeRequest{Groups: names})
	if err != nil {
		return err
	}
	for _, d := range resp.Groups {
		g := groups[d.Group]
		g.assignor, g.err = d.AssignorName, cmp.Or(g.err, kerr.ErrorForCode(d.ErrorCode))
		for _, described := range d.Members {
			m := g.join(described.MemberID, described.ClientID, described.ClientHost)
			for _, t := range described.Assignment.TopicPartitions {
				g.assign(m, t.Topic, t.Partitions)
			}
		}
	}
	return nil
}
