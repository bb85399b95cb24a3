package engine

import (
	"slices"
	"testing"

	"millrace/engine/batch"
)

// leaveBehind restarts the node with more bytes in the log's last segment than it knows of.
func (r *rig) leaveBehind(l *Log, batches ...batch.Batch) *Log {
	r.stop()
	r.edit(l, l.active(), func(data []byte) []byte { return append(data, slices.Concat(batches...)...) })
	r.boot()
	return r.log(0)
}

// All are of one epoch and one size, so nothing but the cut tells the third from a new batch.
func TestWholeBatchBehindATornOneStaysGone(t *testing.T) {
	for seed := range uint64(20) {
		r, l := startRig(t, seed)
		batches := series(recipe{bytes: 1000}, 3, 1)
		torn := slices.Clone(batches[1])
		torn[len(torn)-1] ^= 1
		r.write(l, batches[0])
		l = r.leaveBehind(l, torn, batches[2])
		r.write(l, batches[1])
		r.want(r.powerCycle(), batches[:2]...)
	}
}

// A batch's checksum covers neither its base offset nor its leader epoch.
func TestRecoveryEndsAtABatchThatCannotComeNext(t *testing.T) {
	for name, next := range map[string]recipe{"offset": {base: 9, epoch: 5}, "epoch": {base: 1, epoch: 4}} {
		t.Run(name, func(t *testing.T) {
			r, l := startRig(t, 1)
			first := recipe{epoch: 5}.build()
			r.write(l, first)
			r.want(r.leaveBehind(l, next.build()), first)
		})
	}
}

// A start reuses the journal's file from its beginning, where the last run's commits still lie.
func TestJournalOfAnEarlierRunIsNotReplayed(t *testing.T) {
	r, l := startRig(t, 1)
	batches := series(recipe{bytes: 100}, 3, 1)
	r.write(l, batches...)
	r.truncate(l, 1)
	r.powerCycle()
	r.want(r.powerCycle(), batches[0])
}
