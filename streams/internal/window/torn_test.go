package window_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"millrace/streams"
	"millrace/streams/internal/state"
)

// tear is a crash in a commit without transactions: the results are out, but only some of the changes.
func (r *rig) tear(rng *rand.Rand) {
	r.must(r.task.Flush())
	var puts, deletions []state.Change
	for _, c := range r.stores["step"].Changes() {
		if c.Value == nil {
			deletions = append(deletions, c)
		} else {
			puts = append(puts, c)
		}
	}
	changes := slices.Concat(puts, deletions)
	for _, c := range changes[:rng.IntN(len(changes)+1)] {
		r.log("step", c)
	}
	r.committed = append(r.committed, r.pending...)
	r.restore()
}

// sendTorn sends each few events twice, with a torn commit between.
func (r *rig) sendTorn(rng *rand.Rand, events []event) {
	for few := range slices.Chunk(events, 1+rng.IntN(20)) {
		for _, e := range few {
			r.task.Add(e.record())
			r.workUntilIdle()
		}
		r.tear(rng)
		r.send(few...)
	}
}

// mentions returns the events that the results name, or that only the last under each key does.
func (r *rig) mentions(lastOnly bool) map[string]bool {
	values, named := map[string]string{}, map[string]bool{}
	for _, out := range r.read("out") {
		if lastOnly {
			delete(values, string(out.Key))
		}
		values[string(out.Key)] += " " + string(out.Value)
	}
	for _, value := range values {
		for _, event := range strings.FieldsFunc(value, func(c rune) bool { return c < '0' || c > '9' }) {
			named[event] = true
		}
	}
	return named
}

func TestTornCommitsLoseNoRecord(t *testing.T) {
	for name, s := range map[string]shape{
		"tumbling": {"in", func(app *streams.App) { concatenate(app, streams.Tumbling(ms(10)).Grace(ms(5))) }},
		"hopping":  {"in", func(app *streams.App) { concatenate(app, streams.Hopping(ms(10), ms(4)).Retain(ms(9)).Final()) }},
		"sessions": {"in", func(app *streams.App) { concatenate(app, streams.Sessions(ms(4)).Grace(ms(9)).Retain(ms(9)).Final()) }},
		"join":     shapes["join"],
	} {
		// A session whose deletion was lost comes out again, as it was before that commit. Join results share keys.
		lastOnly := name != "sessions" && name != "join"
		t.Run(name, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, rng *rand.Rand) { s.checkTorn(t, rng, lastOnly) })
		})
	}
}

func (s shape) checkTorn(t *testing.T, rng *rand.Rand, lastOnly bool) {
	start := func() *rig {
		app := newApp("")
		s.declare(app)
		return newRig(t, app)
	}
	events := append(disordered(rng, s.topic), event{s.topic, "end", "", 1e6})
	whole, torn := start(), start()
	whole.send(events...)
	torn.sendTorn(rng, events)
	got := torn.mentions(lastOnly)
	for event := range whole.mentions(false) {
		if !got[event] {
			t.Fatalf("event %s is in no result", event)
		}
	}
	for key := range torn.changelogs["step"] {
		if key[0] != 0 && !strings.Contains(key, "end") {
			t.Fatalf("row %q is never deleted", key)
		}
	}
}
