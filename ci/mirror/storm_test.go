package mirror

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"millrace/ci/node"
)

// A storm kills processes on a link while its writers write.
type storm struct {
	link
	// pulse is a topic that is written all the time, with leaders on every broker.
	pulse  string
	random *rand.Rand
	mirror mirror
}

func newStorm(l link, pulse string) *storm {
	return &storm{link: l, pulse: pulse, random: rand.New(rand.NewPCG(*seed, 0)), mirror: l.start()}
}

// A blow leaves the link whole again.
type blow struct {
	name string
	deal func()
}

// round deals each blow once, in the seed's order. Each falls while records are on their
// way, and every partition of the pulse must move again after it.
func (s *storm) round(blows ...blow) {
	s.random.Shuffle(len(blows), func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	for _, b := range blows {
		behind, start := s.awaitFlow(), time.Now()
		b.deal()
		s.awaitFlow()
		s.t.Logf("seed %d: killed %s with %d records of %s to copy; whole after %.1f s", *seed, b.name, behind, s.pulse, time.Since(start).Seconds())
	}
}

// awaitFlow waits until every partition of the pulse's copy has grown, and then for a moment
// at which the source is ahead. It returns by how much.
func (s *storm) awaitFlow() (behind int64) {
	s.t.Helper()
	before := s.target.ends(s.copyOf(s.pulse))
	eventually(s.t, "records to flow", func(ctx context.Context) error {
		copied, targetErr := s.target.bounds(ctx, s.copyOf(s.pulse))
		written, sourceErr := s.source.bounds(ctx, s.pulse)
		if err := errors.Join(targetErr, sourceErr); err != nil {
			return err
		}
		behind = 0
		for p := range before {
			if copied[p].End <= before[p] {
				return fmt.Errorf("partition %d stays at %d, and the source is at %d", p, copied[p].End, written[p].End)
			}
			behind += written[p].End - copied[p].End
		}
		if behind <= 0 {
			return errors.New("the source is not ahead")
		}
		return nil
	})
	return behind
}

func (s *storm) killMirror() {
	s.mirror.kill()
	s.mirror = s.start()
}

// withTwoMirrors deals a blow while a second mirror competes, and then kills the first.
func (s *storm) withTwoMirrors(deal func()) func() {
	return func() {
		second := s.start()
		node.Await(s.t, "the second mirror to start", func() bool { return second.Output() != "" })
		s.awaitFlow()
		deal()
		s.awaitFlow()
		s.mirror.kill()
		s.mirror = second
	}
}

// killBroker keeps one down until the others, if there are any, have taken over its part.
func (s *storm) killBroker(at *site) func() {
	return func() {
		victim := at.brokers[s.random.IntN(len(at.brokers))]
		victim.Kill()
		if len(at.brokers) > 1 {
			s.awaitFlow()
		}
		victim.Launch()
		at.settle()
	}
}

func (s *site) killAll() {
	for _, b := range s.brokers {
		b.Kill()
	}
}

func (s *site) launchAll() {
	for _, b := range s.brokers {
		b.Launch()
	}
	s.settle()
}

func (s *site) crash() {
	s.killAll()
	s.launchAll()
}
