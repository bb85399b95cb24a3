package sim_test

import (
	"testing"

	"millrace/tools/sim"
)

// Steps end in the middle of batches here, since each copies 700 bytes.
func TestAMoveStopsAtDamageThatNobodyKnewOf(t *testing.T) {
	const size = 1070 // Of each batch.
	for name, pos := range map[string]int{"offset": 7, "length": 11, "epoch": 15, "records": 900} {
		t.Run(name, func(t *testing.T) {
			c := sim.New(t, sim.Config{Dirs: 2, Settings: movingAt(7_000)})
			b, p := c.Broker(), c.CreatePartition("orders", tinySegments)
			fill(c, p, 8, 1000)
			b.Stop()
			want(t, "the segment's size", len(b.ReadFile(p.Segments()[1])), 3*size)
			rot(t, b, p.Segments()[1], size+pos)
			b.Start()
			from, to, files := p.On(b).Dir, elsewhere(p, b), b.Contents("orders-0", ".log")

			wantErr(t, "AlterReplicaLogDirs", p.StartRelocation(b, to), nil)
			want(t, "where it ends up", p.AwaitOneCopy(b), from)
			want(t, "the operator is told", c.Logged("gave up moving"), true)
			wantUntouched(t, b, files)

			awaitLogged(c, damagedOrders)
			p.Relocate(b, to) // Known damage must not tie a log to a bad disk.
			want(t, "records after the damaged segment", len(p.Fetch(6).Records), 2)
		})
	}
}
