// Package members runs a large consumer group against one Kafka broker, and times its
// rebalances and its commits.
//
// A member is a connection that speaks the group's protocol as a stock client would, and
// fetches nothing, so that hundreds cost the load generator little. The members share a
// ledger, which fails the run if a partition ever has two owners.
//
// Read group.go first. classic.go and consumer.go are the two protocols.
package members
