package netio

import (
	"net"
	"net/netip"
	"time"
)

// A Socket names a TCP listener or connection of one System. It may move to
// another loop while it has no operation in flight. Its number is reused after
// CloseSocket.
type Socket int32

// LoopConfig describes a loop to System.NewLoop.
type LoopConfig struct {
	Name string
	// CPUs are the processors the loop's thread may run on; empty means any.
	CPUs []int
	// Light marks a loop that does little IO, and so needs only small queues.
	Light bool
}

// A System is one backend. Its methods never block for long and may be called
// from any goroutine; the methods of its FS block and belong in jobs.
type System interface {
	// Name is "uring", "portable" or "simio".
	Name() string
	// NewLoop starts a loop. Give it its first work with Loop.Post.
	NewLoop(LoopConfig) (*Loop, error)
	FS() FS
	// Listen binds a TCP listener and reports its address, port 0 resolved.
	Listen(netip.AddrPort) (Socket, netip.AddrPort, error)
	// PeerAddr is the remote address of a connection.
	PeerAddr(Socket) (netip.AddrPort, error)
	// CloseSocket frees a socket. Closing cancels nothing: cancel its operations
	// and wait for their Done first.
	CloseSocket(Socket)
	// Random fills p with unpredictable bytes.
	Random(p []byte)
	// Close waits for every loop, each of which must have been told to Stop, and
	// frees what the System holds. It must not be called on a loop.
	Close() error
}

// A Driver is a backend's half of one Loop. Only Wake and Clock may be called
// from outside the loop.
type Driver interface {
	// Submit starts one attempt at op, which may be short. The outcome goes to
	// Loop.Complete from a later Reap, never from Submit itself.
	Submit(op *Op)
	// Cancel hurries a submitted socket operation to its completion.
	Cancel(op *Op)
	// Reap passes finished attempts to Loop.Complete. It does not wait.
	Reap()
	// Wake makes the loop take a turn soon.
	Wake()
	// Spawn runs work off the loop, where it may block in the FS.
	Spawn(work func())
	// Clock reads the wall clock and a monotonic one.
	Clock() (wall time.Time, mono time.Duration)
}

// A Pairer is a System whose loops can talk to ordinary goroutines. The simulator is none.
type Pairer interface {
	// Pair returns the two ends of a new connection. Each holds a descriptor.
	Pair() (Socket, net.Conn, error)
}
