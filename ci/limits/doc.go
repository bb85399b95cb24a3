// Package limits tries each documented limit on the real binary, at it and just past it,
// in a memory cgroup.
//
// A row names its line of the docs, and gets a node of its own. Afterwards the node
// must still serve, must have kept within its memory, and must come back from a kill with
// its records. Read limits_test.go first.
package limits
