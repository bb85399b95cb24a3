package console

import (
	"context"
	"net/url"
	"slices"
	"time"

	"millrace/broker"
	"millrace/broker/stats"
	"millrace/netio/tally"
)

const (
	historySpan = 5 * time.Minute
	// idleInterval is how often the node is sampled while no page asks.
	idleInterval = 10 * time.Second
)

// A history is the serving node's last few minutes, kept so that a chart is full when it is opened.
type history struct {
	memo[*timeline]
	cancel  context.CancelFunc
	stopped chan struct{}
}

// A timeline is never changed once it is made.
type timeline struct {
	latest *stats.Snapshot
	at     time.Time
	points []point
}

// A point covers the time since the one before. Rates are per second.
type point struct {
	Time       int64    `json:"time"` // In Unix milliseconds.
	BytesIn    float32  `json:"bytesIn"`
	BytesOut   float32  `json:"bytesOut"`
	RecordsIn  float32  `json:"recordsIn"`
	RecordsOut float32  `json:"recordsOut"`
	Latency    *latency `json:"latency"` // Nil if nothing was produced.
}

// A latency is in milliseconds. The stages are means, which add up where quantiles would not.
type latency struct {
	P50         float32 `json:"p50"`
	P99         float32 `json:"p99"`
	Queue       float32 `json:"queue"`
	Sync        float32 `json:"sync"`
	Replication float32 `json:"replication"`
	Send        float32 `json:"send"`
}

func keepHistory(node *broker.Node, fresh time.Duration) *history {
	ctx, cancel := context.WithCancel(context.Background())
	h, sampler := &history{cancel: cancel, stopped: make(chan struct{})}, node.NewSampler()
	h.fresh, h.load = fresh, func(previous *timeline) (*timeline, error) {
		return previous.extend(sampler.Sample(ctx), time.Now()), nil
	}
	go func() {
		defer close(h.stopped)
		for wake := node.Started(); ; wake = nil {
			select {
			case <-ctx.Done():
				return
			case <-wake:
			case <-time.After(idleInterval):
			}
			h.now()
		}
	}()
	return h
}

func (h *history) now() *timeline {
	t, _ := h.get() // Sampling cannot fail.
	return t
}

func (h *history) stop() {
	h.cancel()
	<-h.stopped
}

func (t *timeline) extend(snap *stats.Snapshot, now time.Time) *timeline {
	next := &timeline{latest: snap, at: now, points: []point{}}
	if t == nil || !t.latest.Serving || !snap.Serving {
		return next
	}
	oldest := now.Add(-historySpan).UnixMilli()
	next.points = slices.DeleteFunc(slices.Clone(t.points), func(p point) bool { return p.Time < oldest })
	traffic := snap.Traffic.Since(t.latest.Traffic)
	rate := func(n uint64) float32 { return float32(float64(n) / now.Sub(t.at).Seconds()) }
	next.points = append(next.points, point{
		now.UnixMilli(), rate(traffic.BytesIn), rate(traffic.BytesOut), rate(traffic.RecordsIn), rate(traffic.RecordsOut),
		latencyBetween(&t.latest.Produce, &snap.Produce),
	})
	return next
}

func latencyBetween(earlier, later *stats.ProduceLatency) *latency {
	total := later.Total.Since(&earlier.Total)
	if total.Count() == 0 {
		return nil
	}
	millis := func(d time.Duration) float32 { return float32(d.Seconds() * 1000) }
	mean := func(from, to *tally.Latency) float32 { return millis(to.Sum()-from.Sum()) / float32(total.Count()) }
	return &latency{
		millis(total.Quantile(0.5)), millis(total.Quantile(0.99)),
		mean(&earlier.Queue, &later.Queue), mean(&earlier.Sync, &later.Sync),
		mean(&earlier.Replication, &later.Replication), mean(&earlier.Send, &later.Send),
	}
}

type chartsPage struct {
	Node   int32   `json:"node"`
	Points []point `json:"points"`
}

func (c *Console) charts(_ context.Context, v *viewer, _ url.Values) (*chartsPage, error) {
	if !v.operator() {
		return nil, forbidden("Describe", "the cluster")
	}
	t := c.history.now()
	return &chartsPage{t.latest.Node, t.points}, nil
}
