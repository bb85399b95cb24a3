package engine

import "millrace/netio/tally"

// CommitStats describes a store's group commits since it started.
type CommitStats struct {
	// Batches and Bytes are the size of each journal commit that carried a batch.
	Batches, Bytes tally.Histogram
	// BypassedBytes went straight to their segments.
	BypassedBytes uint64
	// Syncs times the writes that appends wait for: commits, and syncs of bypassed segments.
	Syncs tally.Latency
}

// Add counts all that other has.
func (c *CommitStats) Add(other *CommitStats) {
	c.Batches.Add(&other.Batches)
	c.Bytes.Add(&other.Bytes)
	c.BypassedBytes += other.BypassedBytes
	c.Syncs.Add(&other.Syncs)
}

// CommitStats returns a copy of the store's figures.
func (s *Store) CommitStats() CommitStats {
	stats := s.commits.stats
	stats.Syncs = s.syncs.all
	return stats
}
