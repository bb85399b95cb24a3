package metadata

import "slices"

// NoLeader is the Leader of a partition that is offline.
const NoLeader int32 = -1

// A DirID tells a data directory from every other, even one at the same path.
type DirID = [16]byte

// A Home says where one replica keeps its log.
type Home struct {
	// Dir is zero while the replica is unrecorded, and so holds no data.
	Dir DirID
	// Since is the PartitionEpoch at which the replica was last added, recorded,
	// lost, found or forgotten. What was said of it before then no longer counts.
	Since int32
}

// Recorded reports whether the replica has a log, and may take data.
func (h Home) Recorded() bool { return h.Dir != DirID{} }

// A Partition says which brokers hold a log, and which of them leads.
//
// Every replica in ISR or Eligible has every committed record, unless it is Lost.
// That rests on two duties of a leader: it commits only what all of its ISR and
// all that it has proposed for it hold, and nothing while its ISR is below
// [Image.MinInSync].
type Partition struct {
	// Leader is in ISR, or NoLeader if that is empty.
	Leader int32
	// LeaderEpoch rises whenever Leader changes, or takes over from itself.
	LeaderEpoch int32
	// PartitionEpoch rises with any change to the partition.
	PartitionEpoch int32
	// Replicas is in order of preference for leading. Those being removed are last.
	Replicas []int32
	// ISR is in order of joining. No member is fenced or Lost.
	ISR []int32
	// Eligible have left the ISR, and nothing has been committed since (KIP-966).
	Eligible []int32
	// Lost have a log that is missing or damaged.
	Lost []int32
	// Adding and Removing are the replicas that a reassignment concerns (KIP-455).
	Adding, Removing []int32
	// Homes is parallel to Replicas.
	Homes []Home
	// Rewinds rise in epoch and in offset. Each comes with a new LeaderEpoch.
	Rewinds []Rewind
}

// Home returns the home of node's replica, if it has one.
func (p *Partition) Home(node int32) (_ Home, ok bool) {
	if i := slices.Index(p.Replicas, node); i >= 0 {
		return p.Homes[i], true
	}
	return Home{}, false
}

// Electable is Eligible without the Lost: what clients are shown as eligible.
func (p *Partition) Electable() []int32 { return without(p.Eligible, p.Lost...) }

// Reassigning reports whether a reassignment is under way.
func (p *Partition) Reassigning() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Target is the replicas as they will be once any reassignment is complete.
func (p *Partition) Target() []int32 { return without(p.Replicas, p.Removing...) }

// Offline returns the replicas of p that are lost, or whose broker is fenced.
func (m *Image) Offline(p *Partition) []int32 {
	return only(p.Replicas, func(node int32) bool { return !m.live(node) || slices.Contains(p.Lost, node) })
}

func (p *Partition) recorded(node int32) bool {
	home, _ := p.Home(node)
	return home.Recorded()
}

// withHome changes the standing of node's replica, as of the next PartitionEpoch.
func (p Partition) withHome(node int32, dir DirID, lost bool) Partition {
	p.Homes = slices.Clone(p.Homes)
	p.Homes[slices.Index(p.Replicas, node)] = Home{dir, p.PartitionEpoch + 1}
	if p.Lost = without(p.Lost, node); lost {
		p.Lost = with(p.Lost, node)
	}
	return p
}

// withReplicas forgets all about a replica that is not among replicas. One that is
// new starts unrecorded.
func (p Partition) withReplicas(replicas []int32) Partition {
	homes := make([]Home, len(replicas))
	for i, node := range replicas {
		var kept bool
		if homes[i], kept = p.Home(node); !kept {
			homes[i].Since = p.PartitionEpoch + 1
		}
	}
	p.Replicas, p.Homes = replicas, homes
	for _, nodes := range p.subsets() {
		*nodes = within(*nodes, replicas)
	}
	return p
}

// subsets are the lists that name only replicas.
func (p *Partition) subsets() [5]*[]int32 {
	return [...]*[]int32{&p.ISR, &p.Eligible, &p.Lost, &p.Adding, &p.Removing}
}

func (p *Partition) equal(q *Partition) bool {
	mine, theirs := p.subsets(), q.subsets()
	return p.Leader == q.Leader && p.LeaderEpoch == q.LeaderEpoch && p.PartitionEpoch == q.PartitionEpoch &&
		slices.Equal(p.Replicas, q.Replicas) && slices.Equal(p.Homes, q.Homes) &&
		slices.EqualFunc(mine[:], theirs[:], func(a, b *[]int32) bool { return slices.Equal(*a, *b) })
}
