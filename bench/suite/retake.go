package suite

import (
	"context"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/results"
)

const maxRetakes = 2

// undisturbed takes a sample again if the machine gave memory back to its host meanwhile,
// which stalls the disk for tenths of a second. The sample calls edge as its window opens
// and closes, and reset readies the broker for another.
func (t *trial) undisturbed(ctx context.Context, sample func(edge func()) error, reset func() error) error {
	for retakes := 0; ; retakes++ {
		var first, last string
		err := sample(func() {
			if last = machine.FreePageReports(); first == "" {
				first = last
			}
		})
		t.Metrics[results.Retakes] = float64(retakes)
		if err != nil || retakes == maxRetakes || first == last {
			return err
		}
		if err := reset(); err != nil {
			return err
		}
		if err := machine.AwaitFreePageReports(ctx); err != nil {
			return err
		}
	}
}

// latency measures a load that has a rate. It does not fill the cgroups again for a
// retake, since their ballast is what the machine is apt to give back.
func (t *trial) latency(ctx context.Context, cfg load.Config, observe func(context.Context, load.Config, driver) (*load.Result, error)) (result *load.Result, err error) {
	if err := t.steady(ctx); err != nil {
		return nil, err
	}
	err = t.undisturbed(ctx, func(edge func()) (err error) {
		cfg.OnWindow = func(bool) { edge() }
		result, err = observe(ctx, cfg, load.Run)
		return err
	}, func() error { return t.broker.DeleteTopics(ctx, append(t.kept, sharedTopic)...) })
	return result, err
}
