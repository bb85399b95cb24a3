// Package state is the part of a group that is stored in __consumer_offsets: the
// records, in Apache Kafka's schemas, and the [Group] that they add up to.
//
// A Group holds the latest value of each of its keys, and indexes that follow from
// those values. Nothing in it depends on the order of different keys, or on a value
// that has been replaced. So every compacted form of a log loads to the same Group.
//
// Only [Group.Apply] changes a Group, and a [Value] never changes once it has been
// applied. Read record.go first, then group.go.
package state
