package suite

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"millrace/bench/load"
	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

// target is the second of two sites. The first, and the source, is the rig's own node.
func (r *rig) target() *node { return r.others[0] }

// startSites starts two clusters of one node. The source has a second listener, far away.
func (r *rig) startSites(ctx context.Context) error {
	if err := r.broker.Expose(r.delayBy(results.MirrorDistance)); err != nil {
		return err
	}
	return r.cluster.Each(func(b *peer.Broker) error {
		_, err := b.FirstStart(ctx)
		return err
	})
}

// warmSites warms the brokers with the first copier's lap. MirrorMaker's own warm-up comes with its start.
func (t *trial) warmSites(ctx context.Context) error {
	t.warm = true
	if err := t.fill(ctx); err != nil || t.Contender == results.MirrorMaker {
		return err
	}
	return t.copyLap(ctx)
}

// copier returns the contender's, warm.
func (t *trial) copier(ctx context.Context) (_ peer.Copier, err error) {
	dir := filepath.Join(t.target().dir, string(t.Contender))
	if t.Contender == results.MillraceMirror {
		return &peer.Mirror{Binary: t.Binary, Dir: dir}, nil
	}
	if t.maker == nil {
		if t.maker, err = peer.StartMirrorMaker(ctx, t.ClassPath, dir, t.target().broker.Addr); err != nil {
			return nil, err
		}
		err = t.warmJVM("MirrorMaker", t.maker.Process(), time.Minute, func() error { return t.copyLap(ctx) })
	}
	return t.maker, err
}

// copyLap takes the contender through each kind of load, and keeps no figures.
func (t *trial) copyLap(ctx context.Context) error {
	lap := newTrial(t.rig, turn{contender: t.Contender}, 0)
	for _, l := range []link{{codec: "none"}, {codec: "lz4"}} {
		if err := l.drain(ctx, lap); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
	}
	if err := (link{codec: "none"}).lag(ctx, lap); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	return nil
}

// following lends a copier that has copied a first few records to each partition of cfg's
// topic, and so is done with starting. Afterwards, the topic is at neither site.
func (t *trial) following(ctx context.Context, route peer.Route, cfg load.Config, use func(peer.Copier) error) error {
	copier, err := t.copier(ctx)
	if err != nil {
		return err
	}
	cfg.Rate, cfg.Warmup, cfg.Duration, cfg.Consumers, cfg.CopyBrokers = 0, 0, 0, 0, nil
	cfg.Records, cfg.BatchBytes = int64(10*cfg.Partitions), 1
	if _, err := load.Run(ctx, cfg); err != nil {
		return err
	}
	if err := copier.Follow(ctx, route); err != nil {
		return errors.Join(err, copier.Exited())
	}
	if err = t.awaitCopy(ctx, copier, func() error { return nil }); err == nil {
		err = use(copier)
	}
	if err := errors.Join(err, copier.Leave(ctx)); err != nil {
		return err
	}
	return t.cluster.Each(func(b *peer.Broker) error { return b.DeleteTopics(ctx) })
}

// awaitCopy calls begin, and returns as soon as the target has committed all that the source had by then.
func (t *trial) awaitCopy(ctx context.Context, copier peer.Copier, begin func() error) error {
	var want, got []int64
	err := t.broker.With(func(source *peer.Client) (err error) {
		want, err = source.Ends(ctx, topic)
		return err
	})
	if err != nil {
		return err
	}
	return t.target().broker.With(func(target *peer.Client) error {
		if err := begin(); err != nil {
			return err
		}
		err := machine.Await(ctx, "the copy", 10*time.Millisecond, time.Minute, func() bool {
			got, _ = target.Ends(ctx, topic) // At first there is no such topic.
			return slices.Equal(got, want) || copier.Exited() != nil
		})
		if err != nil {
			return fmt.Errorf("%w: it ends at %v, not %v: %s", err, got, want, copier.LastWords())
		}
		return copier.Exited()
	})
}
