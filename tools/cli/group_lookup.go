package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	classicProtocol  = "classic"
	consumerProtocol = "consumer" // KIP-848.

	groupsPerRequest = 500
	maxNamedMembers  = 10
)

// A group is what its coordinator says of it, under either protocol.
type group struct {
	Name         string   `json:"group"`
	State        string   `json:"state"`
	Protocol     string   `json:"protocol"`
	ProtocolType string   `json:"protocol_type"` // What the members do: consumer, connect, ...
	Assignor     string   `json:"assignor"`
	Coordinator  int32    `json:"coordinator"`
	Members      []member `json:"members"`
}

type member struct {
	ID         string     `json:"member"`
	Client     string     `json:"client"`
	Host       string     `json:"host"`
	Instance   *string    `json:"instance"`
	Assignment assignment `json:"assignment"`
}

// An assignment holds sorted partitions by topic.
type assignment map[string][]int32

func newMember(id, client, host string, instance *string, assigned kadm.TopicsSet) member {
	m := member{id, client, strings.TrimPrefix(host, "/"), instance, assignment{}}
	for topic, partitions := range assigned {
		if len(partitions) > 0 {
			m.Assignment[topic] = slices.Sorted(maps.Keys(partitions))
		}
	}
	return m
}

func classicGroup(d kadm.DescribedGroup) group {
	g := group{d.Group, d.State, classicProtocol, d.ProtocolType, d.Protocol, d.Coordinator.NodeID, []member{}}
	for _, m := range d.Members {
		var assigned kadm.TopicsSet
		if a, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range a.Topics {
				assigned.Add(t.Topic, t.Partitions...)
			}
		}
		g.Members = append(g.Members, newMember(m.MemberID, m.ClientID, m.ClientHost, m.InstanceID, assigned))
	}
	return g
}

func consumerGroup(d kadm.DescribedConsumerGroup) group {
	g := group{d.Group, d.State, consumerProtocol, "consumer", d.AssignorName, d.Coordinator.NodeID, []member{}}
	for _, m := range d.Members {
		g.Members = append(g.Members, newMember(m.MemberID, m.ClientID, m.ClientHost, m.InstanceID, m.Assignment))
	}
	return g
}

// lookUpGroup fails with GroupIDNotFound if there is no such group.
func (c *cluster) lookUpGroup(ctx context.Context, name string) (group, error) {
	found, err := persist(ctx, c, func() (map[string]group, error) { return c.lookUpGroups(ctx, []string{name}) })
	if g, ok := found[name]; ok || err != nil {
		return g, err
	}
	return group{}, groupError(name, kerr.GroupIDNotFound, "")
}

// lookUpGroups leaves out the names that no classic or consumer group has. Each
// protocol has its own request, which denies the other's groups.
func (c *cluster) lookUpGroups(ctx context.Context, names []string) (map[string]group, error) {
	classic, err := c.admin.DescribeGroups(ctx, names...)
	if len(names) == 1 && errors.Is(err, kerr.GroupAuthorizationFailed) {
		return nil, groupError(names[0], err, "")
	}
	if err != nil {
		return nil, err
	}
	found := map[string]group{}
	var others []string
	for name, d := range classic {
		switch {
		case errors.Is(d.Err, kerr.GroupIDNotFound), d.Err == nil && d.State == "Dead":
			others = append(others, name)
		case d.Err != nil:
			return nil, groupError(name, d.Err, d.ErrMessage)
		default:
			found[name] = classicGroup(d)
		}
	}
	if len(others) == 0 {
		return found, nil
	}
	consumer, err := c.admin.DescribeConsumerGroups(ctx, others...)
	if err != nil && !c.lacks(ctx, kmsg.ConsumerGroupDescribe) {
		return nil, err
	}
	for name, d := range consumer {
		if d.Err == nil {
			found[name] = consumerGroup(d)
		} else if !errors.Is(d.Err, kerr.GroupIDNotFound) && !errors.Is(d.Err, kerr.UnsupportedVersion) {
			return nil, groupError(name, d.Err, "")
		}
	}
	return found, nil
}

// lacks reports whether a broker says that it does not serve a request.
func (c *cluster) lacks(ctx context.Context, key kmsg.Key) bool {
	resp, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.client)
	return err == nil && resp.ErrorCode == 0 &&
		!slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() })
}

// commitsOf returns all of a group's committed offsets.
func (c *cluster) commitsOf(ctx context.Context, name string) (kadm.Offsets, error) {
	fetched, err := c.admin.FetchOffsets(ctx, name)
	if err = cmp.Or(err, fetched.Error()); err != nil {
		return nil, groupError(name, err, "")
	}
	fetched.DeleteFunc(func(o kadm.OffsetResponse) bool { return o.At < 0 })
	return fetched.Offsets(), nil
}

// stopFirst names the members that stand in the way of a change.
func (g group) stopFirst() string {
	var names []string
	for _, m := range g.Members[:min(len(g.Members), maxNamedMembers)] {
		names = append(names, fmt.Sprintf("%q (client %q on %s)", clipped(m.ID), clipped(m.Client), m.Host))
	}
	if more := len(g.Members) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("it is in use; first stop its %s: %s", counted(len(g.Members), "member"), strings.Join(names, ", "))
}

// String writes "invoices:0 orders:0-2,5".
func (a assignment) String() string {
	var topics []string
	for _, topic := range slices.Sorted(maps.Keys(a)) {
		topics = append(topics, clipped(topic)+":"+ranges(a[topic]))
	}
	return strings.Join(topics, " ")
}
