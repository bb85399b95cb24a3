package metadata

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"millrace/coordinator/settings"
)

// The model is one partition on a few nodes that keep the duties in Partition's
// comment and no others. Each acts on an image of any age. What they tell the
// controller arrives late, twice or never.
type model struct {
	*rand.Rand
	images    []*Image
	mail      []Record
	nodes     map[int32]*modelNode
	committed []int
	serial    int
	unrest    int            // The percentage of steps that are faults or an operator's.
	seen      map[string]int // What has happened, to show that the model gets anywhere.
	fault     string

	ignoreJoiners, ignoreMinimum bool // Neglected duties, which the model must notice.
}

type modelNode struct {
	id          int32
	incarnation uint64
	view        int // Its image.

	dir     DirID
	log     []int // Nil if there is none.
	damaged bool

	// As a leader.
	epochStart, highWatermark int
	acks                      map[int32]modelAck
	joiners                   []int32
}

type modelAck struct {
	Member
	end int
}

const modelNodes = 4

func newModel(t *testing.T, seed uint64, seen map[string]int) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), nodes: map[int32]*modelNode{}, seen: seen}
	m.unrest = 1 + m.IntN(6)
	var records []Record
	for id := int32(1); id <= modelNodes; id++ {
		m.nodes[id] = &modelNode{id: id, incarnation: uint64(m.next()), dir: dirOf(id), acks: map[int32]modelAck{}}
		records = append(records, m.nodes[id].registration())
	}
	m.images = []*Image{after(t, Empty(), append(records, m.newMinimum(), &CreateTopic{Name: "orders", ID: orders, Placement: on(m.someNodes())})...)}
	return m
}

func (m *model) next() int { m.serial++; return m.serial }

func (m *model) someNodes() (nodes []int32) {
	for _, i := range m.Perm(modelNodes)[:min(1+m.IntN(4), 3)] {
		nodes = append(nodes, int32(i+1))
	}
	return nodes
}

func (m *model) newMinimum() Record {
	return &SetBrokerSettings{Node: AllBrokers, Values: settings.Values{settings.MinInSync: strconv.Itoa(1 + m.IntN(3))}}
}

func (n *modelNode) registration() Record {
	return &RegisterBroker{ID: n.id, Dirs: []DirID{n.dir}, Incarnation: n.incarnation}
}

func partitionIn(image *Image) *Partition { return &image.TopicByID(orders).Partitions[0] }

func (m *model) newest() *Image { return m.images[len(m.images)-1] }

// standing returns what n believes, if its image shows its own registration.
func (m *model) standing(n *modelNode) (_ *Partition, _ Member, ok bool) {
	p := partitionIn(m.images[n.view])
	b, _ := m.images[n.view].Broker(n.id)
	home, listed := p.Home(n.id)
	return p, Member{n.id, b.Epoch, home.Since}, listed && b.Incarnation == n.incarnation
}

func (n *modelNode) whole(p *Partition) bool {
	home, _ := p.Home(n.id)
	return home.Dir == n.dir && n.log != nil && !n.damaged
}

func (m *model) serving(n *modelNode) (*Partition, Member, bool) {
	p, self, ok := m.standing(n)
	return p, self, ok && n.whole(p) && !slices.Contains(p.Lost, n.id)
}

func (m *model) leading(n *modelNode) (*Partition, bool) {
	p, _, ok := m.serving(n)
	return p, ok && p.Leader == n.id
}

func (m *model) step() {
	n := m.nodes[1+m.Int32N(modelNodes)]
	switch roll := m.IntN(100); {
	case roll < 25:
		m.learn(n)
	case roll < 45:
		m.follow(n)
	case roll < 70:
		m.lead(n)
	case roll < 100-m.unrest:
		m.deliver()
	case m.IntN(5) > 0:
		m.operate(n)
	default:
		m.harm(n)
	}
}

