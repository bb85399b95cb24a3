// Package replication is one partition's replica on one node: its role, its queue of
// produced batches, its copy from or to other nodes, and the high watermark below which
// consumers may read. Kafka's rules for writing and reading a partition live here.
//
// It guarantees that a batch is acknowledged only once it is durable (with acks=all, on
// every replica that could be elected), only within the leader epoch that took it, and
// that nothing uncommitted is ever read.
//
// Each shard has a [Manager], which is handed plain assignments and knows nothing of
// metadata. Only that shard's loop may call it or its replicas.
//
// Read replica.go first: whatever happens to a replica ends in its update. A batch goes through
// produce.go, intake.go and acknowledge.go, and is read in fetch.go. The roles are leader.go
// with isr.go, and follower.go. A link runs from feed.go at the leader to source.go at the
// follower. standing.go is how a lost log is noticed and replaced, audit.go when a damaged one
// may be given up, and relocation.go how one changes disks.
package replication
