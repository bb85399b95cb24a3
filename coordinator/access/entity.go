package access

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// A Scope says how one part of an entity picks clients.
type Scope int8

// The scopes.
const (
	Absent  Scope = iota // The entity lacks the part.
	Default              // Each name that has no quota of its own.
	Named
)

// A Part is the user, the client id or the address of an entity.
type Part struct {
	Scope Scope
	Name  string // Only if Named.
}

// An Entity is what quotas are set on: a user, a client id, both, or an address.
type Entity struct{ User, ClientID, IP Part }

// EntityTypes is Kafka's names for the parts, in the order of [Entity.Parts].
var EntityTypes = [3]string{"user", "client-id", "ip"}

// Parts returns e's parts, to read or write.
func (e *Entity) Parts() [3]*Part { return [3]*Part{&e.User, &e.ClientID, &e.IP} }

func (e Entity) String() string {
	var parts []string
	for i, p := range e.Parts() {
		switch p.Scope {
		case Default:
			parts = append(parts, "default "+EntityTypes[i])
		case Named:
			parts = append(parts, fmt.Sprintf("%s %.249q", EntityTypes[i], p.Name))
		}
	}
	return strings.Join(parts, ", ")
}

// Check returns why e can have no quota.
func (e Entity) Check() error {
	for _, p := range e.Parts() {
		if p.Scope < Absent || p.Scope > Named || p.Scope != Named && p.Name != "" || len(p.Name) > MaxNameBytes {
			return fmt.Errorf("a quota entity's name is the default, or has at most %d bytes", MaxNameBytes)
		}
	}
	_, isAddress := ParseAddress(e.IP.Name)
	switch {
	case e == Entity{}:
		return errors.New("the quota entity is empty")
	case e.IP.Scope != Absent && e != Entity{IP: e.IP}:
		return errors.New("an ip cannot be combined with a user or a client id")
	case e.IP.Scope == Named && !isAddress:
		return fmt.Errorf("%.80q is not an IP address", e.IP.Name)
	}
	return nil
}

// Canonical returns e with its address, if it has one, in the one spelling that is stored.
func (e Entity) Canonical() Entity {
	if addr, ok := ParseAddress(e.IP.Name); ok {
		e.IP.Name = addr.String()
	}
	return e
}

func (e Entity) compare(other Entity) int {
	return cmp.Or(e.User.compare(other.User), e.ClientID.compare(other.ClientID), e.IP.compare(other.IP))
}

func (p Part) compare(other Part) int {
	return cmp.Or(cmp.Compare(p.Scope, other.Scope), strings.Compare(p.Name, other.Name))
}