func (m *model) deliver() {
	if len(m.mail) == 0 {
		return
	}
	i := len(m.mail) - 1 - m.IntN(min(len(m.mail), 3))
	if m.IntN(5) == 0 {
		i = m.IntN(len(m.mail))
	}
	m.apply(m.mail[i])
}

func (m *model) operate(n *modelNode) {
	b, _ := m.newest().Broker(n.id)
	unfence := &UnfenceBroker{ID: n.id, Epoch: b.Epoch}
	choices := []Record{
		&FenceBroker{ID: n.id, Epoch: b.Epoch}, unfence, unfence, unfence, m.newMinimum(), &ElectLeader{Topic: orders},
		&Reassign{Topic: orders, Replicas: m.someNodes(), Limit: 1}, &Reassign{Topic: orders},
	}
	m.apply(choices[m.IntN(len(choices))])
}

func (m *model) harm(n *modelNode) {
	switch m.IntN(12) {
	case 0:
		n.dir, n.log, n.damaged = DirID{0xff, byte(m.next()), byte(m.serial >> 8)}, nil, false
	case 1:
		n.log = nil
	case 2:
		n.damaged = true
	default:
		n.damaged = false
	}
	n.incarnation = uint64(m.next())
	m.mail = append(m.mail, n.registration())
}

// learn gives n a later image, and has it say what that image does not show.
func (m *model) learn(n *modelNode) {
	old := partitionIn(m.images[n.view])
	n.view = min(n.view+m.IntN(6), len(m.images)-1)
	p, self, ok := m.standing(n)
	if !p.recorded(n.id) {
		n.log, n.damaged = []int{}, false
	}
	if p.LeaderEpoch != old.LeaderEpoch {
		n.epochStart, n.highWatermark, n.acks = len(n.log), 0, map[int32]modelAck{}
	}
	if p.PartitionEpoch != old.PartitionEpoch {
		n.joiners = nil
	}
	report := &ReportReplica{Node: n.id, BrokerEpoch: self.Epoch, Topic: orders, Since: self.Since, Dir: n.dir}
	b, _ := m.images[n.view].Broker(n.id)
	switch lost := slices.Contains(p.Lost, n.id); {
	case b.Incarnation != n.incarnation:
		m.mail = append(m.mail, n.registration())
		return
	case !ok:
		return
	case !p.recorded(n.id) || lost && n.whole(p):
		report.State = ReplicaPresent
	case lost:
		report.State = ReplicaForget
	case !n.whole(p):
		report.State = ReplicaLost
	default:
		return
	}
	m.mail = append(m.mail, report)
}

// follow cuts n's log to where it agrees with its leader's, and copies some more.
func (m *model) follow(n *modelNode) {
	p, self, ok := m.serving(n)
	if !ok || p.Leader == NoLeader || p.Leader == n.id {
		return
	}
	leader := m.nodes[p.Leader]
	if theirs, leads := m.leading(leader); leads && theirs.LeaderEpoch == p.LeaderEpoch {
		end := max(agreed(n.log, leader.log), len(leader.log)-m.IntN(2))
		n.log = append([]int{}, leader.log[:end]...)
		leader.acks[n.id] = modelAck{self, end}
	}
}

func agreed(a, b []int) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (m *model) lead(n *modelNode) {
	p, ok := m.leading(n)
	if !ok {
		return
	}
	if m.IntN(2) == 0 {
		n.log = append(n.log, m.next())
	}
	m.commit(n, p)

	r := &AlterISR{Topic: orders, Leader: n.id, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, Resign: m.IntN(60) == 0}
	for _, node := range p.Replicas {
		ack, heard := n.acks[node]
		switch {
		case slices.Contains(p.ISR, node) && m.IntN(25) > 0:
			r.ISR = append(r.ISR, Member{ID: node})
		case !slices.Contains(p.ISR, node) && heard && ack.end >= max(n.highWatermark, n.epochStart):
			r.ISR, n.joiners = append(r.ISR, ack.Member), with(n.joiners, node)
		}
	}
	if r.Resign || len(r.ISR) != len(p.ISR) || len(n.joiners) > 0 {
		m.mail = append(m.mail, r)
	}
}

