// Package process tests the binary under what can befall a process: a busy
// collector, signals, a kill, stalled clients, and a kernel that limits or refuses
// the ring. "make stress" runs it.
package process
