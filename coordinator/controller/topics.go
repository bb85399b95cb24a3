package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// Default asks for the broker's number of partitions or replicas.
const Default = -1

// CreateTopic makes a topic. With Assignments, both numbers must be Default.
type CreateTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Assignments       []Assignment
	// Settings may give a name twice; the last counts.
	Settings []settings.Edit

	internal bool // The broker itself asks.
}

// An Assignment names the brokers of one partition, the preferred leader first.
type Assignment struct {
	Partition int32
	Replicas  []int32
}

func (t CreateTopic) subject(*metadata.Image) subject { return topicSubject(t.Name) }

func (t CreateTopic) plan(p *planner) (metadata.Record, *metadata.Error) {
	if metadata.Internal(t.Name) && !t.internal && p.Topic(t.Name) == nil {
		return nil, metadata.Errorf(kerr.InvalidRequest, "the name %s is reserved for the broker's own use", t.Name)
	}
	if err := p.CheckNewName(t.Name); err != nil {
		return nil, err
	}
	values, err := settings.Topics.Edit(nil, lastOfEach(t.Settings))
	if err != nil {
		return nil, metadata.Errorf(kerr.InvalidConfig, "%v", err)
	}
	replicas, refusal := t.replicas(p)
	if refusal != nil {
		return nil, refusal
	}
	return &metadata.CreateTopic{Name: t.Name, ID: p.newTopicID(), Placement: p.placement(replicas), Settings: values}, nil
}

func lastOfEach(edits []settings.Edit) (kept []settings.Edit) {
	last := map[string]int{}
	for i, e := range edits {
		last[e.Name] = i
	}
	for i, e := range edits {
		if last[e.Name] == i {
			kept = append(kept, e)
		}
	}
	return kept
}

