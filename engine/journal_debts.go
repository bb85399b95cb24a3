package engine

import (
	"slices"
	"time"

	"millrace/engine/journal"
	"millrace/netio"
)

// noteDelay is how long the news of a bypassed append waits for a commit to ride
// on. Until it is journaled, damage to that append would pass for a torn write.
const noteDelay = 100 * time.Millisecond

// journalDebts are the entries without batches that the journal is owed for runs that bypassed
// it. A note says how far a log is durable, and nothing waits for it. A voucher stands for
// synced runs with gaps, which are not durable without it.
type journalDebts struct {
	commits *groupCommit

	unnoted   []*writer
	noteTimer netio.Timer
	unvouched []*writer
}

func (d *journalDebts) init(g *groupCommit) { d.commits, d.noteTimer.Fire = g, g.schedule }

func (d *journalDebts) inDebt() bool { return len(d.unnoted) > 0 || len(d.unvouched) > 0 }

func (d *journalDebts) oweNote(w *writer) {
	if len(d.unnoted) == 0 {
		d.commits.store.loop.After(&d.noteTimer, noteDelay)
	}
	if !w.noteDue {
		w.noteDue, d.unnoted = true, append(d.unnoted, w)
	}
}

func (d *journalDebts) oweVoucher(w *writer) {
	if !w.voucherDue {
		w.voucherDue, d.unvouched = true, append(d.unvouched, w)
		d.commits.schedule()
	}
}

// forget drops the note that is owed for an idle log whose offsets are about to mean
// something else. Written after the checkpoint that says so, it would pass for news.
func (d *journalDebts) forget(w *writer) {
	if w.noteDue {
		w.noteDue, d.unnoted = false, slices.DeleteFunc(d.unnoted, func(other *writer) bool { return other == w })
	}
}

// addVouchers puts those that fit into commit seq, and appends their logs to round.
func (d *journalDebts) addVouchers(commit *journal.Commit, seq int64, round []*writer) []*writer {
	added := 0
	for ; added < len(d.unvouched) && commit.Fits(0); added++ {
		w := d.unvouched[added]
		commit.Add(w.voucher(seq), nil)
		w.voucherDue, round = false, append(round, w)
	}
	d.unvouched = slices.Delete(d.unvouched, 0, added)
	return round
}

// addNotes puts those that fit into a commit. They get one of their own only after noteDelay.
func (d *journalDebts) addNotes(commit *journal.Commit) {
	if commit.Empty() && d.noteTimer.Pending() {
		return
	}
	for last := len(d.unnoted) - 1; last >= 0 && commit.Fits(0); last-- {
		w := d.unnoted[last]
		commit.Add(w.note(), nil)
		w.noteDue, d.unnoted = false, d.unnoted[:last]
	}
}
