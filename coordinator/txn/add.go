package txn

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/replication"
)

// Add puts partitions in a producer's transaction, which it begins if need be. It
// takes the slice.
func (c *Coordinator) Add(id string, p Producer, partitions []Partition, done func(*kerr.Error)) {
	slices.SortFunc(partitions, Partition.compare)
	partitions = slices.Compact(partitions)
	c.submit(id, func(d *draft) *kerr.Error { return d.vouch(d.add(p, partitions)) }, done)
}

// Enlist answers a partition's leader, which has a producer's first write in a
// transaction, with that transaction's serial (KIP-890).
func (c *Coordinator) Enlist(e replication.Enlistment, done func(replication.Serial, *kerr.Error)) {
	var serial replication.Serial
	c.submit(e.TransactionalID, func(d *draft) *kerr.Error {
		err := d.enlist(e)
		serial = d.serial
		return err
	}, func(err *kerr.Error) {
		if err != nil {
			serial = 0
		}
		done(serial, err)
	})
}

func (d *draft) enlist(e replication.Enlistment) *kerr.Error {
	p := Producer{e.ProducerID, e.ProducerEpoch}
	if !e.Add {
		return d.verify(p, Partition{ID: e.Partition})
	}
	t := d.of.c.host.Image().TopicByID(e.Partition.Topic)
	if t == nil || e.Partition.Partition < 0 || int(e.Partition.Partition) >= len(t.Partitions) {
		return kerr.CoordinatorNotAvailable // The asker's image may be the newer.
	}
	return d.vouch(d.add(p, []Partition{{e.Partition, t.Name}}))
}

// verify is never held. A write that comes while a transaction is ending is late,
// since the next has not begun, and waiting could only let it into that one.
func (d *draft) verify(p Producer, partition Partition) *kerr.Error {
	s := d.settled()
	switch err := s.check(p); {
	case err != nil:
		return d.vouch(err)
	case !s.has(partition):
		return d.vouch(kerr.TransactionAbortable)
	}
	return nil // This lets a write in, but commits nothing, so it can do without a record.
}

// add takes partitions that are sorted and distinct.
func (d *draft) add(p Producer, partitions []Partition) *kerr.Error {
	s := d.settled()
	if err := s.check(p); err != nil {
		return err
	}
	total := len(s.partitions)
	for _, partition := range partitions {
		if !s.has(partition) {
			total++
		}
	}
	switch c := d.of.c; {
	case s.state == ongoing && total == len(s.partitions):
		return nil
	case total > c.maxPartitions(d.of.id):
		c.warn("a transaction has too many partitions; see max.partitions.per.transaction and transaction.state.max.bytes", d.of.id)
		return kerr.PolicyViolation
	case d.prepared():
		return errEnding
	case !c.hasRoomForTransaction(d.of.entry, total):
		return kerr.CoordinatorNotAvailable // Others will end.
	}
	if d.state != ongoing {
		d.state, d.started, d.previousID = ongoing, d.of.c.now(), none
		d.serial = nextSerial(d.serial, d.of.c.host.CoordinatorEpoch())
	}
	d.insert(partitions, total)
	return nil
}

// nextSerial starts each coordinator epoch above all serials of the earlier ones, even those
// that a forced election has taken from the log. A partition may still know one of them,
// and would drop the marker of a lower one as late.
func nextSerial(last replication.Serial, coordinatorEpoch int32) replication.Serial {
	return max(last, replication.Serial(coordinatorEpoch)<<32) + 1
}

func (d *draft) insert(partitions []Partition, total int) {
	if !d.ownsPartitions {
		d.partitions, d.ownsPartitions = append(make([]Partition, 0, total), d.partitions...), true
	}
	for _, p := range partitions {
		if at, found := slices.BinarySearchFunc(d.partitions, p, Partition.compare); !found {
			d.partitions = slices.Insert(d.partitions, at, p)
		}
	}
	d.changed = true
}

// maxPartitions leaves room for every record that the transaction will need to end.
func (c *Coordinator) maxPartitions(id string) int {
	return min(c.limits.MaxPartitions, c.budget.maxPartitions(), (c.host.MaxBytes()-maxFixedBytes-len(id))/maxPartitionBytes)
}
