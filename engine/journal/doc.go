// Package journal is the format of the file that makes a round of appends to
// many partitions durable with one write. It decides nothing: the engine fills
// each [Commit], and [Replay] hands the entries back after a crash.
//
// The file is written ahead of its first commits and then reused as a ring, so a
// commit changes no filesystem metadata. Its first block holds the magic and version.
//
//	| header | commit 9 | commit 10 | free ... | commit 7 | commit 8 | unused |
//	                                ^ head     ^ tail
//
// Each commit starts on a fresh block, so writing one never endangers another.
// Every checksum is seeded with a salt, drawn at each start, and with the
// commit's sequence number, so nothing left by an earlier lap or run is valid.
package journal
