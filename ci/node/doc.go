// Package node runs the millrace binary for a test, on loopback ports that the
// kernel picks, and ends it with the test. Read Start first.
package node
