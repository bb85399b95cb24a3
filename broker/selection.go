package broker

// A namedPartition is a partition as a request names it.
type namedPartition struct {
	topic string
	index int32
}

// A selection is the partitions that a request asks about.
type selection struct {
	all   bool
	named map[namedPartition]bool
}

func (s *selection) add(topic string, partitions []int32) {
	if s.named == nil {
		s.named = map[namedPartition]bool{}
	}
	for _, index := range partitions {
		s.named[namedPartition{topic, index}] = true
	}
}

func (s *selection) has(topic string, index int32) bool {
	return s.all || s.named[namedPartition{topic, index}]
}
