// Package simio is the simulated backend of netio: machines, disks, a network and
// a clock, all driven from one seed on one goroutine. The same seed and the same
// calls give the same run, which [World.TraceHash] proves.
//
// A [World] holds machines. A [Machine] has a disk, and boots one [Process] at a
// time, which is a netio.System. Nothing happens outside [World.RunUntil], and
// nothing here may be called from a second goroutine.
//
// The simulator takes every liberty that netio's contract allows. Operations
// finish out of order and short, buffers are read as late as possible, socket
// numbers are reused at once, and a power cut keeps an arbitrary part of what was
// not synced. A test can also pause a process, wipe or rot a disk, and cut or delay
// one direction of a route. What the contract forbids panics.
//
// Read world.go first, then inode.go and disk.go for what a power cut keeps.
package simio
