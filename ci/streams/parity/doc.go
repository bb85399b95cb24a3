// Package parity gives the same seeded, out-of-order topics to Kafka Streams and to package
// streams, and compares what every kind of window and join makes of them. Package streams
// runs against Millrace and against Apache Kafka. Read parity_test.go first, then
// testdata/Reference.java, which says how Kafka Streams is made deterministic.
package parity
