// Package assignor decides which member of a consumer group gets which partition, for
// the protocol in which the broker decides (KIP-848).
//
// Both assignors give every partition of a subscribed topic to exactly one of its
// subscribers. They are pure functions, whose result depends on neither map order nor
// the order of the topics, and they are quick enough for any loop to call.
//
// Read assignor.go first. [Uniform] settles how many partitions each member gets
// (level.go, exchange.go) before it settles which (deal.go).
package assignor
