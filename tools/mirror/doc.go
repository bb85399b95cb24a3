// Package mirror copies topics from any Kafka-protocol cluster into Millrace, so that each
// record has the same offset on both sides.
//
// Batches are fetched raw and stored by conditional appends, undecoded. The target's log end
// is the only checkpoint, so a retry, a restart or a second mirror is harmless.
//
// A Side is one cluster. Run is the mirror: follow.go decides what to copy, resume.go checks
// that a partition's copy still continues its source, and lane.go moves the
// bytes. Read mirror.go first; docs/mirror.md is the manual.
package mirror
