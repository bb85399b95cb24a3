package suite

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"millrace/bench/flood"
	"millrace/bench/load"
	"millrace/bench/results"
)

const (
	quietRate   = 2000 // Records a second.
	floodVisits = 3
)

// visit is what a flood does each time it comes, second by second. A virtual machine that pauses
// for 15 ms owns the p99 of one second, but not the median of several, and drift touches both kinds alike.
var visit = []results.Phase{results.Absent, results.Absent, results.Arriving, results.Flooding, results.Flooding, results.Leaving}

// phases are the seconds of a sample. Those of the warm-up have no name.
func phases(scale float64) []results.Phase {
	scaled := func(n float64) int { return int(math.Ceil(n * scale)) }
	all := slices.Concat(make([]results.Phase, scaled(latencyWarmup.Seconds())), slices.Repeat(visit, scaled(floodVisits)))
	return all[:len(all)-1] // Nothing follows the last flood.
}

func neighbourSteps() []step {
	return []step{
		{scenario: results.Neighbour, variant: results.Obedient, contenders: pair, measure: neighbour(flood.Obedient)},
		{scenario: results.Neighbour, variant: results.Deaf, contenders: pair, measure: neighbour(flood.Deaf)},
	}
}

// neighbours are a quiet tenant, whose load never pauses, and one whose floods come and go.
type neighbours struct {
	*trial
	quiet    load.Config
	flooding flood.Config
	client   flood.Client

	ahead []results.Phase // From the current second on.
	stop  chan struct{}   // Closed when there are none.
	err   error

	flood  *flood.Flood // Nil between visits.
	window window       // Over the current visit.
	visits []results.Metrics
	// counted is the flood's bytes at the last second's end, and flooded those of all Flooding seconds.
	counted, flooded int64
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
	result, err := load.Run(ctx, cfg)
	n.endVisit()
	if err = errors.Join(err, n.err); err != nil {
		return err
	}
	if len(n.ahead) > 0 {
		return errors.New("the load ended before the last flood did")
	}
	n.Metrics = medians(n.visits)
	n.Metrics[results.Offered], n.Metrics[results.RecordsPerSecond] = quietRate, result.Produced.RecordsPerSecond
	noteNeighbours(n.Metrics, n.Timeline, n.flooded)
	return nil
}

// endSecond notes the second that has ended, and begins the next. The suite's own work,
// of logging in and of reading counters, falls in seconds that the ratio leaves out.
func (n *neighbours) endSecond(ctx context.Context, acks load.Activity) {
	if len(n.ahead) == 0 {
		return
	}
	phase := n.ahead[0]
	if phase != "" {
		n.Timeline = append(n.Timeline, results.Second{Records: acks.Records, AckP50: acks.P50, AckP99: acks.P99, Phase: phase})
	}
	if n.flood != nil {
		before := n.counted
		if n.counted = n.flood.Bytes(); phase == results.Flooding {
			n.flooded += n.counted - before
		}
	}
	switch n.ahead = n.ahead[1:]; {
	case len(n.ahead) == 0:
		close(n.stop)
	case n.ahead[0] == results.Arriving:
		n.window, n.flood = n.openWindow(), flood.Start(ctx, n.flooding, n.client)
	case n.ahead[0] == results.Leaving:
		n.endVisit()
	}
}

func (n *neighbours) endVisit() {
	if n.flood == nil {
		return
	}
	m := results.Metrics{}
	n.window.close(m)
	n.visits, n.err, n.flood = append(n.visits, m), errors.Join(n.err, n.window.err, n.flood.Stop()), nil
}

// noteNeighbours needs a second of each phase but Leaving.
func noteNeighbours(m results.Metrics, timeline []results.Second, flooded int64) {
	p50s, p99s := map[results.Phase][]float64{}, map[results.Phase][]float64{}
	for _, s := range timeline {
		if s.Records == 0 { // Whoever waited has waited all through it.
			s.AckP50, s.AckP99 = time.Second.Microseconds(), time.Second.Microseconds()
		}
		p50s[s.Phase], p99s[s.Phase] = append(p50s[s.Phase], float64(s.AckP50)), append(p99s[s.Phase], float64(s.AckP99))
	}
	alone, beside := p99s[results.Absent], p99s[results.Flooding]
	m[results.AloneAckP50], m[results.AckP50] = median(p50s[results.Absent]), median(p50s[results.Flooding])
	m[results.AloneAckP99], m[results.AckP99], m[results.OnsetAckP99] = median(alone), median(beside), median(p99s[results.Arriving])
	m[results.WorstAloneAckP99], m[results.WorstAckP99] = slices.Max(alone), slices.Max(beside)
	m[results.AckP99Ratio] = m[results.AckP99] / m[results.AloneAckP99]
	m[results.FloodBytesPerSecond] = float64(flooded) / float64(len(beside))
}
