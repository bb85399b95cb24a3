// Package statelog keeps a coordinator's state in one partition of an internal
// compacted topic. It knows nothing of what the records mean.
//
// The coordinator is a [Machine]. While this node leads the partition, a [Log] loads
// a machine from the committed records and then lets it serve. The machine applies
// a change as it gives the records to its [Writer], and holds each answer until the
// writer says that all it has seen is committed. So its memory is ahead of the disk,
// but no client can tell.
//
// If a batch is refused or times out, or the leader epoch changes, that memory is wrong. The
// machine is closed, the answers that it held get errors, no later record of its
// reaches the log, and a new machine is loaded.
//
// The logs of one loop share a [Runtime], and only that loop may call any of this.
// A log that nobody uses has no timer. Read log.go first, then writer.go.
package statelog
