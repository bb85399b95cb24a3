package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"millrace/ci/node"
	"millrace/ci/traffic"
)

// A blow is one fault with all of its choices made.
type blow struct {
	fault *fault
	// victim counts the members from the episode's mark, which is 0.
	victim int
	// variant is for the fault's own choices.
	variant int
	// hold is the time until the next blow, or the healing.
	hold time.Duration
}

// at is the victim's index among the members.
func (b blow) at(mark int) int { return (mark + b.victim) % 3 }

// An episode is one or two blows at different nodes, and then their healing.
type episode struct {
	blows []blow
	// settle is false if the episode starts while replicas may still be catching up.
	settle bool
	// hunts is set if the mark is a teller's transaction coordinator, and takes the first
	// blow. Otherwise the mark is the controller.
	hunts bool
}

// markSparing moves the mark on until no fatal blow falls on the spared member. Two blows
// rule out at most two of the three places.
func (e episode) markSparing(mark, spared int) int {
	for slices.ContainsFunc(e.blows, func(b blow) bool { return b.fault.fatal && b.at(mark) == spared }) {
		mark++
	}
	return mark
}

// A planner draws episodes from its seed alone. It deals the faults like cards, so that
// all have had a turn before any has a second.
type planner struct {
	dice *rand.Rand
	deck []*fault
}

func newPlanner(seed uint64) *planner { return &planner{dice: rand.New(rand.NewPCG(seed, 0))} }

func (p *planner) next() episode {
	first, hunts := p.draw(p.dice.IntN(3)), p.dice.IntN(3) == 0
	if hunts {
		first.victim = 0
	}
	e := episode{blows: []blow{first}, settle: first.fault.destroys || p.dice.IntN(2) == 0, hunts: hunts}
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

// A Nemesis carries out a planner's episodes.
type Nemesis struct {
	// Spared, if set, gets only the faults that a process outlives.
	Spared *node.Member

	world   *World
	planner *planner

	struck          map[*fault]int
	atController    int
	atCoordinator   int
	overlaps        int
	slowestRecovery time.Duration
}

// NewNemesis has the seed choose the faults.
func NewNemesis(w *World, seed uint64) *Nemesis {
	return &Nemesis{world: w, planner: newPlanner(seed), struck: map[*fault]int{}}
}

// Strike carries out the next episode, and returns once every node is ready again.
func (n *Nemesis) Strike(clients *traffic.Traffic, bank *traffic.Bank) {
	e := n.planner.next()
	for n.Spared != nil && e.blows[0].fault.alone {
		e = n.planner.next()
	}
	n.carryOut(e, clients, bank)
}

// BlackOut cuts the power of all nodes, and spares none.
func (n *Nemesis) BlackOut(clients *traffic.Traffic, bank *traffic.Bank) {
	n.carryOut(episode{blows: []blow{{fault: blackout}}}, clients, bank)
}

func (n *Nemesis) carryOut(e episode, clients *traffic.Traffic, bank *traffic.Bank) {
	c := n.world.Cluster
	n.world.prefix = clients.Prefix()
	if e.settle {
		start := time.Now()
		c.AwaitSettled()
		clients.AwaitProgress()
		bank.AwaitProgress()
		n.slowestRecovery = max(n.slowestRecovery, time.Since(start))
	}
	members := c.Members
	r := roles{c.Controller(), c.TransactionCoordinator(bank.TransactionalID(e.blows[0].variant))}
	mark := slices.Index(members, r.controller)
	if e.hunts {
		mark = slices.Index(members, r.coordinator)
	}
	mark = e.markSparing(mark, slices.Index(members, n.Spared))
	var heals []func()
	for _, b := range e.blows {
		heals = append(heals, n.inject(b, members[b.at(mark)], r))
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

// roles says who, as an episode starts, is the controller and one teller's transaction coordinator.
type roles struct{ controller, coordinator *node.Member }

func (n *Nemesis) inject(b blow, victim *node.Member, r roles) (heal func()) {
	role := ""
	if victim == r.controller && !b.fault.alone {
		role += ", the controller"
		n.atController++
	}
	if victim == r.coordinator && !b.fault.alone {
		role += ", the teller's coordinator"
		n.atCoordinator++
	}
	n.struck[b.fault]++
	n.say(fmt.Sprintf("%s: node %d%s", b.fault.name, victim.ID, role))
	return b.fault.inject(n.world, victim, b.variant)
}

func (n *Nemesis) say(event string) { n.world.t.Log(time.Now().Format("15:04:05.000"), event) }

// Summary counts the faults so far.
func (n *Nemesis) Summary() string {
	var text strings.Builder
	total := 0
	for _, f := range faults {
		fmt.Fprintf(&text, "%5d  %s\n", n.struck[f], f.name)
		total += n.struck[f]
	}
	fmt.Fprintf(&text, "faults: %d, of which %d at the controller, %d at the chosen teller's coordinator and %d during another\n",
		total, n.atController, n.atCoordinator, n.overlaps)
	fmt.Fprintf(&text, "longest wait for all replicas and clients: %v", n.slowestRecovery.Round(100*time.Millisecond))
	return text.String()
}
