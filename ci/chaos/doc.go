// Package chaos runs three nodes, each with a network namespace and a disk of its own,
// under stock clients and a seeded series of faults. "make chaos" runs it, as root and
// in namespaces of its own; read chaos_test.go first. Package soak borrows its World and
// its Nemesis.
package chaos
