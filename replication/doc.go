// Package replication is one partition's replica on one node: its role, its queue
// of produced batches, and the high watermark below which consumers may read.
// Kafka's rules for writing and reading a partition live here.
//
// It guarantees that a batch is acknowledged only once it is durable, only within
// the leader epoch that took it, and that nothing else is ever read.
//
// Each shard has a [Manager], which is handed plain assignments and knows nothing
// of metadata. Only that shard's loop may call it or its replicas. Read
// replica.go first, then produce.go.
package replication
