package load

import "errors"

// A Dataset describes what a run wrote, fully enough to check it when it is read.
//
// Records are written in streams, each from one producer to one partition:
// stream s goes from producer s mod Connections to partition s mod Partitions,
// and there are as many streams as the larger of the two.
type Dataset struct {
	Topic      string  `json:"topic"`
	Partitions int     `json:"partitions"`
	Payload    Payload `json:"payload"`
	RecordSize int     `json:"record_size"`
	Seed       uint64  `json:"seed"`
	Streams    []int64 `json:"streams"` // Records in each stream.

	earlier []int64 // By partition: the end offsets before an Append.
}

func (c *Config) emptyDataset() Dataset {
	return Dataset{
		Topic: c.Topic, Partitions: c.Partitions, Payload: c.Payload, RecordSize: c.RecordSize,
		Seed: c.Seed, Streams: make([]int64, max(c.Partitions, c.Connections)),
	}
}

// Records is the number of records in the topic.
func (d *Dataset) Records() int64 {
	var n int64
	for _, count := range d.Streams {
		n += count
	}
	return n
}

func (d *Dataset) partitionOf(stream int) int32 { return int32(stream % d.Partitions) }

// endOffsets is where each partition must end.
func (d *Dataset) endOffsets() []int64 {
	ends := make([]int64, d.Partitions)
	copy(ends, d.earlier)
	for stream, count := range d.Streams {
		ends[d.partitionOf(stream)] += count
	}
	return ends
}

func (d *Dataset) validate() error {
	return errors.Join(
		need(d.Topic != "", "the dataset names no topic"),
		within("the dataset's number of streams", len(d.Streams), d.Partitions, maxStreams),
		need(d.Records() > 0, "the dataset has no records"))
}
