package metadata

// load is what a broker carries. It follows from the partitions, and is kept as
// they change so that placing one topic need not read all the others.
type load struct{ replicas, preferred int }

// Replicas is the number of partitions that b holds a replica of.
func (b Broker) Replicas() int { return b.load.replicas }

// Preferred is the number of partitions whose first replica is on b.
func (b Broker) Preferred() int { return b.load.preferred }

// A succession counts the partitions whose replicas start with the same two brokers.
type succession struct {
	first, second int32
	partitions    int
}

// Successions is the number of partitions that pass to second if first, their
// preferred leader, fails.
func (m *Image) Successions(first, second int32) int {
	s, _ := m.successions.Get(succession{first: first, second: second})
	return s.partitions
}

// countLoad adds delta partitions with the given replicas to the counts.
func (d *Draft) countLoad(replicas []int32, delta int) {
	for i, node := range replicas {
		b, _ := d.Broker(node)
		if b.load.replicas += delta; i == 0 {
			b.load.preferred += delta
		}
		d.brokers.ReplaceOrInsert(b)
	}
	if len(replicas) < 2 {
		return
	}
	if s := (succession{replicas[0], replicas[1], d.Successions(replicas[0], replicas[1]) + delta}); s.partitions > 0 {
		d.successions.ReplaceOrInsert(s)
	} else {
		d.successions.Delete(s)
	}
}

func (d *Draft) countPartitions(partitions []Partition, delta int) {
	for i := range partitions {
		d.countLoad(partitions[i].Replicas, delta)
	}
}
