package mirror

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"millrace/broker/wire/mirrorwire"
)

// A Pair names a source topic and its copy.
type Pair struct{ Source, Target string }

// A view is what one side says about the topics that may concern a mirror.
type view struct {
	Layout
	settings map[string]Settings
}

func (s *Side) view(ctx context.Context, wanted func(name string) bool) (v view, err error) {
	if v.Layout, err = s.Layout(ctx); err == nil {
		maps.DeleteFunc(v.Topics, func(name string, t Topic) bool { return t.Internal || !wanted(name) })
		v.settings, err = s.Settings(ctx, slices.Collect(maps.Keys(v.Topics))...)
	}
	if err != nil {
		return view{}, fmt.Errorf("the %s: %w", s.Name, err)
	}
	return v, nil
}

// Select lists the source's topics that Run would copy, in order.
func Select(ctx context.Context, cfg Config) ([]Pair, error) {
	source, err := cfg.Source.view(ctx, cfg.Topics.MatchString)
	if err != nil {
		return nil, err
	}
	target, err := cfg.Target.Layout(ctx)
	if err != nil {
		return nil, fmt.Errorf("the target: %w", err)
	}
	if source.Cluster == target.Cluster {
		return nil, ErrSameCluster
	}
	var pairs []Pair
	for _, name := range slices.Sorted(maps.Keys(source.Topics)) {
		if !cfg.Prefix.loops(name, source.settings[name], target.Cluster) {
			pairs = append(pairs, Pair{name, cfg.Prefix.Target(name)})
		}
	}
	return pairs, nil
}

// loops reports whether copying a source topic could bring records back to where they have been.
// Under a prefix no copy is copied again, so names cannot grow around a ring of any size.
func (p Prefix) loops(name string, settings Settings, targetCluster string) bool {
	origin, copied := settings.Origin()
	fromTarget := copied && origin.Cluster == targetCluster
	if settings.State() != "" {
		return p != "" || fromTarget
	}
	return fromTarget && origin.Topic != name // One that kept its name was promoted in its origin's place.
}

// source undoes Target.
func (p Prefix) source(target string) (string, bool) { return strings.CutPrefix(target, p.Target("")) }

func (s *Side) isMillrace(ctx context.Context, address string) (known bool, err error) {
	err = s.with(ctx, address, func(c *conn) error {
		_, known = c.newest[int16(mirrorwire.AppendKey)]
		return nil
	})
	return known, err
}

// checkMillrace asks the first seed that answers.
func (s *Side) checkMillrace(ctx context.Context) (err error) {
	for _, seed := range s.endpoint.Seeds {
		var known bool
		if known, err = s.isMillrace(ctx, seed); err != nil {
			continue
		}
		if !known {
			return fmt.Errorf("the target, %s: %w", seed, ErrNotMillrace)
		}
		return nil
	}
	return fmt.Errorf("the target: %w", err)
}
