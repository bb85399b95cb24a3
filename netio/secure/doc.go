// Package secure is TLS as a [netio.Layer]. An owner sets the Layer of its Recv, Send
// and SendFile operations to a [Stream], and uses them as on a bare socket.
//
// The protocol is all crypto/tls, over a connection in memory. The handshake is a
// coroutine that jobs resume, so it holds no worker while it waits for bytes. Records are
// then sealed and opened on the loop.
//
// A Stream touches its socket only for an operation of its owner's. So not asking for
// more is back-pressure, and an idle Stream holds no buffer from the pool. A Send or
// SendFile that fails on the socket, or is canceled there, may leave half a record, and
// every later one fails too.
//
// What the other end can make a loop spend is bounded: a loop has one handshake of
// strangers' computing at a time, and records without data have an allowance (records.go).
//
// A Stream belongs to one loop, and must finish its handshake before that loop stops.
// Read stream.go first, then handshake.go, opener.go and sealer.go.
// Its tests are among netio's, which run them on every backend.
package secure
