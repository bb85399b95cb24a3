// Package soak runs three nodes for a long time with everything on together, and wants
// nothing lost and nothing to grow. "make soak" runs it, as root and in namespaces of its
// own; read soak_test.go first.
//
// The run is cut into rounds. Each has new topics and a history of its own, and drops both
// once they are checked. That bounds the checker's memory, and leaves the cluster holding
// the same at every rest between two rounds, which is when it is measured.
package soak
