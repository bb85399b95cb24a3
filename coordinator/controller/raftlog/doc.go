// Package raftlog is the metadata log's file: a Raft snapshot, and the hard states and
// entries that follow it. What a method has written is durable when it returns, and a
// torn write is told from damage.
//
// Its methods block, so they belong in a job, one at a time. Read format.go first.
// docs/metadata-format.md describes the bytes.
package raftlog
