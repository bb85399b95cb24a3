// Package wire turns Kafka's request frames into values, and answers into frames.
//
//	request:   size int32 | key int16 | version int16 | correlation id int32 | client id | tags? | body
//	response:  size int32 | correlation id int32 | tags? | body
//
// [Produce] and [Fetch] have codecs of their own, which copy no records and, once
// their slices have grown, allocate nothing. Every other request goes through
// kmsg, after [Decode] has made sure that it is safe to.
//
// Requests are untrusted. An error means that the connection should be closed.
// Decoded byte slices alias the frame. As in Kafka, bytes after a request's last
// field are ignored. Any loop may call this package. Read header.go first.
package wire