func (m *model) commit(n *modelNode, p *Partition) {
	image := m.images[n.view]
	if len(p.ISR) < image.MinInSync(image.TopicByID(orders), p) && !m.ignoreMinimum {
		return
	}
	counted, end := with(p.ISR, n.joiners...), len(n.log)
	if m.ignoreJoiners {
		counted = p.ISR
	}
	for _, node := range without(counted, n.id) {
		end = min(end, n.acks[node].end)
	}
	n.highWatermark = max(n.highWatermark, end)
	if agreed(n.log, m.committed) < min(end, len(m.committed)) {
		m.fault = fmt.Sprintf("broker %d commits %v over %v", n.id, n.log[:end], m.committed)
	} else if end > len(m.committed) {
		m.committed = slices.Clone(n.log[:end])
		m.seen["commit"]++
	}
}

func (m *model) apply(r Record) {
	old, d := partitionIn(m.newest()), m.newest().Edit()
	if d.Apply(r) != nil {
		return
	}
	p := partitionIn(&d.Image)
	t := d.TopicByID(orders)
	if again := d.rules(t).settle(*p, *p); !d.sound(t) || !again.equal(p) || p.Leader != old.Leader && p.LeaderEpoch <= old.LeaderEpoch ||
		!p.equal(old) && p.PartitionEpoch <= old.PartitionEpoch {
		m.fault = fmt.Sprintf("%+v turned %+v into %+v", r, old, p)
	}
	for event, happened := range map[string]bool{
		"eligible elected":  p.Leader != old.Leader && slices.Contains(old.Eligible, p.Leader),
		"move finished":     len(old.Adding) > 0 && !p.Reassigning() && slices.Contains(p.ISR, old.Adding[0]),
		"lost replica back": len(p.Lost) < len(old.Lost),
	} {
		if happened && len(m.committed) > 0 {
			m.seen[event]++
		}
	}
	if !p.equal(old) || d.counters != m.newest().counters {
		m.images = append(m.images, d.Freeze())
	}
}

// check holds every replica that leads, or could be elected, to the promise. One
// whose log is not whole is exempt, since it knows that, and will not serve.
func (m *model) check() {
	p := partitionIn(m.newest())
	for _, id := range with(p.ISR, p.Electable()...) {
		n := m.nodes[id]
		if !p.recorded(id) && len(m.committed) > 0 || n.whole(p) && agreed(n.log, m.committed) < len(m.committed) {
			m.fault = fmt.Sprintf("in %s, broker %d has %v of the committed %v", describe(*p), id, n.log, m.committed)
		}
	}
}

func (m *model) run() (fault string) {
	for i := 0; i < 4000 && m.fault == ""; i++ {
		m.step()
		m.check()
	}
	return m.fault
}

const modelSeeds = 200

func TestWhoeverCanBeElectedHasEveryCommittedRecord(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(modelSeeds) {
		if fault := newModel(t, seed, seen).run(); fault != "" {
			t.Fatalf("seed %d: %s", seed, fault)
		}
	}
	t.Log(seen)
	for _, event := range []string{"commit", "eligible elected", "move finished", "lost replica back"} {
		if seen[event] < modelSeeds/3 {
			t.Errorf("%q happened only %d times", event, seen[event])
		}
	}
}

func TestModelNoticesALeaderThatNeglectsItsDuties(t *testing.T) {
	for _, joiners := range []bool{true, false} {
		fault := ""
		for seed := uint64(0); seed < modelSeeds && fault == ""; seed++ {
			m := newModel(t, seed, map[string]int{})
			m.ignoreJoiners, m.ignoreMinimum = joiners, !joiners
			fault = m.run()
		}
		if fault == "" {
			t.Errorf("ignoring joiners (%v) or else the minimum does no harm", joiners)
		}
	}
}
