package controller

import (
	"slices"

	"millrace/coordinator/metadata"
)

// A dealer picks the brokers for one topic's replicas, one replica at a time.
type dealer struct {
	image *metadata.Image
	limit int
	seats []seat // In order of id.
}

// A seat is a broker with its load, counting what has been dealt.
type seat struct {
	id     int32
	rack   string
	fenced bool

	replicas, leads tally
	successors      []tally // Of what it leads, by the seat of the second replica.
}

// A tally counts in the topic and in the cluster. A topic is evened out first, since
// its traffic may be all there is; ties then even out many small topics.
type tally struct{ topic, cluster int }

func (t *tally) add(cluster int) { t.topic, t.cluster = t.topic+1, t.cluster+cluster }

func (p *planner) newDealer(existing []metadata.Partition) *dealer {
	d := &dealer{image: &p.Image, limit: p.limits.MaxPartitions}
	for b := range p.Brokers() {
		d.seats = append(d.seats, seat{id: b.ID, rack: b.Rack, fenced: b.Fenced, replicas: tally{0, b.Replicas()}, leads: tally{0, b.Preferred()}})
	}
	for i := range existing {
		taken := d.seatsOf(existing[i].Target())
		for n := range taken {
			d.count(taken[:n+1], 0) // The cluster's counts have these already.
		}
	}
	return d
}

func (d *dealer) seatsOf(replicas []int32) []int {
	taken := make([]int, len(replicas))
	for i, node := range replicas {
		taken[i] = slices.IndexFunc(d.seats, func(s seat) bool { return s.id == node })
	}
	return taken
}

// count adds the last of a partition's seats to the tallies.
func (d *dealer) count(taken []int, cluster int) {
	last := taken[len(taken)-1]
	d.seats[last].replicas.add(cluster)
	switch len(taken) {
	case 1:
		d.seats[last].leads.add(cluster)
	case 2:
		d.successors(taken[0])[last].add(cluster)
	}
}

func (d *dealer) successors(leader int) []tally {
	s := &d.seats[leader]
	for i := len(s.successors); i < len(d.seats); i++ {
		s.successors = append(s.successors, tally{0, d.image.Successions(s.id, d.seats[i].id)})
	}
	return s.successors
}

// extend returns replicas with more after them, up to factor.
func (d *dealer) extend(replicas []int32, factor int) []int32 {
	taken := d.seatsOf(replicas)
	replicas = append(make([]int32, 0, factor), replicas...)
	for len(taken) < factor {
		next := d.cheapest(taken)
		taken, replicas = append(taken, next), append(replicas, d.seats[next].id)
		d.count(taken, 1)
	}
	return replicas
}

// cheapest breaks a tie by going round from the seat taken last.
func (d *dealer) cheapest(taken []int) int {
	best, start := -1, 0
	if len(taken) > 0 {
		start = taken[len(taken)-1]
	}
	var least cost
	for n := range d.seats {
		i := (start + n) % len(d.seats)
		if slices.Contains(taken, i) {
			continue
		}
		if c := d.cost(taken, i); best < 0 || slices.Compare(c[:], least[:]) < 0 {
			best, least = i, c
		}
	}
	return best
}

// A cost is the reasons against a seat, the weightiest first.
type cost [6]int

func (d *dealer) cost(taken []int, i int) cost {
	s := &d.seats[i]
	inRack := 0
	for _, j := range taken {
		if d.seats[j].rack == s.rack {
			inRack++
		}
	}
	var role tally
	switch len(taken) {
	case 0:
		role = s.leads
	case 1: // It leads when the first fails, so a broker's partitions should have different ones.
		role = d.successors(taken[0])[i]
	}
	return cost{d.unfit(s), inRack, role.topic, s.replicas.topic, role.cluster, s.replicas.cluster}
}

// unfit is zero for a broker that is running and has room. Being fenced is worst.
func (d *dealer) unfit(s *seat) int {
	switch {
	case s.fenced:
		return 2
	case s.replicas.cluster >= d.limit:
		return 1
	}
	return 0
}

// fitOutside counts the brokers other than replicas that could take one now.
func (d *dealer) fitOutside(replicas []int32) (n int) {
	for i := range d.seats {
		if s := &d.seats[i]; d.unfit(s) == 0 && !slices.Contains(replicas, s.id) {
			n++
		}
	}
	return n
}
