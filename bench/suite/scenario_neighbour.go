package suite

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"millrace/bench/flood"
	"millrace/bench/load"
	"millrace/bench/results"
)

const (
	quietRate = 2000 // Records a second.
	// floodSeconds is longer than the 11 over which Kafka averages, so it holds a whole cycle of Kafka's bursts.
	floodSeconds = 12
)

// phases are the seconds of a sample. Those of the warm-up have no name. The quiet tenant is
// alone for half as long before the flood and after it, so that drift touches both kinds alike.
func phases(scale float64) []results.Phase {
	half := int(math.Ceil(floodSeconds / 2 * scale))
	alone := slices.Repeat([]results.Phase{results.Absent}, half)
	return slices.Concat(make([]results.Phase, int(math.Ceil(latencyWarmup.Seconds()*scale))), alone,
		[]results.Phase{results.Arriving}, slices.Repeat([]results.Phase{results.Flooding}, 2*half-1), []results.Phase{results.Leaving}, alone)
}

func neighbourSteps() []step {
	return []step{
		{scenario: results.Neighbour, variant: results.Obedient, contenders: pair, measure: neighbour(flood.Obedient)},
		{scenario: results.Neighbour, variant: results.Deaf, contenders: pair, measure: neighbour(flood.Deaf)},
		{scenario: results.Neighbour, variant: results.Reconnecting, contenders: pair, measure: neighbour(flood.Reconnecting)},
	}
}

// neighbours are a quiet tenant, whose load never pauses, and one whose flood comes and goes.
type neighbours struct {
	*trial
	quiet    load.Config
	flooding flood.Config
	client   flood.Client

	ahead []results.Phase // From the current second on.
	stop  chan struct{}   // Closed when there are none.
	err   error

	flood   *flood.Flood // Nil unless it runs.
	window  window       // Over the flood.
	flooded int64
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
		return t.undisturbed(ctx, func(edge func()) error {
			edge()
			defer edge()
			return n.measure(ctx)
		}, func() error {
			n.quiet.Topic += "-again" // A load makes its own.
			return nil
		})
	}
}

// newNeighbours gives both the same quota, of which the quiet one uses a tenth.
func (t *trial) newNeighbours(ctx context.Context, client flood.Client) (*neighbours, error) {
	tenant, err := t.broker.NewTenant(ctx, results.QuotaRate)
	if err != nil {
		return nil, err
	}
	n := &neighbours{trial: t, quiet: t.configAs(tenant, t.config(0)), client: client}
	n.quiet.Rate, n.quiet.RecordSize, n.quiet.Partitions, n.quiet.Consumers = quietRate, 500, 4, 0
	n.flooding, err = t.prepareFlood(ctx)
	return n, err
}

func (n *neighbours) measure(ctx context.Context) error {
	n.ahead, n.stop = phases(n.Scale), make(chan struct{})
	cfg := n.quiet
	cfg.Duration, cfg.Stop = time.Duration(len(n.ahead))*time.Second+cfg.Timeout, n.stop
	cfg.OnSample = func(s load.Sample) { n.endSecond(ctx, s.Produced) }
	pooled := newLatencies()
	cfg.OnAcks = func(micros *hdrhistogram.Histogram) {
		if len(n.ahead) > 0 {
			pooled.add(n.ahead[0], micros)
		}
	}
	n.Metrics, n.Timeline = results.Metrics{}, nil
	result, err := load.Run(ctx, cfg)
	n.endFlood()
	if err = errors.Join(err, n.err); err != nil {
		return err
	}
	if len(n.ahead) > 0 {
		return errors.New("the load ended before its last second")
	}
	n.Metrics[results.Offered], n.Metrics[results.RecordsPerSecond] = quietRate, result.Produced.RecordsPerSecond
	pooled.note(n.Metrics)
	noteSeconds(n.Metrics, n.Timeline, n.flooded)
	return nil
}

// endSecond notes the second that has ended, and begins the next.
func (n *neighbours) endSecond(ctx context.Context, acks load.Activity) {
	if len(n.ahead) == 0 {
		return
	}
	phase := n.ahead[0]
	if phase != "" {
		n.Timeline = append(n.Timeline, results.Second{Records: acks.Records, AckP50: acks.P50, AckP99: acks.P99, Phase: phase})
	}
	switch n.ahead = n.ahead[1:]; {
	case len(n.ahead) == 0:
		close(n.stop)
	case n.ahead[0] == results.Arriving:
		n.window, n.flood = n.openWindow(), flood.Start(ctx, n.flooding, n.client)
	case n.ahead[0] == results.Leaving:
		n.endFlood()
	}
}

func (n *neighbours) endFlood() {
	if n.flood != nil {
		n.flooded = n.flood.Bytes()
		n.window.close(n.Metrics)
		n.err, n.flood = errors.Join(n.window.err, n.flood.Stop()), nil
	}
}

// latencies pools the quiet tenant's acknowledgements.
type latencies struct{ alone, beside *hdrhistogram.Histogram }

func newLatencies() latencies {
	const longest, digits = int64(time.Hour / time.Microsecond), 3
	return latencies{hdrhistogram.New(1, longest, digits), hdrhistogram.New(1, longest, digits)}
}

func (l latencies) add(phase results.Phase, micros *hdrhistogram.Histogram) {
	switch phase {
	case results.Absent:
		l.alone.Merge(micros)
	case results.Arriving, results.Flooding:
		l.beside.Merge(micros)
	default:
	}
}

func (l latencies) note(m results.Metrics) {
	m[results.AloneAckP50], m[results.AckP50] = float64(l.alone.ValueAtPercentile(50)), float64(l.beside.ValueAtPercentile(50))
	m[results.AloneAckP99], m[results.AckP99] = float64(l.alone.ValueAtPercentile(99)), float64(l.beside.ValueAtPercentile(99))
	m[results.AckP99Ratio] = m[results.AckP99] / max(1, m[results.AloneAckP99])
}

// noteSeconds needs a second of each phase but Leaving.
func noteSeconds(m results.Metrics, timeline []results.Second, flooded int64) {
	p99s := map[results.Phase][]float64{}
	for _, s := range timeline {
		if s.Records == 0 { // Whoever waited has waited all through it.
			s.AckP99 = time.Second.Microseconds()
		}
		p99s[s.Phase] = append(p99s[s.Phase], float64(s.AckP99))
	}
	alone, beside := p99s[results.Absent], slices.Concat(p99s[results.Arriving], p99s[results.Flooding])
	m[results.OnsetAckP99], m[results.WorstAloneAckP99], m[results.WorstAckP99] = beside[0], slices.Max(alone), slices.Max(beside)
	m[results.TypicalAckP99Ratio] = median(beside) / median(alone)
	m[results.FloodBytesPerSecond] = float64(flooded) / float64(len(beside))
}
