package settings

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// These broker settings bear on safety, and so must be the same on every node:
// they can be stored for the cluster, but not for one broker. For the first two,
// a node's command line can do no more than propose the first value to store.
const (
	MinInSync       = "min.insync.replicas"
	UncleanElection = "unclean.leader.election.enable"
	DefaultFactor   = "default.replication.factor"
)

// ClusterWide lists the settings that cannot be stored for one broker.
var ClusterWide = []string{DefaultFactor, MinInSync, UncleanElection, ACLMode, SuperUsers}

// StoredOnly lists those of them that count only once they are stored.
var StoredOnly = []string{MinInSync, UncleanElection}

const (
	leaderRate   = "leader.replication.throttled.rate"
	followerRate = "follower.replication.throttled.rate"

	rackSelector   = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	leaderSelector = "org.apache.kafka.common.replica.LeaderSelector"
)

var clusterDefinitions = []Definition{
	long("replica.lag.time.max.ms", millis, 4_000, 1).does("How long a follower may fail to catch up before it leaves the ISR."),
	long("replica.slow.sync.ms", millis, 20, 0).
		does("A replica whose syncs stay above this, and 4 times the others', leaves the ISR unless the minimum needs it; 0 is never."),
	integer("replica.fetch.bytes", bytes, 256*kib, kib).upTo(64 * mib).does("The bytes that one fetch of a follower asks for."),
	integer("replica.fetch.pipeline.depth", count, 32, 1).upTo(1024).does("The fetches that may be outstanding on one link."),
	choice("replica.selector.class", rackSelector, leaderSelector).
		does("Whether a consumer with client.rack is sent to an in-sync replica in that rack, or always reads from the leader."),

	integer("broker.heartbeat.interval.ms", millis, 100, 1).does("How often the controller and each node hear from each other."),
	integer("broker.session.timeout.ms", millis, 1_500, 1).does("How long a node may be silent before others take over its partitions."),
	integer("controller.quorum.election.timeout.ms", millis, 500, 1).does("How long the controller may be silent before a voter stands for election."),
	integer("controller.quorum.size", count, 3, 1).upTo(9).does("Nodes that join become voters until there are this many."),
	boolean("controlled.shutdown.enable", true).does("Whether a node that is told to stop first hands over what it leads."),

	boolean("auto.leader.rebalance.enable", true).does("Whether a partition's first replica gets the lead back once it is in sync."),
	long("leader.imbalance.check.interval.seconds", seconds, 3, 1).does("How often that is checked."),
}

// dynamicDefinitions can be changed while the cluster runs, and are no topic's default.
var dynamicDefinitions = []Definition{
	integer(DefaultFactor, count, 1, 1).upTo(math.MaxInt16).
		does("The replicas of a topic created without a number. A cluster with three voters stores 3."),
	long(leaderRate, bytes, 100*mib, 1).does("The lesser of this and the next limits a node's catch-up traffic, in bytes a second."),
	long(followerRate, bytes, 100*mib, 1).does("Replicas that are in sync are never throttled."),
	long("replica.alter.log.dirs.io.max.bytes.per.second", bytes, never, 1).
		does("The bytes a second that a node copies between its data directories, besides new records."),
}

// Replication is a node's settings for copying partitions.
type Replication struct {
	MaxLag   time.Duration
	SlowSync time.Duration // Zero turns the check off.
	// A link may have FetchBytes*Fetches outstanding.
	FetchBytes, Fetches int
}

// Quorum is a node's settings for the metadata log and the detection of failures.
type Quorum struct {
	Heartbeat, Session, Election time.Duration
	Voters                       int
}

// Balance is the controller's settings for returning the lead to preferred replicas.
type Balance struct {
	Auto     bool
	Interval time.Duration
}

func (r reader) replication() Replication {
	return Replication{
		MaxLag:     r.duration("replica.lag.time.max.ms"),
		SlowSync:   r.duration("replica.slow.sync.ms"),
		FetchBytes: r.int("replica.fetch.bytes"),
		Fetches:    r.int("replica.fetch.pipeline.depth"),
	}
}

func (r reader) quorum() Quorum {
	return Quorum{
		Heartbeat: r.duration("broker.heartbeat.interval.ms"),
		Session:   r.duration("broker.session.timeout.ms"),
		Election:  r.duration("controller.quorum.election.timeout.ms"),
		Voters:    r.int("controller.quorum.size"),
	}
}

func (r reader) balance() Balance {
	return Balance{
		Auto:     r.text("auto.leader.rebalance.enable") == "true",
		Interval: time.Duration(min(r.int64("leader.imbalance.check.interval.seconds"), century/1000)) * time.Second,
	}
}

// check refuses timeouts that one late heartbeat would run out.
func (q Quorum) check() error {
	name, timeout := "broker.session.timeout.ms", q.Session
	if q.Election < timeout {
		name, timeout = "controller.quorum.election.timeout.ms", q.Election
	}
	if timeout < 2*q.Heartbeat {
		return fmt.Errorf("%s (%d) must be at least twice broker.heartbeat.interval.ms (%d)", name, timeout.Milliseconds(), q.Heartbeat.Milliseconds())
	}
	return nil
}

// CatchUpRate is the bytes a second that a node may spend on replicas that are not in sync.
func (l Layers) CatchUpRate() int64 {
	r := reader{l, Brokers}
	return min(r.int64(leaderRate), r.int64(followerRate))
}

// ReplicationFactor is that of a topic created without one.
func (l Layers) ReplicationFactor() int { return reader{l, Brokers}.int(DefaultFactor) }

// counts reports whether a broker setting has any force when it comes from source.
func counts(name string, source Source) bool {
	return (source != FromBroker || !slices.Contains(ClusterWide, name)) && (source != FromStatic || !slices.Contains(StoredOnly, name))
}
