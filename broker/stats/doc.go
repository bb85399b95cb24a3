// Package stats describes what a node has done since it started, and how it stands.
//
// Each loop counts in plain fields of its own. A broker.Sampler has every loop copy them, and
// adds the copies up into a [Snapshot]. No counter ever falls from one snapshot to the next, so
// a rate is the difference of two. Read snapshot.go first. docs/metrics.md explains the figures.
package stats
