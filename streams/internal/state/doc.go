// Package state keeps the keys and values of stateful steps, as bytes.
//
// A [Backend] holds committed data only, with the [Checkpoint] of the changelog
// that it reflects. So a crash leaves nothing to wipe, and a query from another
// goroutine reads committed results. A [Store] is a task's view: the writes of
// the open transaction, laid over a Backend until Commit or Abort.
//
// Keys sort as bytes.Compare sorts them. A key or a value may be empty.
package state
