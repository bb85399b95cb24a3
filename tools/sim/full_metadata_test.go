package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"millrace/coordinator/controller/raftlog"
	"millrace/tools/sim"
)

// Nothing else is written meanwhile, so no checkpoint gives the reserve up first.
func TestMetadataThatOutgrowsItsHeadroomGetsTheReserve(t *testing.T) {
	sim.Seeds(t, 1, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: sim.Settings{"disk.reserve.bytes": "1MiB"}})
		p := c.CreatePartition("orders")
		fill(c, p, 5, 100)
		c.Broker().LeaveFree(0)
		padding := strings.Repeat("x", 30_000)
		for i := range 2 * raftlog.Headroom / len(padding) {
			p.Topic().Set("mirror.fault", fmt.Sprint(i, padding))
		}
		c.Verify()
	})
}