func (t CreateTopic) replicas(p *planner) ([][]int32, *metadata.Error) {
	partitions, factor := int(t.Partitions), int(t.ReplicationFactor)
	if len(t.Assignments) > 0 {
		if partitions != Default || factor != Default {
			return nil, metadata.Errorf(kerr.InvalidRequest, "with a manual assignment, partitions and replication factor must be -1")
		}
		return inOrder(t.Assignments)
	}
	if partitions == Default {
		partitions = p.limits.Partitions
	}
	if t.internal {
		factor = p.internalFactor(t.Name)
	} else if factor == Default {
		factor = p.defaultFactor()
	}
	switch {
	case t.ReplicationFactor == Default && factor > max(p.BrokerCount(), p.voters):
		return nil, metadata.Errorf(kerr.InvalidReplicationFactor,
			"%s is %d, and the cluster has %d brokers: give the topic a replication factor, or lower that setting for all brokers",
			settings.DefaultFactor, factor, p.BrokerCount())
	case factor < 1:
		return nil, metadata.Errorf(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1 for the default")
	case partitions < 1:
		return nil, metadata.Errorf(kerr.InvalidPartitions, "the number of partitions must be at least 1, or -1 for the default")
	}
	return p.spreadFor(t.Name, nil, partitions, factor)
}

// spreadFor asks the topic's tenant first, so that one at its limit cannot keep the loop
// busy with placements that are then refused, nor learn how full the cluster is.
func (p *planner) spreadFor(topic string, existing []metadata.Partition, partitions, factor int) ([][]int32, *metadata.Error) {
	if err := p.CheckTenantRoom(topic, partitions); err != nil {
		return nil, err
	}
	return p.spread(existing, partitions, factor)
}

func inOrder(assignments []Assignment) ([][]int32, *metadata.Error) {
	replicas, seen := make([][]int32, len(assignments)), make([]bool, len(assignments))
	for _, a := range assignments {
		if a.Partition < 0 || int(a.Partition) >= len(replicas) || seen[a.Partition] {
			return nil, metadata.Errorf(kerr.InvalidReplicaAssignment, "the assignment must name partitions 0 to %d, once each", len(replicas)-1)
		}
		replicas[a.Partition], seen[a.Partition] = a.Replicas, true
	}
	return replicas, nil
}

func (p *planner) newTopicID() (id metadata.TopicID) {
	// Command lines take an id that starts with a dash for a flag.
	for id == (metadata.TopicID{}) || id.String()[0] == '-' {
		p.random(id[:])
	}
	return id
}

// AddPartitions raises a topic's number of partitions to Total.
type AddPartitions struct {
	Name  string
	Total int32
	// Replicas, unless nil, has the brokers of each new partition.
	Replicas [][]int32
}

func (a AddPartitions) subject(*metadata.Image) subject { return topicSubject(a.Name) }

func (a AddPartitions) plan(p *planner) (metadata.Record, *metadata.Error) {
	t := p.Topic(a.Name)
	if t == nil {
		return nil, metadata.UnknownName(a.Name)
	}
	replicas, added := a.Replicas, int(a.Total)-len(t.Partitions)
	var err *metadata.Error
	switch {
	case metadata.Internal(t.Name):
		err = metadata.Errorf(kerr.InvalidRequest, "%s cannot grow: its keys would be looked for in other partitions", t.Name)
	case added <= 0:
		err = metadata.Errorf(kerr.InvalidPartitions, "topic %q has %d partitions; %d would not be an increase", t.Name, len(t.Partitions), a.Total)
	case replicas == nil:
		replicas, err = p.spreadFor(t.Name, t.Partitions, added, t.ReplicationFactor())
	case len(replicas) != added:
		err = metadata.Errorf(kerr.InvalidReplicaAssignment, "there are %d new partitions, but %d assignments", added, len(replicas))
	}
	if err != nil {
		return nil, err
	}
	return &metadata.AddPartitions{ID: t.ID, From: int32(len(t.Partitions)), Placement: p.placement(replicas)}, nil
}

// DeleteTopic deletes the topic with either a Name or an ID.
type DeleteTopic struct {
	Name *string
	ID   metadata.TopicID
	// Damaged says that a partition of it is offline. Only then may an internal topic go.
	Damaged bool
}

func (d DeleteTopic) wellFormed() bool { return (d.Name != nil) != (d.ID != metadata.TopicID{}) }

func (d DeleteTopic) subject(image *metadata.Image) subject {
	switch t := image.TopicByID(d.ID); {
	case !d.wellFormed():
		return subject{}
	case d.Name != nil:
		return topicSubject(*d.Name)
	case t != nil:
		return topicSubject(t.Name)
	}
	return subject{id: d.ID}
}

func (d DeleteTopic) plan(p *planner) (metadata.Record, *metadata.Error) {
	switch t := p.topicOf(d.subject(&p.Image)); {
	case !p.limits.DeleteTopics:
		return nil, metadata.Errorf(kerr.TopicDeletionDisabled, "delete.topic.enable is false")
	case !d.wellFormed():
		return nil, metadata.Errorf(kerr.InvalidRequest, "give either a topic's name or its id")
	case t != nil && metadata.Internal(t.Name) && !d.Damaged:
		return nil, metadata.Errorf(kerr.InvalidRequest, "%s holds the broker's own state, and can be deleted only when a partition of it is offline", t.Name)
	case t != nil:
		return &metadata.DeleteTopic{ID: t.ID}, nil
	case d.Name != nil:
		return nil, metadata.UnknownName(*d.Name)
	}
	return nil, metadata.UnknownID(d.ID)
}

// AutoCreate returns the request that creates, with the defaults, those of names
// that a client may create just by asking for them. It may hold no change.
func (c *Controller) AutoCreate(image *metadata.Image, names []string) (req Request) {
	if !c.limits.AutoCreateTopics {
		return req
	}
	for _, name := range names {
		switch {
		case image.Topic(name) != nil || metadata.CheckName(name) != nil || len(req.Changes) == MaxChanges:
		case name == metadata.OffsetsTopic:
			req.Changes = append(req.Changes, c.CreateOffsetsTopic(image))
		case name == metadata.TransactionsTopic:
			req.Changes = append(req.Changes, c.CreateTransactionsTopic(image))
		case !metadata.Internal(name):
			req.Changes = append(req.Changes, CreateTopic{Name: name, Partitions: Default, ReplicationFactor: Default})
		}
	}
	return req
}
