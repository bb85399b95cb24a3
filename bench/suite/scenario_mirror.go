package suite

import (
	"context"
	"errors"
	"time"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	backlogRecords = 1_500_000
	// copiedRecordSize leaves a JSON value something to compress after its head.
	copiedRecordSize = 200
)

// A link is the way from the source to a copier, which stands at the target's site, and what goes along it.
type link struct {
	roundTrip time.Duration
	codec     string
}

func mirrorSteps() []step {
	var drains, lags []step
	at := func(s results.Scenario, l link, m measurement) step {
		return step{scenario: s, variant: results.Across(l.roundTrip, l.codec), contenders: copiers, measure: m}
	}
	for _, roundTrip := range results.MirrorRoundTrips {
		for _, codec := range results.MirrorCodecs {
			l := link{roundTrip, codec}
			drains = append(drains, at(results.MirrorDrain, l, l.drain))
		}
		l := link{roundTrip, "none"}
		lags = append(lags, at(results.MirrorLag, l, l.lag))
	}
	return append(drains, lags...)
}

// plan returns the copier's route, and a load on the source that never crosses the link.
func (l link) plan(t *trial, window time.Duration) (peer.Route, load.Config) {
	route := peer.Route{Source: t.broker.Addr, Target: t.target().broker.Addr, Topic: topic, Codec: l.codec}
	if l.roundTrip > 0 {
		route.Source = t.broker.RemoteAddr
	}
	cfg := t.config(window)
	cfg.Brokers, cfg.Payload, cfg.RecordSize, cfg.Compression = []string{t.broker.Addr}, load.PayloadJSON, copiedRecordSize, load.Compression(l.codec)
	return route, cfg
}

// drain builds the backlog up behind a frozen copier, so that the window holds nothing but copying.
func (l link) drain(ctx context.Context, t *trial) error {
	route, cfg := l.plan(t, 0)
	cfg.Records, cfg.Connections, cfg.Consumers = t.size(backlogRecords), 2, 0
	return t.following(ctx, route, cfg, func(copier peer.Copier) error {
		if err := copier.Freeze(); err != nil {
			return err
		}
		written, err := load.Append(ctx, cfg)
		if err != nil {
			return err
		}
		if err := t.timeCopy(ctx, copier, cfg.Records); err != nil {
			return err
		}
		cfg.Brokers, cfg.Consumers = []string{route.Target}, 1
		_, err = load.Reread(ctx, cfg, written.Dataset)
		return err
	})
}

// timeCopy thaws a copier that is so many records behind, and measures until it has caught up.
func (t *trial) timeCopy(ctx context.Context, copier peer.Copier, records int64) error {
	if err := t.steady(ctx); err != nil {
		return err
	}
	var w window
	var c copierWindow
	err := t.awaitCopy(ctx, copier, func() error {
		w, c = t.openWindow(), openCopierWindow(copier.Process())
		return errors.Join(w.err, c.err, copier.Thaw())
	})
	if err != nil {
		return err
	}
	m, rate := t.Metrics, w.rate(float64(records))
	w.close(m)
	c.close(m)
	m[results.CopiedPerSecond], m[results.CopiedBytesPerSecond] = rate, rate*copiedRecordSize
	copying := m[results.CopierCores] - m[results.CompilerCores] // A JVM that has run for hours compiles nothing.
	m[results.CopiedPerCPUSecond], m[results.CopiedPerAllCPU] = rate/copying, rate/(copying+m[results.BrokerCores])
	return nil
}

func (l link) lag(ctx context.Context, t *trial) error {
	route, cfg := l.plan(t, plainWindow)
	route.Prompt, cfg.Rate, cfg.CopyBrokers = true, results.MirrorRate, []string{route.Target}
	return t.following(ctx, route, cfg, func(copier peer.Copier) error {
		if err := t.steady(ctx); err != nil {
			return err
		}
		var c copierWindow
		cfg.OnWindow = func(open bool) {
			if open {
				c = openCopierWindow(copier.Process())
			} else {
				c.close(t.Metrics)
			}
		}
		_, err := t.observe(ctx, cfg, load.Append)
		return errors.Join(err, c.err)
	})
}

// A copierWindow is a window for the copying process.
type copierWindow struct {
	copier           machine.Process
	err              error
	opened           time.Time
	cpu, compilerCPU time.Duration
}

func openCopierWindow(p machine.Process) copierWindow {
	return copierWindow{copier: p, err: p.ResetPeak(), compilerCPU: compilerCPU(p), opened: time.Now(), cpu: p.CPU()}
}

func (c *copierWindow) close(m results.Metrics) {
	if c.opened.IsZero() {
		return
	}
	seconds := time.Since(c.opened).Seconds()
	m[results.CopierCores], m[results.CopierRSS] = (c.copier.CPU()-c.cpu).Seconds()/seconds, float64(c.copier.PeakResident())
	if c.compilerCPU > 0 {
		m[results.CompilerCores] = (compilerCPU(c.copier) - c.compilerCPU).Seconds() / seconds
	}
}
