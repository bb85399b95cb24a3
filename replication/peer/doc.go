// Package peer connects the nodes of a cluster. It knows nothing of what they say.
//
// A [Dial] and a [Listener] shake hands: they agree on a protocol version, prove to
// each other that they hold the cluster's secret, and check cluster and node ids. The
// socket then becomes a [Conn], on any loop, which carries bounded frames. With [TLS] all of
// that runs inside a session with certificates at both ends. Without, frames are neither
// encrypted nor signed.
//
// Each value belongs to the loop that it was given. Read handshake.go first, then
// conn.go. docs/replication.md describes the bytes.
package peer
