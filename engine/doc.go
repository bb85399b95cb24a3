// Package engine stores partitions as logs of Kafka record batches. It knows
// nothing of connections, peers or leadership.
//
// It guarantees that what lies below [Log.DurableEnd] survives a power cut, that
// recovery never cuts it away, and that a directory whose disk has failed once
// makes nothing durable again.
//
// [Open] locks and recovers a node's data directories, in a job. Each directory
// then has one [Store] per shard, and only that shard's loop may call the store
// or its logs. The exception is [Range.Release], which any loop may call.
//
// To follow a batch, read log.go, writer.go and group_commit.go, which make it
// durable; then tail.go, writeback.go and checkpoint.go, which bring it home to its
// segment; then recovery.go.
// To follow a fetch, read read.go and seek.go. Compaction starts at compactor.go, and scrubbing at scrubber.go.
// Transactions start at transactions.go, and what their readers need at read_committed.go.
// What only a follower needs is in truncation.go, gaps.go and adoption.go.
package engine
