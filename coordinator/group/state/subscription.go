package state

import "slices"

// A Subscription is what a member of a consumer group has said about itself.
type Subscription struct {
	InstanceID           *string
	Rack                 string
	ClientID, ClientHost string
	// Principal is empty for a member that has not logged in.
	Principal string
	// Topics is sorted, with no repeats.
	Topics                 []string
	Pattern                string
	RebalanceTimeoutMillis int32
	Assignor               string

	// Protocols is empty unless the member speaks the classic protocol. Only then
	// does it choose its own session timeout.
	Protocols            Protocols
	SessionTimeoutMillis int32
}

// Of returns the record that makes s a member's subscription.
func (s *Subscription) Of(memberID string) Record {
	return Record{Key{Kind: KindSubscription, Name: memberID}, s}
}

// Classic reports whether the member speaks the classic protocol.
func (s *Subscription) Classic() bool { return len(s.Protocols) > 0 }

// Equal reports whether s and o would be stored alike.
func (s *Subscription) Equal(o *Subscription) bool {
	sameInstance := s.InstanceID == o.InstanceID ||
		s.InstanceID != nil && o.InstanceID != nil && *s.InstanceID == *o.InstanceID
	return sameInstance && s.Rack == o.Rack && s.ClientID == o.ClientID && s.ClientHost == o.ClientHost &&
		s.Principal == o.Principal && s.SameTopics(o) && s.Pattern == o.Pattern &&
		s.RebalanceTimeoutMillis == o.RebalanceTimeoutMillis && s.Assignor == o.Assignor &&
		s.Protocols.Equal(o.Protocols) && s.SessionTimeoutMillis == o.SessionTimeoutMillis
}

// SameTopics reports whether s and o name the same topics. It is quick if they share the list.
func (s *Subscription) SameTopics(o *Subscription) bool {
	if len(s.Topics) != len(o.Topics) {
		return false
	}
	return len(s.Topics) == 0 || &s.Topics[0] == &o.Topics[0] || slices.Equal(s.Topics, o.Topics)
}

func (s *Subscription) fields(c *codec) {
	c.version(0, 0)
	c.optional(&s.InstanceID)
	c.textOrNull(&s.Rack)
	c.text(&s.ClientID)
	c.text(&s.ClientHost)
	c.names(&s.Topics)
	c.text(&s.Pattern)
	c.int32(&s.RebalanceTimeoutMillis)
	c.textOrNull(&s.Assignor)
	c.tags(tag{0, true, func() { s.classicFields(c) }}, principalTag(c, &s.Principal))
}

// principalTag is a field that Kafka lacks, and whose id it will not reach. Its readers skip it.
func principalTag(c *codec, principal *string) tag {
	const id = 10_000
	return tag{id, *principal != "", func() { c.text(principal) }}
}

// classicFields moves a struct that may be null.
func (s *Subscription) classicFields(c *codec) {
	var present uint32
	if s.Classic() {
		present = 1
	}
	if c.uvarint(&present); present == 0 {
		return
	}
	c.int32(&s.SessionTimeoutMillis)
	list(c, (*[]Protocol)(&s.Protocols), func(p *Protocol) {
		c.text(&p.Name)
		c.bytes(&p.Metadata)
		c.tags()
	})
	c.tags()
}

// Size estimates the memory that s takes.
func (s *Subscription) Size() int {
	texts := optionalSize(s.InstanceID) + len(s.Rack) + len(s.ClientID) + len(s.ClientHost) + len(s.Principal) + len(s.Pattern)
	return texts + namesSize(s.Topics) + s.Protocols.Size()
}

func (s *Subscription) size() int { return memberSize + s.Size() }

// Matches lists the topics that a subscribed pattern stands for.
type Matches struct {
	// Topics is sorted, with no repeats.
	Topics []string
	// ResolvedAt is in Unix milliseconds.
	ResolvedAt int64
}

// Of returns the record that resolves a pattern to m.
func (m *Matches) Of(pattern string) Record { return Record{Key{Kind: KindMatches, Name: pattern}, m} }

func (m *Matches) fields(c *codec) {
	c.version(0, 0)
	c.names(&m.Topics)
	var imageVersion int64 // Unused: every pattern is resolved again after loading.
	c.int64(&imageVersion)
	c.int64(&m.ResolvedAt)
	c.tags()
}

func (m *Matches) size() int { return namesSize(m.Topics) }

// names moves a set of topic names.
func (c *codec) names(names *[]string) {
	list(c, names, c.text)
	if c.reading {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
}

func namesSize(names []string) (n int) {
	for _, name := range names {
		n += nameSize + len(name)
	}
	return n
}
