package quorum

import (
	"log/slog"
	"time"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/replication/peer"
)

// A Founder is one of --voters.
type Founder struct {
	ID   int32
	Addr string
}

// Config describes a Node. The callbacks run on its loop, but for MakeRoom.
type Config struct {
	Sys    netio.System
	Loop   *netio.Loop
	Logger *slog.Logger

	Dir string
	// Fresh says that the node has never finished a start. Only then may it found a
	// cluster, with the id Cluster, or join one with another id.
	Fresh   bool
	Cluster string
	Node    int32
	Addr    string // Where peers reach it, if they can.

	// With neither Founders nor Join, an empty node founds a cluster of one.
	Founders []Founder
	Join     string
	Secret   []byte
	TLS      peer.TLS

	Settings      settings.Quorum
	SnapshotBytes int64
	MakeRoom      func()

	// Changed follows anything that the Node's methods may show.
	Changed func()
	Ticked  func()
	// Received gets the messages that are not Raft's. An error ends the link.
	Received func(from *link.Peer, kind link.Kind, body []byte) error
	Unlinked func(node int32)
	// Full says that a lone node's disk refused the proposal in flight, which has left no
	// trace. With other members, a full disk is only a slow one.
	Full func()
	// Failed is called at most once. Stop must still be called.
	Failed func(error)
}

// Timing is the settings in ticks.
type Timing struct {
	Tick              time.Duration
	Election, Session int
}

// Ticks rounds d up.
func (t Timing) Ticks(d time.Duration) int { return int((d + t.Tick - 1) / t.Tick) }

func timingOf(s settings.Quorum) Timing {
	t := Timing{Tick: s.Heartbeat}
	t.Election, t.Session = max(t.Ticks(s.Election), 3), max(t.Ticks(s.Session), 5)
	return t
}
