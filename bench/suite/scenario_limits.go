package suite

import (
	"context"
	"time"

	"millrace/bench/machine"
	"millrace/bench/results"
)

func limits(ctx context.Context, t *trial) error {
	m, second := t.Metrics, t.scaled(time.Second)
	if err := t.host.Settle(ctx); err != nil {
		return err
	}
	trips, err := machine.RoundTrips(ctx, second/2)
	if err != nil {
		return err
	}
	m[results.RoundTripP50] = percentile(trips, 50)
	if m[results.LoopbackBytesPerSecond], err = machine.LoopbackBandwidth(ctx, second, 8); err != nil {
		return err
	}
	writes, err := t.host.DurableWrites(ctx, second)
	if err != nil {
		return err
	}
	m[results.DurableWriteP50], m[results.DurableWriteP99] = percentile(writes, 50), percentile(writes, 99)
	m[results.DiskBytesPerSecond], err = t.host.Bandwidth(ctx, t.scaled(longWindow), t.bulkBytes())
	return err
}
