package settings

import "time"

var cleanerDefinitions = []Definition{
	long("log.cleaner.backoff.ms", millis, 15_000, 1).does("How often compacted topics are checked for work."),
	long("log.cleaner.dedupe.buffer.size", bytes, 128*mib, 1).
		does("The memory for compaction's key maps, in all; at most an eighth of --memory is used."),
	long("log.cleaner.io.max.bytes.per.second", bytes, never, 1).does("The most that compaction reads and writes in a second, in all."),
}

// Cleaner is a node's settings for log compaction.
type Cleaner struct {
	Backoff        time.Duration
	KeyMapBytes    int64
	BytesPerSecond float64
}

func (r reader) cleaner() Cleaner {
	return Cleaner{
		Backoff:        r.duration("log.cleaner.backoff.ms"),
		KeyMapBytes:    r.int64("log.cleaner.dedupe.buffer.size"),
		BytesPerSecond: float64(r.int64("log.cleaner.io.max.bytes.per.second")),
	}
}
