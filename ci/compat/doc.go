// Package compat tests the binary with stock Kafka clients and tools: franz-go,
// sarama, kcat, Apache Kafka's Java client and commands, three clients for Python,
// and kafkajs. "make compat" and "make compat-full" run it; read exchange_test.go
// and resume_test.go first.
package compat
