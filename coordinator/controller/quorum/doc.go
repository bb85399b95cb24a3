// Package quorum is one node's part in the metadata log's Raft group. It founds or joins
// a cluster, elects leaders, keeps the list of members, and applies committed entries
// to the image. It does not decide what to propose: package controller does.
//
// Raft's writes run in a job while the loop goes on, so a slow disk delays commits but
// no heartbeat. Nothing leaves the node in a term or with a vote that is not durable,
// and an entry is acknowledged, and applied, only once it is.
//
// All time is counted in ticks, and a node with no other member has none. A [Node]
// belongs to one loop. Its parts share a view of the cluster, and each has a file:
//
//   - core is Raft's state machine, and disk stores what that asks for.
//   - seeker (seek.go, found.go) finds a cluster for an empty node.
//   - election is a follower's clock.
//   - tenure is a leader's work. Its [Health] says whom to fence, and its membership how the roster changes.
//
// Read node.go first, then ready.go, which joins core and disk.
// docs/quorum.md describes the behaviour.
package quorum
