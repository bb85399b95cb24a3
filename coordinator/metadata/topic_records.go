package metadata

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

// CreateTopic adds a topic.
type CreateTopic struct {
	Name      string
	ID        TopicID
	Placement Placement
	Settings  settings.Values
}

func (r *CreateTopic) fields(c *codec) {
	c.text(&r.Name)
	c.topicID(&r.ID)
	r.Placement.fields(c)
	c.values(&r.Settings)
}

func (r *CreateTopic) apply(d *Draft) *Error {
	if err := d.CheckNewName(r.Name); err != nil {
		return err
	}
	if !d.unused(r.ID) {
		return Errorf(kerr.InvalidRequest, "topic id %v is taken", r.ID)
	}
	return d.grow(Topic{Name: r.Name, ID: r.ID, Settings: r.Settings}, r.Placement)
}

// unused reports whether id is free. One with a tombstone would lose its files.
func (m *Image) unused(id TopicID) bool {
	for b := range m.Brokers() {
		if m.tombstones.Has(tombstone{b.ID, id}) {
			return false
		}
	}
	return id != TopicID{} && m.TopicByID(id) == nil
}

// AddPartitions appends partitions to a topic that has exactly From.
type AddPartitions struct {
	ID        TopicID
	From      int32
	Placement Placement
}

func (r *AddPartitions) fields(c *codec) {
	c.topicID(&r.ID)
	number(c, &r.From)
	r.Placement.fields(c)
}

func (r *AddPartitions) apply(d *Draft) *Error {
	t := d.TopicByID(r.ID)
	if t == nil {
		return UnknownID(r.ID)
	}
	if len(t.Partitions) != int(r.From) {
		return Errorf(kerr.InvalidPartitions, "topic %q has %d partitions, not %d", t.Name, len(t.Partitions), r.From)
	}
	return d.grow(*t, r.Placement)
}

// SetTopicSettings replaces all of a topic's own settings.
type SetTopicSettings struct {
	ID     TopicID
	Values settings.Values
}

func (r *SetTopicSettings) fields(c *codec) {
	c.topicID(&r.ID)
	c.values(&r.Values)
}

func (r *SetTopicSettings) apply(d *Draft) *Error {
	t := d.TopicByID(r.ID)
	if t == nil {
		return UnknownID(r.ID)
	}
	next := *t
	next.Settings = r.Values
	d.putTopic(&next)
	if rulesDiffer(t.Settings, r.Values) {
		d.resettle(&next)
	}
	return nil
}

// DeleteTopic removes a topic, and leaves a tombstone for every broker: one that
// is no longer a replica may not have heard so yet.
type DeleteTopic struct{ ID TopicID }

func (r *DeleteTopic) fields(c *codec) { c.topicID(&r.ID) }

func (r *DeleteTopic) apply(d *Draft) *Error {
	t := d.TopicByID(r.ID)
	if t == nil {
		return UnknownID(r.ID)
	}
	d.byName.Delete(t)
	d.byID.Delete(t)
	d.byMetric.Delete(t)
	d.countPartitions(t.Partitions, -1)
	d.countForTenant(t.Name, -len(t.Partitions))
	for b := range d.Brokers() {
		d.tombstones.ReplaceOrInsert(tombstone{b.ID, t.ID})
	}
	return nil
}

// ConfirmRemoved drops a tombstone, once its node's files are durably gone.
type ConfirmRemoved struct {
	Node int32
	ID   TopicID
}

func (r *ConfirmRemoved) fields(c *codec) {
	number(c, &r.Node)
	c.topicID(&r.ID)
}

func (r *ConfirmRemoved) apply(d *Draft) *Error {
	if _, ok := d.tombstones.Delete(tombstone{r.Node, r.ID}); !ok {
		return UnknownID(r.ID)
	}
	return nil
}
