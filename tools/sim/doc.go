// Package sim runs real brokers on simio, with Kafka clients of its own, so that
// a test can tell a story of faults in virtual time. It is only for go test.
//
// A [Cluster] is the world. A [Partition] keeps the history of what was sent to
// it, acknowledged and read, and every client reports to that history: a record
// that is invented, doubled, moved or taken back fails the test when it is seen.
// [Cluster.Verify] reads everything once more to find what was lost. Where a topic
// is compacted, a record may be missing only if compaction could have taken it.
//
// A [Group] keeps the history of its offsets in the same way, and its [Member]s
// speak either protocol. An offset that is lost or taken back, a partition with two
// owners and a record that is skipped each fail the test.
//
// A [Transactor] is a transactional producer of either protocol version, and whatever a
// client sees of a [Transaction] must agree on how it ended. A [Bank] has [Teller]s move
// money in transactions, and [Bank.Audit] finds any that is partial, doubled or hanging.
//
// With several brokers, an oracle reads each node's metadata as it is published, so the
// history knows a deposed leader's word from its successor's. A [Reader] and a [Producer]
// follow leaders by hearsay. [Cluster.Settle] demands a full recovery by a deadline, and
// [Cluster.StopAndCompare] equal files on all replicas. cluster_storm_test.go puts all that
// under random faults, and package tools/planted shows that it catches bugs.
//
// A failure prints its seed and the brokers' logs. These variables steer a run:
//
//	SIM_SEED=7     replay one seed
//	SIM_SEEDS=500  try that many seeds in each test that calls [Seeds], and thin out no sweep
//	SIM_FIRST=500  start at that seed, to share a range among processes
//	SIM_ALL=1      go on after a seed has failed
//	SIM_LOG=1      print the logs, the faults and each node's view of each partition as they happen
//	SIM_TRACE=1    also every disk operation, and every answer to a member
//
// Tests here cannot be parallel, because they seed the process's randomness. Read
// cluster.go first, then history.go and oracle.go.
package sim
