package chaos

import (
	"slices"
	"testing"
)

func TestPlansFollowTheSeedAndStayWithinThePromises(t *testing.T) {
	a, b, drawn := newPlanner(7), newPlanner(7), map[*fault]bool{}
	for range 1000 {
		e, same := a.next(), b.next()
		if !slices.Equal(e.blows, same.blows) || e.settle != same.settle || e.hunts != same.hunts {
			t.Fatalf("one seed gave %v and %v", e, same)
		}
		for i, blow := range e.blows {
			drawn[blow.fault] = true
			if blow.fault.destroys && (i > 0 || !e.settle) || blow.fault.alone && len(e.blows) > 1 || i > 0 && blow.victim == e.blows[0].victim {
				t.Fatalf("%s may not be in %v", blow.fault.name, e)
			}
		}
	}
	if len(drawn) != len(faults) {
		t.Errorf("%d of %d faults were drawn", len(drawn), len(faults))
	}
}

func TestNoFaultEndsASparedProcess(t *testing.T) {
	p, struck := newPlanner(7), map[*fault]bool{}
	for i := range 1000 {
		e, spared := p.next(), i%3
		if e.blows[0].fault.alone {
			continue
		}
		mark := e.markSparing(i/3%3, spared)
		for _, b := range e.blows {
			struck[b.fault] = struck[b.fault] || b.at(mark) == spared
		}
	}
	for f, hit := range struck {
		if hit == f.fatal {
			t.Errorf("%s struck the spared node: %t", f.name, hit)
		}
	}
}
