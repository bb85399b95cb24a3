// Package mirror tests "millrace mirror" from end to end: real processes, with Apache Kafka
// and a Millrace cluster as sources, and franz-go, Java and kcat as clients. Its judge is
// oracle.go, which shares no code with the mirror. "make mirror" runs it. Read
// mirror_test.go first.
package mirror
