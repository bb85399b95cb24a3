// Package member runs a plan's tasks against Kafka, as one member of a consumer group.
//
// One goroutine, the worker, runs every task and so all of the user's code. Others only
// fetch, send heartbeats, look up offsets and watch topics. Read worker.go, generation.go and commit.go first.
//
// Exactly once rests on four rules:
//
//  1. A transaction holds outputs, changelogs and input offsets. It lies within one generation
//     of the group, and names it, so a member that has been replaced cannot commit (KIP-447).
//  2. A task's new owner waits until its offsets are stable, and only then asks where the changelogs
//     end. Whatever a former owner can still commit is by then settled, and before that end.
//  3. A backend is changed only after a commit, so it always reflects a prefix of its changelog.
//  4. After any doubt the member drops all that is uncommitted, fences its own producer, joins
//     again, and starts its tasks as a new owner would. It never needs to learn an outcome.
package member
