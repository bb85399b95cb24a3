package controller

import (
	"log/slog"
	"time"

	"millrace/coordinator/controller/quorum"
)

const upkeepInterval = time.Second

// duties is what the leader does unasked: fencing (fencing.go), upkeep, and following the voters' number.
type duties struct {
	quorum *quorum.Node
	logger *slog.Logger

	voters    int // As votersChanged was last told.
	upkeepDue bool
}

func (d *duties) tick(now int) {
	if now%d.quorum.Timing().Ticks(upkeepInterval) == 0 && !d.quorum.Alone() {
		d.upkeepDue = true
	}
}

// due reports whether the leader has cause for a batch of its own.
func (d *duties) due() bool {
	if d.quorum.Alone() {
		return false
	}
	return d.verdictDue() || d.upkeepDue || d.voters != d.quorum.Roster().Voters()
}

func (d *duties) do(b *batch) {
	d.recordVerdicts(b)
	if voters := b.roster.Voters(); voters != d.voters {
		b.record(b.plan.votersChanged(voters)...)
	}
	if d.upkeepDue {
		b.record(b.plan.upkeep()...)
	}
	d.voters, d.upkeepDue = b.roster.Voters(), false
}

// forget is for a node that does not lead.
func (d *duties) forget() { d.voters, d.upkeepDue = 0, false }
