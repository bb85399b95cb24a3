// Package compat tests the binary with stock Kafka clients and tools: franz-go,
// sarama, kcat, and Apache Kafka's Java client and commands. "make compat" runs
// it; read exchange_test.go first.
package compat
