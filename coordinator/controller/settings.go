package controller

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// ResourceKind says what has settings, numbered as in DescribeConfigs.
type ResourceKind int8

// The kinds that have settings here.
const (
	TopicResource  ResourceKind = 2
	BrokerResource ResourceKind = 4
	GroupResource  ResourceKind = 32
	TenantResource              = ResourceKind(access.TenantResource)
)

// A Resource is a topic, a group or a tenant by name, a broker by id, or with no name all brokers.
type Resource struct {
	Kind ResourceKind
	Name string
}

// broker returns the node that a resource of none of the other kinds stands
// for. As in Kafka, a node speaks only for itself and for all.
func (r Resource) broker(self int32) (int32, *metadata.Error) {
	switch {
	case r.Kind != BrokerResource:
		return 0, metadata.Errorf(kerr.InvalidRequest, "only topics, groups, tenants and brokers have settings, not resources of type %d", r.Kind)
	case r.Name == "":
		return metadata.AllBrokers, nil
	case r.Name != strconv.Itoa(int(self)):
		return 0, metadata.Errorf(kerr.InvalidRequest, "this is broker %d, not %.80q", self, r.Name)
	}
	return self, nil
}

// Describe reports the named settings of r, or all for no names. It may be called
// on any loop.
func (c *Controller) Describe(image *metadata.Image, r Resource, names []string) ([]settings.Entry, *metadata.Error) {
	self := c.cfg.Broker.ID
	if r.Kind == TenantResource {
		return describeTenant(image, r.Name, names)
	}
	if r.Kind == TopicResource {
		if err := metadata.CheckName(r.Name); err != nil {
			return nil, err
		}
		t := image.Topic(r.Name)
		if t == nil {
			return nil, metadata.UnknownName(r.Name)
		}
		return image.Layers(t, self, c.cfg.Settings).Describe(settings.Topics, names), nil
	}
	layers := image.Layers(nil, self, c.cfg.Settings)
	if r.Kind == GroupResource {
		if r.Name == "" {
			return nil, errUnnamedGroup
		}
		layers.Group = image.GroupSettings(r.Name)
		return layers.Describe(settings.GroupSettings, names), nil
	}
	node, err := r.broker(self)
	if err != nil {
		return nil, err
	}
	if node == metadata.AllBrokers {
		return layers.DescribeCluster(names), nil
	}
	return layers.Describe(settings.Brokers, names), nil
}

// AlterSettings changes what is stored for a resource: all of Edits, or nothing.
type AlterSettings struct {
	Resource Resource
	Edits    []settings.Edit
	// Replace drops what was stored before, but for settings.Guarding and settings.Mirroring:
	// a tool that has never heard of those must not turn ACLs off, or promote a mirror.
	Replace bool
}

// Guards reports whether a changes who may do what, by one of settings.Guarding.
func (a AlterSettings) Guards() bool {
	return a.Resource.Kind == BrokerResource &&
		slices.ContainsFunc(a.Edits, func(e settings.Edit) bool { return slices.Contains(settings.Guarding, e.Name) })
}

func (a AlterSettings) subject(*metadata.Image) subject { return subject{Resource: a.Resource} }

func (a AlterSettings) plan(p *planner) (metadata.Record, *metadata.Error) {
	switch a.Resource.Kind {
	case TopicResource:
		return a.planTopic(p)
	case GroupResource:
		return a.planGroup(p)
	case TenantResource:
		return a.planTenant(p)
	default:
		return a.planBroker(p)
	}
}

func (a AlterSettings) edit(catalogue *settings.Catalogue, stored settings.Values) (settings.Values, error) {
	if a.Replace {
		stored = guarding(stored)
	}
	return catalogue.Edit(stored, a.Edits)
}

func (a AlterSettings) planTopic(p *planner) (metadata.Record, *metadata.Error) {
	if a.Resource.Name == "" {
		return nil, metadata.Errorf(kerr.InvalidRequest, "name a topic; the defaults for all topics are broker settings")
	}
	if err := metadata.CheckName(a.Resource.Name); err != nil {
		return nil, err
	}
	t := p.Topic(a.Resource.Name)
	if t == nil {
		return nil, metadata.UnknownName(a.Resource.Name)
	}
	switch values, err := a.edit(settings.Topics, t.Settings); {
	case err != nil:
		return nil, badSettings(err)
	case metadata.Internal(t.Name) && values[cleanupPolicy] != compact:
		return nil, metadata.Errorf(kerr.InvalidConfig, "%s must keep %s=%s: any other would lose the broker's own state", t.Name, cleanupPolicy, compact)
	case metadata.Internal(t.Name) && values.MirrorState() != settings.NotMirrored:
		return nil, metadata.Errorf(kerr.InvalidConfig, "%s holds the broker's own state, and cannot be a mirror", t.Name)
	case maps.Equal(values, t.Settings):
		return nil, nil
	default:
		return &metadata.SetTopicSettings{ID: t.ID, Values: values}, nil
	}
}

func badSettings(err error) *metadata.Error {
	if errors.Is(err, settings.ErrMalformed) {
		return metadata.Errorf(kerr.InvalidRequest, "%v", err)
	}
	return metadata.Errorf(kerr.InvalidConfig, "%v", err)
}

var errUnnamedGroup = metadata.Errorf(kerr.InvalidRequest, "give a group's name; the defaults of all groups are broker settings")

func (a AlterSettings) planGroup(p *planner) (metadata.Record, *metadata.Error) {
	if a.Resource.Name == "" {
		return nil, errUnnamedGroup
	}
	stored := p.GroupSettings(a.Resource.Name)
	values, err := a.edit(settings.GroupSettings, stored)
	if err == nil {
		err = p.limits.Groups.Check(values)
	}
	switch {
	case err != nil:
		return nil, badSettings(err)
	case maps.Equal(values, stored):
		return nil, nil
	}
	return &metadata.SetGroupSettings{Group: a.Resource.Name, Values: values, Limit: int32(p.limits.Groups.MaxWithSettings)}, nil
}

func (a AlterSettings) planBroker(p *planner) (metadata.Record, *metadata.Error) {
	node, refusal := a.Resource.broker(p.node)
	if refusal != nil {
		return nil, refusal
	}
	stored := p.BrokerSettings(node)
	values, err := a.edit(settings.Brokers, stored)
	if err != nil {
		return nil, metadata.Errorf(kerr.InvalidRequest, "%v", err)
	}
	for _, name := range settings.ClusterWide {
		if _, given := values[name]; given && node != metadata.AllBrokers {
			return nil, metadata.Errorf(kerr.InvalidConfig, "%s can be set for all brokers, but not for one", name)
		}
	}
	if mode, superusers := values.Access(); mode == access.Enforce && len(superusers) == 0 {
		return nil, metadata.Errorf(kerr.InvalidConfig, "%s=%v needs someone in %s, or nobody might be able to change it back",
			settings.ACLMode, mode, settings.SuperUsers)
	}
	if node == metadata.AllBrokers && p.voters >= replicatedVoters {
		// What is deleted goes back to this cluster's default, not to a lone node's.
		values = withReplicatedDefaults(values, nil)
	}
	if maps.Equal(values, stored) {
		return nil, nil
	}
	return &metadata.SetBrokerSettings{Node: node, Values: values}, nil
}
