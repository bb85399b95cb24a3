package mirror

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	defaultRefresh = time.Second
	roundTimeout   = 30 * time.Second
)

// ErrSameCluster refuses to mirror a cluster onto itself.
var ErrSameCluster = errors.New("the source and the target are the same cluster; a mirror needs two")

// Config says what to mirror.
type Config struct {
	Source, Target *Side
	Topics         *regexp.Regexp // From Pattern.
	Groups         *regexp.Regexp // Nil for none.
	Prefix         Prefix
	Rate           float64 // Bytes a second; 0 for no limit.
	// AcceptLoss names topics that go on past the records that they have lost so far.
	AcceptLoss []string
	// Refresh is the rest between looks at topics, settings and groups. Zero stands for a second.
	Refresh time.Duration

	Logger  *slog.Logger
	Metrics prometheus.Registerer // May be nil.
	Reached func()                // If not nil, it is called each time both sides have answered.
}

// A mirror is what the goroutines of one Run share.
type mirror struct {
	Config
	life             context.Context // Ends when Run is to return.
	hush             hush
	sourceAt, copyAt locator
	lanes            lanes
	running          sync.WaitGroup

	topics             atomic.Pointer[[]*topic] // Sorted by name.
	sourceUp, targetUp atomic.Bool
	commits            atomic.Int64
}

// Run mirrors until ctx ends, and then returns nil. It waits out a side that cannot be
// reached, and fails only if the two could never be a mirror's.
func Run(ctx context.Context, cfg Config) error {
	cfg.Refresh = cmp.Or(cfg.Refresh, defaultRefresh)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(ctx)
	m := &mirror{Config: cfg, life: ctx}
	defer m.running.Wait()
	defer stop()
	m.hush.logger, m.sourceAt.side, m.copyAt.side = cfg.Logger, cfg.Source, cfg.Target
	m.lanes.mirror, m.lanes.limit.rate = m, cfg.Rate
	m.topics.Store(new([]*topic))
	if cfg.Metrics != nil {
		if err := cfg.Metrics.Register(collector{m}); err != nil {
			return err
		}
		defer cfg.Metrics.Unregister(collector{m})
	}
	if cfg.Groups != nil {
		m.running.Go(func() { m.followGroups(ctx) })
	}
	m.running.Go(func() { _ = m.repeat(ctx, "follow the logs' starts", m.followStarts) })
	f := follower{mirror: m, known: map[string]*topic{}}
	return m.repeat(ctx, "follow the topics", f.round)
}

// repeat runs a chore until ctx ends. A large cluster makes rounds slow, and so rare.
func (m *mirror) repeat(ctx context.Context, chore string, round func(context.Context) error) error {
	var retry backoff
	for {
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, roundTimeout)
		err := round(bounded)
		cancel()
		rest := max(m.Refresh, min(2*time.Since(began), maxBackoff))
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ErrSameCluster), errors.Is(err, ErrNotMillrace):
			return err
		case err != nil:
			m.hush.warn("cannot "+chore+"; still trying", "error", err)
			rest = retry.next()
		default:
			m.hush.mended("cannot "+chore+"; still trying", "able to "+chore+" again")
			retry = backoff{}
		}
		if !sleep(ctx, rest) {
			return nil
		}
	}
}
