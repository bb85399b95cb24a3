// Package metadata is what the cluster knows about itself: brokers, topics,
// partitions, stored settings, producer ids, ACLs, users, quotas and tenants.
//
// An [Image] is that knowledge at one moment. It never changes, so any thread may
// read it; nothing reached through it may be written. The next image is made by
// applying a [Record] to a [Draft], and shares with the last all that did not change.
//
// Applying a record checks its preconditions, and either takes full effect or has
// none. The outcome depends on the record and the image alone, so every node, and
// every replay of the log, arrives at the same image.
//
// Elections happen as a record is applied. A record says only what has happened to
// a [Partition]; settle.go draws the consequences, and keeps the promise that
// whoever can be elected has every committed record.
//
// Read image.go first, then record.go, partition.go and settle.go.
// docs/metadata-format.md has the encoding.
package metadata
