// Package history keeps what clients sent, were promised and read, and judges it against
// the logs that a cluster ends with. It knows nothing of Kafka's protocol. Read Check first.
package history
