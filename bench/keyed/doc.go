// Package keyed fills a topic of any Kafka broker with work for compaction, tells when
// that work is done, and checks what it left.
//
// Every record follows from its partition and offset, so the check needs no memory of
// the keys. topic.go has that layout.
package keyed
