package state

import (
	"bytes"
	"slices"
)

// Classic is the outcome of a classic group's last rebalance.
type Classic struct {
	ProtocolType string
	Generation   int32
	// Protocol is nil in a group with no members.
	Protocol *string
	// Leader is empty if there are no members, or if they have yet to rebalance.
	Leader string
	// ChangedAt is when the group became stable or empty, in Unix milliseconds.
	ChangedAt int64
	Members   []ClassicMember
}

// A ClassicMember is one member of a generation. Its payloads are opaque.
type ClassicMember struct {
	ID                     string
	InstanceID             *string
	ClientID, ClientHost   string
	RebalanceTimeoutMillis int32
	SessionTimeoutMillis   int32
	// Principal is empty for a member that has not logged in.
	Principal string
	// Metadata is the member's for the group's Protocol.
	Metadata   []byte
	Assignment []byte
}

// Record returns the record that stores g.
func (g *Classic) Record() Record { return Record{Key{Kind: KindClassic}, g} }

func (g *Classic) fields(c *codec) {
	const usual, tagged = 3, 4
	version := int16(usual)
	if slices.ContainsFunc(g.Members, func(m ClassicMember) bool { return m.Principal != "" }) {
		version = tagged
	}
	version = c.version(version, tagged)
	c.text(&g.ProtocolType)
	c.int32(&g.Generation)
	c.optional(&g.Protocol)
	c.textOrNull(&g.Leader)
	if version >= 2 {
		c.int64(&g.ChangedAt)
	}
	list(c, &g.Members, func(m *ClassicMember) { m.fields(c, version) })
	c.tags()
	c.invalid = c.invalid || len(g.Members) > 0 && g.Protocol == nil
}

func (m *ClassicMember) fields(c *codec, version int16) {
	c.text(&m.ID)
	if version >= 3 {
		c.optional(&m.InstanceID)
	}
	c.text(&m.ClientID)
	c.text(&m.ClientHost)
	if version >= 1 {
		c.int32(&m.RebalanceTimeoutMillis)
	}
	c.int32(&m.SessionTimeoutMillis)
	if version == 0 {
		m.RebalanceTimeoutMillis = m.SessionTimeoutMillis
	}
	c.bytes(&m.Metadata)
	c.bytes(&m.Assignment)
	c.tags(principalTag(c, &m.Principal))
}

func (g *Classic) size() int {
	n := len(g.ProtocolType) + optionalSize(g.Protocol)
	for i := range g.Members {
		n += g.Members[i].Size() + len(g.Members[i].Metadata) + len(g.Members[i].Assignment)
	}
	return n
}

// Size estimates the memory that m takes, without its payloads.
func (m *ClassicMember) Size() int {
	return entrySize + len(m.ID) + optionalSize(m.InstanceID) + len(m.ClientID) + len(m.ClientHost) + len(m.Principal)
}

// A Protocol is one way in which a classic member can take part.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Protocols lists a member's protocols, the preferred one first. No name repeats.
type Protocols []Protocol

// Metadata returns the payload of a protocol, and whether it is listed.
func (ps Protocols) Metadata(name string) ([]byte, bool) {
	for _, p := range ps {
		if p.Name == name {
			return p.Metadata, true
		}
	}
	return nil, false
}

// Equal reports whether two lists have the same protocols, payloads and order.
func (ps Protocols) Equal(other Protocols) bool {
	return slices.EqualFunc(ps, other, func(a, b Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

// Size estimates the memory that ps takes.
func (ps Protocols) Size() (n int) {
	for _, p := range ps {
		n += entrySize + len(p.Name) + len(p.Metadata)
	}
	return n
}

func optionalSize(s *string) int {
	if s == nil {
		return 0
	}
	return len(*s)
}
