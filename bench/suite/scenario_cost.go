package suite

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/results"
)

// start times a broker that holds next to nothing.
func start(ctx context.Context, t *trial) error {
	cfg := t.config(0)
	cfg.Records, cfg.Partitions = 1, 1
	if _, err := load.Run(ctx, cfg); err != nil {
		return err
	}
	if err := t.broker.Stop(ctx); err != nil {
		return err
	}
	t.Metrics[results.FirstStartSeconds] = t.firstStart.Seconds()
	return t.restart(ctx, results.StartSeconds)
}

func (t *trial) restart(ctx context.Context, m results.Metric) error {
	if err := t.host.Settle(ctx); err != nil {
		return err
	}
	took, err := t.broker.Restart(ctx, topic)
	t.Metrics[m] = took.Seconds()
	return err
}

func wide(ctx context.Context, t *trial) error {
	cfg := t.config(plainWindow)
	cfg.Partitions, cfg.Connections, cfg.Rate, cfg.BatchBytes = 10_000, 5000, 20_000, 1
	// A partition's first write makes its files. That counts toward the memory only.
	first := cfg
	first.Records, first.Warmup, first.Duration = int64(cfg.Partitions), 0, 0
	if _, err := t.run(ctx, first); err != nil {
		return err
	}
	peak := t.Metrics[results.PeakRSS]
	if err := t.steady(ctx); err != nil {
		return err
	}
	if _, err := t.observe(ctx, cfg, load.Append); err != nil {
		return err
	}
	t.Metrics[results.PeakRSS] = max(peak, t.Metrics[results.PeakRSS])
	return t.idle(ctx, cfg.Connections)
}

// idle measures a broker with so many silent connections.
func (t *trial) idle(ctx context.Context, connections int) error {
	for range connections {
		conn, err := greet(ctx, t.broker.Addr)
		if err != nil {
			return err
		}
		defer conn.Close()
	}
	if err := t.host.Settle(ctx); err != nil {
		return err
	}
	w := t.openWindow()
	err := machine.Sleep(ctx, t.scaled(shortWindow))
	t.Metrics[results.IdleCores], t.Metrics[results.IdleRSS] = w.brokerCores(), float64(t.broker.Process().Resident())
	t.Metrics[results.PeakRSS] = max(t.Metrics[results.PeakRSS], t.Metrics[results.IdleRSS])
	return err
}

// greet opens a connection that the broker has begun to answer on.
func greet(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	err = conn.SetDeadline(time.Now().Add(10 * time.Second))
	if err == nil {
		_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 0))
	}
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 4))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
