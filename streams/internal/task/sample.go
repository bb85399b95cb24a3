package task

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// sampleRecords is how many of an input's first records are examined.
	sampleRecords = 4096
	// sampleOdds is how unlikely it must be that another rule agreed with Java's by chance.
	sampleOdds = 1 << 20
)

// A sample tells whether an input's producer places keys as Java's does.
type sample struct {
	records int
	hashes  []uint32 // Of the different keys that agree.
	odds    int64    // Against all of those agreeing by chance.
	differs bool
}

func (s *sample) agrees() bool { return !s.differs && s.odds >= sampleOdds }

func (s *sample) add(key []byte, partition, partitions int32) {
	s.records++
	if Partition(key, partitions) != partition {
		s.differs = true
	} else if hash := murmur2(key); s.odds < sampleOdds && !slices.Contains(s.hashes, hash) {
		s.hashes, s.odds = append(s.hashes, hash), max(s.odds, 1)*int64(partitions)
	}
}

// compareRules warns, once, if topics that share state were placed by Java's rule and by another.
// That is evidence and not proof, and no one record is to blame, so the task goes on.
func (t *Task) compareRules(q *queue, r *kgo.Record) {
	if !t.sampling || q.Internal || r.Key == nil || r.Attrs.IsControl() || q.sample.records >= sampleRecords {
		return
	}
	q.sample.add(r.Key, t.partition, t.Partitions(q.Topic))
	java := slices.IndexFunc(t.inputs, func(q *queue) bool { return q.sample.agrees() })
	other := slices.IndexFunc(t.inputs, func(q *queue) bool { return q.sample.differs })
	if java >= 0 && other >= 0 {
		t.sampling = false
		t.env.Logger.Warn("topics that share state place keys by different rules, so equal keys will not meet; "+
			"produce both with Java's partitioner (in librdkafka and kcat, partitioner=murmur2_random), or Rekey the other to its own key",
			"like_java", t.inputs[java].Topic, "other", t.inputs[other].Topic, "partition", t.partition)
	}
}
