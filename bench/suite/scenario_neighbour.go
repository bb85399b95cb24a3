package suite

import (
	"context"
	"errors"
	"time"

	"millrace/bench/flood"
	"millrace/bench/load"
	"millrace/bench/results"
)

const (
	modestRate = 2000 // Records a second.
	// stretches is how often a sample goes from alone to beside the flood. A virtual machine
	// that pauses for 15 ms owns the p99 of one window, but not the median of several.
	stretches     = 3
	stretchWindow = 1250 * time.Millisecond
	stretchWarmup = 250 * time.Millisecond
	floodOnset    = 400 * time.Millisecond // In which a flood connects, and spends the burst that its quota allows.
)

// neighbours are a modest tenant, and one that floods.
type neighbours struct {
	*trial
	modest   load.Config
	flooding flood.Config
	client   flood.Client
}

func neighbour(client flood.Client) measurement {
	return func(ctx context.Context, t *trial) error {
		n, err := t.newNeighbours(ctx, client)
		if err == nil {
			err = t.steady(ctx)
		}
		if err != nil {
			return err
		}
		return n.measure(ctx)
	}
}

func (t *trial) newNeighbours(ctx context.Context, client flood.Client) (*neighbours, error) {
	tenant, err := t.broker.NewTenant(ctx, results.QuotaRate)
	if err != nil {
		return nil, err
	}
	n := &neighbours{trial: t, modest: t.configAs(tenant, t.config(stretchWindow)), client: client}
	n.modest.Rate, n.modest.RecordSize, n.modest.Partitions, n.modest.Consumers = modestRate, 500, 4, 0
	n.modest.Warmup = t.scaled(stretchWarmup)
	n.flooding, err = t.prepareFlood(ctx, results.QuotaRate)
	return n, err
}

func (n *neighbours) measure(ctx context.Context) error {
	first := n.modest
	first.Warmup, first.Duration = 0, n.scaled(latencyWarmup-stretchWarmup)
	if _, err := load.Run(ctx, first); err != nil {
		return err
	}
	var all []results.Metrics
	for range stretches {
		m := results.Metrics{}
		if err := n.stretch(ctx, m); err != nil {
			return err
		}
		all = append(all, m)
	}
	n.Metrics = medians(all)
	return nil
}

// stretch measures the modest tenant alone, as a flood sets in, and beside it.
func (n *neighbours) stretch(ctx context.Context, m results.Metrics) error {
	alone, err := load.Append(ctx, n.modest)
	if err != nil {
		return err
	}
	m[results.AloneAckP50], m[results.AloneAckP99] = float64(alone.Produced.Latency.P50), float64(alone.Produced.Latency.P99)

	var f *flood.Flood
	onset := n.modest
	onset.Warmup, onset.Duration = 0, n.scaled(floodOnset)
	onset.OnWindow = func(open bool) {
		if open {
			f = flood.Start(ctx, n.flooding, n.client)
		}
	}
	result, err := load.Append(ctx, onset)
	if f == nil {
		return err
	}
	if err == nil {
		m[results.OnsetAckMax] = float64(result.Produced.Latency.Max)
		err = n.beside(ctx, f, m)
	}
	return errors.Join(err, f.Stop())
}

func (n *neighbours) beside(ctx context.Context, f *flood.Flood, m results.Metrics) error {
	var w window
	var before int64
	cfg := n.modest
	cfg.OnWindow = func(open bool) {
		if open {
			w, before = n.openWindow(), f.Bytes()
		} else if !w.opened.IsZero() {
			m[results.FloodBytesPerSecond] = w.rate(float64(f.Bytes() - before))
			w.close(m)
		}
	}
	result, err := load.Append(ctx, cfg)
	if err == nil {
		noteLoad(m, result)
	}
	return errors.Join(err, w.err)
}

// warm runs both tenants for a while, and measures nothing.
func (n *neighbours) warm(ctx context.Context, pass time.Duration) error {
	n.modest.Warmup, n.modest.Duration = 0, pass
	f := flood.Start(ctx, n.flooding, n.client)
	_, err := load.Run(ctx, n.modest)
	return errors.Join(err, f.Stop())
}
