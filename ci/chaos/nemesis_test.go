package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/ci/node"
)

// A blow is one fault with all of its choices made.
type blow struct {
	fault *fault
	// victim counts the members from the controller, which is 0.
	victim int
	// variant is for the fault's own choices.
	variant int
	// hold is the time until the next blow, or the healing.
	hold time.Duration
}

// An episode is one or two blows at different nodes, and then their healing.
type episode struct {
	blows []blow
	// settle is false if the episode starts while replicas may still be catching up.
	settle bool
}

// A planner draws episodes from its seed alone. It deals the faults like cards, so that
// all have had a turn before any has a second.
type planner struct {
	dice *rand.Rand
	deck []*fault
}

func newPlanner(seed uint64) *planner { return &planner{dice: rand.New(rand.NewPCG(seed, 0))} }

func (p *planner) next() episode {
	first := p.draw(p.dice.IntN(3))
	e := episode{blows: []blow{first}, settle: first.fault.destroys || p.dice.IntN(2) == 0}
	if second := p.top(); p.dice.IntN(2) == 0 && !first.fault.alone && !second.leads {
		e.blows[0].hold /= 3
		e.blows = append(e.blows, p.draw((first.victim+1+p.dice.IntN(2))%3))
	}
	return e
}

func (p *planner) top() *fault {
	if len(p.deck) == 0 {
		p.deck = slices.Clone(faults)
		p.dice.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
	}
	return p.deck[0]
}

// draw may hold a fault for less than a session, or for longer than a follower may lag.
func (p *planner) draw(victim int) blow {
	b := blow{p.top(), victim, p.dice.IntN(1 << 30), time.Duration(p.dice.IntN(6000)) * time.Millisecond}
	p.deck = p.deck[1:]
	return b
}

// A nemesis carries out a planner's episodes.
type nemesis struct {
	*world
	planner *planner

	struck          map[*fault]int
	atController    int
	overlaps        int
	slowestRecovery time.Duration
}

func newNemesis(w *world, seed uint64) *nemesis {
	return &nemesis{world: w, planner: newPlanner(seed), struck: map[*fault]int{}}
}

func (n *nemesis) strike() {
	e := n.planner.next()
	if e.settle {
		start := time.Now()
		n.cluster.AwaitSettled()
		n.clients.AwaitProgress()
		n.slowestRecovery = max(n.slowestRecovery, time.Since(start))
	}
	members := n.cluster.Members
	controller := slices.Index(members, n.cluster.Controller())
	var heals []func()
	for _, b := range e.blows {
		heals = append(heals, n.inject(b, members[(controller+b.victim)%len(members)]))
		time.Sleep(b.hold)
	}
	n.overlaps += len(e.blows) - 1
	n.say("heal")
	for _, heal := range heals {
		heal()
	}
	for _, m := range members {
		m.AwaitReady()
	}
}

func (n *nemesis) inject(b blow, victim *node.Member) (heal func()) {
	role := ""
	if b.victim == 0 && !b.fault.alone {
		role = ", the controller"
		n.atController++
	}
	n.struck[b.fault]++
	n.say(fmt.Sprintf("%s: node %d%s", b.fault.name, victim.ID, role))
	return b.fault.inject(n.world, victim, b.variant)
}

func (n *nemesis) say(event string) { n.t.Log(time.Now().Format("15:04:05.000"), event) }

func (n *nemesis) summary() string {
	var text strings.Builder
	total := 0
	for _, f := range faults {
		fmt.Fprintf(&text, "%5d  %s\n", n.struck[f], f.name)
		total += n.struck[f]
	}
	fmt.Fprintf(&text, "faults: %d, of which %d at the controller and %d during another\n", total, n.atController, n.overlaps)
	fmt.Fprintf(&text, "longest wait for all replicas and clients: %v", n.slowestRecovery.Round(100*time.Millisecond))
	return text.String()
}

func TestPlansFollowTheSeedAndStayWithinThePromises(t *testing.T) {
	a, b, drawn := newPlanner(7), newPlanner(7), map[*fault]bool{}
	for range 1000 {
		e, same := a.next(), b.next()
		if !slices.Equal(e.blows, same.blows) || e.settle != same.settle {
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
