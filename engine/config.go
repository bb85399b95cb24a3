package engine

import (
	"log/slog"
	"time"

	"millrace/netio"
)

// Config describes a node's storage. Limits are per Store unless they say otherwise.
type Config struct {
	NodeID int32
	Dirs   []string
	Shards int
	// ShardOf says which shard a log belongs to in this run.
	ShardOf func(LogID) int
	// Internal says whether a topic is the broker's own. It may be nil.
	Internal func(topic string) bool
	// CheckMetadata may refuse what is in the metadata's directory, before recovery changes any file. It may be nil.
	CheckMetadata func(fsys netio.FS, dir string) error

	// JournalBytes is the size of each journal; zero fits it to the filesystem.
	JournalBytes int64
	// BypassBytes is the append, to one log in one round, that is synced in its
	// segment instead of being written twice.
	BypassBytes int
	// CommitSpacing is the least time between the starts of two commits.
	CommitSpacing time.Duration
	// BufferBytes bounds the journaled batches that are not in their segments yet.
	BufferBytes int
	// A checkpoint starts after CheckpointBytes of appends, CheckpointInterval
	// after any change, or when the journal is half full.
	CheckpointBytes    int64
	CheckpointInterval time.Duration
	// ReserveBytes is the space that each directory holds back for a full disk.
	ReserveBytes int64
	MaxOpenFiles int

	MaxProducers     int // Per log.
	ProducerBytes    int // For the producers of all logs; zero is no limit.
	ProducerExpiry   time.Duration
	MaxInflatedBytes int

	// KeyMapBytes bounds the memory of a compaction, and CompactionRate the bytes that it
	// reads and writes in a second.
	KeyMapBytes    int
	CompactionRate float64
	// Each log is read and checked once in ScrubInterval, unless that is zero, at up to
	// ScrubRate bytes a second.
	ScrubInterval time.Duration
	ScrubRate     float64

	// Now is when recovery starts. Batches that it finds count as appended then.
	Now    time.Time
	Logger *slog.Logger
}

// Policy is when one log rolls its segments, compacts them and deletes them.
type Policy struct {
	// Mirrored says that the log copies one in another cluster, and has no producers of its own.
	Mirrored      bool
	SegmentBytes  int64
	SegmentMillis int64
	// A negative retention keeps everything.
	RetentionBytes  int64
	RetentionMillis int64
	Compaction      Compaction
}
