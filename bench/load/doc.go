// Package load offers load to any Kafka broker, times it and checks what comes
// back. [Run] writes a topic of its own and reads it; [Reread] reads what an
// earlier run kept.
//
// A record's latency counts from the moment the schedule wanted it sent, so a
// stall is charged to every record that it delayed. Each value carries its
// stream, its place in that stream and that moment, and its other bytes follow
// from those three, so a consumer checks count, order and content without a
// copy of what was written.
//
// Two drivers share everything but the wire: stock franz-go (franz_*.go), and a
// lean one on raw connections (lean_*.go). Neither reads the clock or allocates
// per record.
//
// Read config.go first, then run.go, feed.go and check.go.
package load
