// Package controller decides every change to the cluster's metadata, and keeps
// the changes in a Raft log.
//
// A shard submits a [Request]. The controller tries its changes on a draft of the
// newest image, by Kafka's rules, and proposes the records of those that pass.
// Once they are committed it applies them, publishes the new image, and only then
// answers. One batch of requests is in flight at a time and what arrives meanwhile
// forms the next, so each is judged against exactly the log that precedes it.
//
// Nothing is acted on before it is durable, and a failed sync ends the controller.
// A full disk only fails the changes that meet it.
//
// The controller runs on a loop of its own. A method that takes the caller's loop
// may be called on any loop, and answers there. Read request.go first, then
// controller.go. docs/metadata-format.md describes the file.
package controller
