// Package uring is the [netio.System] on Linux's io_uring.
//
// A loop is one thread with one ring. Each attempt at an operation has a slot,
// which is either in the kernel or in exactly one of the driver's queues:
//
//	pending    waits to enter the ring at the end of this turn
//	starved    a Recv that found no free receive buffer
//	cold       a read that must wait for the disk, and for its turn to do so
//	refused    found no kernel worker to run it, and waits a moment to try again
//	transfers  a SendFile that the loop's own thread will make
//	finished   ended outside the ring, and waits for the next Reap
//
// The collector cannot see the kernel's pointers. So a slot holds its Op and pins
// its buffers until the last completion, and all else that the kernel reads is in
// mapped memory.
//
// Read driver.go first. abi.go and ring.go are the binding; socket.go, file.go
// and sendfile.go are the operations.
package uring
