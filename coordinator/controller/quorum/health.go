package quorum

import "millrace/coordinator/metadata"

// closeBehind is the ticks within which a node counts as caught up. Its news is up to
// a tick old.
const closeBehind = 3

// Health judges the other nodes by what a leader has heard of them in its tenure.
type Health struct {
	view  *view
	ticks int // Of the tenure.
	// history is this node's applied index at each recent tick, the newest last.
	history []uint64
	former  int32 // The last leader before the present one, or Nobody.
}

func (h *Health) tick() {
	h.ticks++
	h.history = append(h.history[max(0, len(h.history)-h.lagLimit()+1):], h.view.Applied())
}

func (h *Health) reset() { h.ticks, h.history = 0, nil }

// Unfit says why the leader should fence a broker, or returns "".
func (h *Health) Unfit(b metadata.Broker) string {
	p := h.view.Peer(b.ID)
	switch {
	case b.ID == h.view.cfg.Node:
		return ""
	case p == nil || p.Dead:
		return "its process has ended"
	case h.silence(b.ID) >= h.view.timing.Session:
		return "it is silent, or cannot hear the controller"
	case !p.Linked():
		return ""
	case p.Card.Incarnation != b.Incarnation && p.Age >= h.view.timing.Election:
		return "it has restarted, and not registered yet"
	case p.Card.Incarnation == b.Incarnation && p.Age > closeBehind && h.ticks >= h.lagLimit() && p.Status.Applied < h.appliedAgo(h.lagLimit()):
		return "its metadata lags"
	}
	return ""
}

// Fit reports whether the leader hears the process that registered a broker, and that
// has caught up. A broker may be neither fit nor unfit.
func (h *Health) Fit(b metadata.Broker) bool {
	if b.ID == h.view.cfg.Node {
		return b.Incarnation == h.view.incarnation
	}
	p := h.view.Peer(b.ID)
	return p.Live() && p.Card.Incarnation == b.Incarnation && !p.Status.Stalled && p.Status.Applied >= h.appliedAgo(closeBehind)
}

// silence starts with this leader's tenure, as the fault may have been its own. Only
// the former leader's counts in full: the voters have just agreed that it is gone.
func (h *Health) silence(node int32) int {
	if node == h.former {
		return h.view.Peer(node).Silence
	}
	return min(h.view.Peer(node).Silence, h.ticks)
}

// lagLimit is how many ticks a node's image may trail the leader's.
func (h *Health) lagLimit() int { return 2 * h.view.timing.Session }

// appliedAgo goes back as far as it can, up to some ticks.
func (h *Health) appliedAgo(ticks int) uint64 {
	if len(h.history) > 0 {
		return h.history[max(0, len(h.history)-ticks)]
	}
	return h.view.Applied()
}
