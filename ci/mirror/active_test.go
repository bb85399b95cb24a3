package mirror

import (
	"slices"
	"testing"
)

func TestTwoActiveSitesHoldEveryRecordOnce(t *testing.T) {
	t.Parallel()
	sites := map[string]*site{"east": startMillrace(t, 1), "west": startMillrace(t, 1)}
	other := map[string]string{"east": "west", "west": "east"}
	crews, storms := map[string]*crew{}, map[string]*storm{}
	for name, s := range sites {
		s.create("orders", 3)
		crews[name] = newCrew(s)
		crews[name].keep(crews[name].writer("orders", 3).someRecords)
		l := newLink(s, sites[other[name]], ".*")
		l.prefix = name
		storms[name] = newStorm(l, "orders")
	}
	for range *rounds {
		for _, name := range []string{"east", "west"} {
			s := storms[name]
			s.round(
				blow{"the mirror from " + name, s.killMirror},
				blow{"one of two mirrors from " + name, s.withTwoMirrors(func() {})},
				blow{"the broker at " + name, s.source.crash},
			)
		}
	}
	for name, s := range storms {
		crews[name].stop()
		s.mustBeIdentical("orders")
		written := lines(crews[name].written.all("orders"))
		mustEqual(t, "orders at "+name, lines(s.source.committed("orders")), written)
		mustEqual(t, "their copy", lines(s.target.committed(s.copyOf("orders"))), written)
		s.run("check")
	}

	// A mirror that has found this topic has also seen the other's copies, and passed them over.
	for _, s := range storms {
		s.source.create("zeal", 1)
		s.awaitCopy("zeal")
	}
	for name, s := range storms {
		want := []string{"orders", "zeal", other[name] + ".orders", other[name] + ".zeal"}
		slices.Sort(want)
		mustEqual(t, "the topics at "+name, s.source.topics(), want)
		s.mirror.kill()
	}
}
