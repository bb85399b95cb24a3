package auth

import "slices"

// A Lobby holds the connections that have not logged in, up to a limit.
//
// If it turned newcomers away, whoever filled it would keep everybody out. So it makes
// room, at the cost of the source that has most.
type Lobby[Conn comparable] struct {
	Limit int

	guests  []guest[Conn] // Oldest first.
	parties map[Source]*party
}

type guest[Conn comparable] struct {
	conn  Conn
	party *party
}

type party struct {
	source Source
	size   int
}

// Enter adds c. If that makes too many, another has been removed, and is to be closed.
func (l *Lobby[Conn]) Enter(c Conn, source Source) (evicted Conn, full bool) {
	if l.parties == nil {
		l.parties = map[Source]*party{}
	}
	p := l.parties[source]
	if p == nil {
		p = &party{source: source}
		l.parties[source] = p
	}
	p.size++
	if l.guests = append(l.guests, guest[Conn]{c, p}); len(l.guests) <= max(l.Limit, 1) {
		return evicted, false
	}
	// Of equals, MaxFunc returns the first.
	evicted = slices.MaxFunc(l.guests, func(a, b guest[Conn]) int { return a.party.size - b.party.size }).conn
	l.Leave(evicted)
	return evicted, true
}

// Leave removes c, if it is there.
func (l *Lobby[Conn]) Leave(c Conn) {
	i := slices.IndexFunc(l.guests, func(g guest[Conn]) bool { return g.conn == c })
	if i < 0 {
		return
	}
	p := l.guests[i].party
	if p.size--; p.size == 0 {
		delete(l.parties, p.source)
	}
	l.guests = slices.Delete(l.guests, i, i+1)
}
