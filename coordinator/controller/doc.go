// Package controller decides every change to the cluster's metadata. Every node runs
// one, and the one that leads the Raft log of package quorum decides.
//
// A shard submits a [Request], which travels to the leader as a call (calls.go). The
// leader tries its changes on a draft of the newest image, by Kafka's rules, and
// proposes the records of those that pass (batch.go). One batch of requests is in
// flight at a time and what arrives meanwhile forms the next, so each is judged against
// exactly the log that precedes it. The node that was asked answers once its own image
// shows the outcome.
//
// Nothing is acted on before it is durable, and a failed sync ends the controller.
// On a lone node, a full disk only fails the changes that meet it.
//
// The controller runs on a loop of its own. A method that takes the caller's loop
// may be called on any loop, and answers there. Read request.go first, then
// controller.go. A node's start is registration.go, and a failover begins in fencing.go.
// docs/quorum.md describes the behaviour.
package controller
