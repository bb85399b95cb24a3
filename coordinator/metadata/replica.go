package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ReplicaState is what a node has to say of its replica.
type ReplicaState int8

const (
	// ReplicaPresent says that the log exists durably in Dir: a new one for an
	// unrecorded replica, or for a lost one the recorded log, whole again.
	ReplicaPresent ReplicaState = iota
	// ReplicaLost says that the log is missing, damaged or on a failed disk.
	ReplicaLost
	// ReplicaForget asks that a lost replica may start empty. It is granted only
	// while another node leads: until then, its files may be all that is left.
	ReplicaForget
)

// ReportReplica is a node's word on its own replica. It counts only for the broker
// epoch and the Home.Since that it names, so it does no harm late or twice.
type ReportReplica struct {
	Node             int32
	BrokerEpoch      int64
	Topic            TopicID
	Partition, Since int32
	State            ReplicaState
	Dir              DirID // For ReplicaPresent.
}

func (r *ReportReplica) fields(c *codec) {
	number(c, &r.Node)
	number(c, &r.BrokerEpoch)
	c.topicID(&r.Topic)
	number(c, &r.Partition)
	number(c, &r.Since)
	number(c, &r.State)
	dirID(c, &r.Dir)
}

func (r *ReportReplica) apply(d *Draft) *Error {
	b, err := d.brokerIn(r.Node, r.BrokerEpoch)
	if err == nil && r.State == ReplicaPresent {
		err = b.checkDir(r.Dir)
	}
	if err != nil {
		return err
	}
	return d.change(r.Topic, r.Partition, func(p Partition, _ rules) (Partition, *Error) { return r.change(p) })
}

func (r *ReportReplica) change(p Partition) (Partition, *Error) {
	home, ok := p.Home(r.Node)
	lost := slices.Contains(p.Lost, r.Node)
	switch {
	case !ok || home.Since != r.Since:
		return p, Errorf(kerr.InvalidUpdateVersion, "broker %d has no replica as of epoch %d", r.Node, r.Since)
	case r.State == ReplicaPresent && (!home.Recorded() || lost && home.Dir == r.Dir):
		return p.withHome(r.Node, r.Dir, false), nil
	case r.State == ReplicaLost && !lost:
		return p.withHome(r.Node, home.Dir, true), nil
	case r.State == ReplicaForget && lost && p.Leader != NoLeader:
		p.Eligible = without(p.Eligible, r.Node)
		return p.withHome(r.Node, DirID{}, false), nil
	}
	return p, Errorf(kerr.InvalidRequest, "state %d does not apply to broker %d's replica now", r.State, r.Node)
}

// restarted is what becomes of p when b registers. A crash alone costs a replica
// nothing, since all that it reported was on disk; a missing directory does.
func (p Partition) restarted(b *Broker) Partition {
	if p.Leader == b.ID {
		p.LeaderEpoch++
	}
	if home, _ := p.Home(b.ID); home.Recorded() && !slices.Contains(b.Dirs, home.Dir) && !slices.Contains(p.Lost, b.ID) {
		return p.withHome(b.ID, home.Dir, true)
	}
	return p
}
