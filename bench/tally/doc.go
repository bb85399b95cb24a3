// Package tally writes input for a stream processor that counts by key, and checks
// its results. It knows the processor only by its topics, so it treats the Go library
// and Kafka Streams alike.
//
// events.go has the windowed count, and keys.go the state that is restored.
package tally
