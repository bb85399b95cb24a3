// Package suite measures Millrace beside Apache Kafka, and beside itself with one
// choice changed. docs/bench.md has the method.
//
// Read steps.go first: it lists what is measured. plan.go orders the steps into
// sessions, each one broker or cluster on a rig, and run.go works through them. A trial is
// one step on one contender in one round, and gives one sample.
package suite
