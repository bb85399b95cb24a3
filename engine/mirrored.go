package engine

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
)

// This file is for a log that copies one in another cluster.

// CheckMirrored is CheckSequence for a batch whose sequence another cluster has checked.
// Other producers are forgotten as needed, so only open transactions can fill the table.
func (l *Log) CheckMirrored(b batch.Batch) *batch.Fault {
	if open := &l.producers.open; joinsTransaction(b) && !open.has(b.ProducerID()) && open.len() >= l.store.cfg.MaxProducers {
		return batch.Faultf(kerr.PolicyViolation, "%s has %d open transactions, the limit set by max.producer.ids.per.partition", l, open.len())
	}
	return nil
}

// copiedProducers is the limit by which a log that refuses no producer forgets some. A
// mirrored one stays under half full, so that a promotion finds room for the cluster's own.
func (l *Log) copiedProducers() int {
	if l.Policy.Mirrored {
		return l.store.cfg.MaxProducers / 4
	}
	return l.store.cfg.MaxProducers
}

// Rewound is the leader epoch before which the log owes no rewind: it has obeyed them, or
// holds a batch that was written after them.
func (l *Log) Rewound() batch.Epoch { return max(l.rewound, l.LatestEpoch()) }

// NoteRewound stores that the log has obeyed the rewind of a leader epoch. It need not be durable at
// once: only a batch of that epoch or a truncation can take the log past the cut, and either implies it.
func (l *Log) NoteRewound(epoch batch.Epoch) {
	l.rewound = epoch
	l.store.checkpointer.noteChange(l)
}

// Undecided reports whether a producer has a transaction whose marker is missing, or not known to be committed.
func (l *Log) Undecided(producerID int64) bool {
	t := &l.producers
	p := t.known(producerID)
	return t.open.has(producerID) || p != nil && p.marker.next > t.final
}
