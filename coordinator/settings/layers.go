package settings

import (
	"iter"
	"slices"
	"strconv"
	"time"
)

// Source says where a value was given, numbered as in DescribeConfigs.
type Source int8

// The sources, strongest first.
const (
	FromTopic   Source = 1
	FromBroker  Source = 2
	FromCluster Source = 3
	FromStatic  Source = 4
	FromDefault Source = 5
	FromGroup   Source = 8 // As strong as FromTopic.
)

// Layers is every place where a setting can be given, strongest first.
type Layers struct {
	Topic, Group, Broker, Cluster Values
	Static                        Static
}

// A Given is a value in one layer, under the name that it has there.
type Given struct {
	Name, Value string
	Source      Source
}

// An Entry is one setting as DescribeConfigs reports it.
type Entry struct {
	*Definition
	// Value is the one in force, or nil if there is none.
	Value  *string
	Source Source
	// Chain is every value that applies, the one in force first.
	Chain []Given
}

// Describe reports the settings of c that are named, or all for no names.
func (l Layers) Describe(c *Catalogue, names []string) []Entry {
	r := reader{l, c}
	var entries []Entry
	for _, name := range c.names {
		if len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		if e := r.describe(c.byName[name]); !e.hidden || e.Source != FromDefault {
			entries = append(entries, e)
		}
	}
	return entries
}

// DescribeCluster reports only what is stored as the default for all brokers.
func (l Layers) DescribeCluster(names []string) []Entry {
	entries := Layers{Cluster: l.Cluster}.Describe(Brokers, names)
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Source != FromCluster })
}

// A reader finds the values of one catalogue's settings.
type reader struct {
	Layers
	catalogue *Catalogue
}

func (r reader) describe(d *Definition) Entry {
	e := Entry{Definition: d, Source: FromDefault, Chain: slices.Collect(r.chain(d))}
	if len(e.Chain) > 0 {
		e.Source = e.Chain[0].Source
	}
	// A broker setting shows only a value given under its own name.
	standIn := r.catalogue == Brokers && len(e.Chain) > 0 && e.Chain[0].Name != d.Name
	if !standIn && (len(e.Chain) > 0 || !d.NoDefault) {
		e.Value = new(r.text(d.Name))
	}
	return e
}

// chain yields the values that apply to d, strongest first.
func (r reader) chain(d *Definition) iter.Seq[Given] {
	return func(yield func(Given) bool) {
		names := d.Synonyms
		if r.catalogue == Brokers {
			names = append([]string{d.Name}, names...)
		} else if own, ok := r.own(d.Name); ok && !yield(own) {
			return
		}
		for source := FromBroker; source <= FromDefault; source++ {
			for _, name := range names {
				if value, ok := r.brokerValue(source, name); ok && !yield(Given{name, value, source}) {
					return
				}
			}
		}
	}
}

// own is the value that the topic or the group itself gives a setting.
func (r reader) own(name string) (_ Given, ok bool) {
	values, source := r.Topic, FromTopic
	if r.catalogue == GroupSettings {
		values, source = r.Group, FromGroup
	}
	value, ok := values[name]
	return Given{name, value, source}, ok
}

func (l Layers) brokerValue(source Source, name string) (value string, ok bool) {
	switch source {
	case FromBroker:
		value, ok = l.Broker[name]
	case FromCluster:
		value, ok = l.Cluster[name]
	case FromStatic:
		value, ok = l.Static.values[name]
	default:
		d := Brokers.byName[name]
		value, ok = d.Default, !d.NoDefault
	}
	return value, ok && counts(name, source)
}

// text is the value in force, in the setting's own unit.
func (r reader) text(name string) string {
	d := r.catalogue.byName[name]
	for given := range r.chain(d) {
		if given.Source == FromTopic || given.Source == FromGroup {
			return given.Value
		}
		return convert(given.Value, Brokers.byName[given.Name].unit, d.unit)
	}
	return d.Default
}

// convert restates a time in a finer unit. In any unit, -1 means never.
func convert(value string, from, to unit) string {
	if from == to {
		return value
	}
	n, _ := strconv.ParseInt(value, 10, 64)
	return strconv.FormatInt(max(n*int64(from/to), -1), 10)
}

func (r reader) int64(name string) int64 {
	n, _ := strconv.ParseInt(r.text(name), 10, 64) // Checked on entry; zero when there is no value.
	return n
}

func (r reader) int(name string) int { return int(r.int64(name)) }

// century is in milliseconds. It is long enough, and sums of it do not overflow.
const century = 100 * 365 * 24 * 3600 * 1000

func (r reader) duration(name string) time.Duration {
	return time.Duration(min(r.int64(name), century)) * time.Millisecond
}
