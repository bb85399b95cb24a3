// Package access is the model of who may do what, and how much of it: Kafka's ACLs
// and client quotas, SCRAM credentials, and tenants.
//
// It does no IO and knows nothing of requests or records. A [Policy] and a [Quotas]
// never change, so any thread may read them. Their With methods return the next
// version, which shares with the last all that did not change: a change costs the
// logarithm of what is there, and one that changes nothing returns the same pointer.
//
// Read rule.go first, then policy.go and decide.go.
package access
