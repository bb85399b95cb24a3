// Package mirrorwire is the codec of the two requests that Millrace adds to Kafka's
// protocol for its mirror: the conditional append, and the rewind. docs/mirror-protocol.md
// has their bytes and their rules.
//
// Both are a [kmsg.Request], at version 0 and without tagged fields, so a
// [kmsg.RequestFormatter] frames them. Decoding reuses the value's slices, and batches
// alias the input. Read append.go first.
package mirrorwire
