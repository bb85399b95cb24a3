package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Static is the broker settings on one node's command line. The zero value gives
// the defaults.
type Static struct{ values Values }

// ParseStatic checks each broker setting as people write it, such as 512MiB or 2d.
func ParseStatic(given map[string]string) (Static, error) {
	values := Values{}
	for _, name := range Values(given).Names() {
		d := Brokers.byName[name]
		if d == nil {
			return Static{}, Brokers.unknown(name, nearestBrokerSetting(name))
		}
		if slices.Contains(Guarding, name) {
			return Static{}, fmt.Errorf("%s is kept in the cluster's metadata, and no node can have its own; use --superuser, and then \"millrace acl\"", name)
		}
		plain, err := Normalize(name, given[name])
		if err != nil {
			return Static{}, err
		}
		if values[name], err = d.check(plain); err != nil {
			return Static{}, err
		}
	}
	return Static{values}, nil
}

// Check holds the rules that span two settings, once all have been given.
func (s Static) Check() error {
	node := s.Node()
	return cmp.Or(node.Groups.check(), node.Quorum.check())
}

// nearestBrokerSetting also knows that whoever wrote a topic setting's name
// wanted its default.
func nearestBrokerSetting(name string) string {
	if d := Topics.byName[name]; d != nil && len(d.Synonyms) > 0 {
		return d.Synonyms[0]
	}
	return Nearest(name, Brokers.names)
}

// Values returns the settings that were given, as they were understood.
func (s Static) Values() Values { return maps.Clone(s.values) }

// With returns s with more settings, which must be valid.
func (s Static) With(more Values) Static {
	values := Values{}
	maps.Copy(values, s.values)
	maps.Copy(values, more)
	return Static{values}
}

// Values holds checked settings by name. Once shared it is never changed.
type Values map[string]string

// Names lists the settings in order.
func (v Values) Names() []string { return slices.Sorted(maps.Keys(v)) }

// Node is the settings that hold for as long as a node runs. Their names and
// meanings are in nodeDefinitions.
type Node struct {
	AutoCreateTopics bool
	DeleteTopics     bool
	Partitions       int
	Rack             string

	MaxRequestBytes      int
	MaxAdminRequestBytes int
	MaxElements          int
	MaxInflatedBytes     int
	MaxConnections       int
	MaxConnectionsPerIP  int
	MaxConnectionRate    int // Zero is no limit.
	MaxInFlight          int
	IdleTimeout          time.Duration
	ReadTimeout          time.Duration
	MaxFetchBytes        int
	MaxPartitions        int
	MaxProducers         int
	MaxProducerBytes     int64 // Zero means automatic.
	ProducerExpiry       time.Duration

	RetentionCheck     time.Duration
	JournalBytes       int64 // Zero means automatic.
	BypassBytes        int
	CommitSpacing      time.Duration
	CheckpointBytes    int64
	CheckpointInterval time.Duration
	ReserveBytes       int64
	SnapshotBytes      int64
	ScrubInterval      time.Duration // Zero is never.
	ScrubRate          float64       // Bytes a second.

	NearFollowers      bool // Consumers may be sent to a follower in their rack.
	ControlledShutdown bool

	Replication Replication
	Quorum      Quorum
	Balance     Balance
	Cleaner     Cleaner
	Groups      Groups

	Transactions Transactions
	Logins       Logins
}

// Node returns the settings in typed form. Keep the result: it is not free.
func (s Static) Node() Node {
	r := reader{Layers{Static: s}, Brokers}
	return Node{
		AutoCreateTopics: r.text("auto.create.topics.enable") == "true",
		DeleteTopics:     r.text("delete.topic.enable") == "true",
		Partitions:       r.int("num.partitions"),
		Rack:             r.text("broker.rack"),

		MaxRequestBytes:      r.int("socket.request.max.bytes"),
		MaxAdminRequestBytes: r.int("admin.request.max.bytes"),
		MaxElements:          r.int("max.request.elements"),
		MaxInflatedBytes:     r.int("max.inflated.batch.bytes"),
		MaxConnections:       r.int("max.connections"),
		MaxConnectionsPerIP:  r.int("max.connections.per.ip"),
		MaxConnectionRate:    r.int("max.connection.creation.rate"),
		MaxInFlight:          r.int("max.in.flight.requests"),
		IdleTimeout:          r.duration("connections.max.idle.ms"),
		ReadTimeout:          r.duration("request.read.timeout.ms"),
		MaxFetchBytes:        r.int("fetch.max.bytes"),
		MaxPartitions:        r.int("max.partitions"),
		MaxProducers:         r.int("max.producer.ids.per.partition"),
		MaxProducerBytes:     r.int64("producer.state.max.bytes"),
		ProducerExpiry:       r.duration("producer.id.expiration.ms"),

		RetentionCheck:     r.duration("log.retention.check.interval.ms"),
		JournalBytes:       r.int64("journal.bytes"),
		CommitSpacing:      r.duration("journal.commit.spacing.ms"),
		BypassBytes:        r.int("journal.bypass.bytes"),
		CheckpointBytes:    r.int64("checkpoint.bytes"),
		CheckpointInterval: r.duration("checkpoint.interval.ms"),
		ReserveBytes:       r.int64("disk.reserve.bytes"),
		SnapshotBytes:      r.int64("metadata.log.max.record.bytes.between.snapshots"),
		ScrubInterval:      r.duration("log.scrubber.interval.ms"),
		ScrubRate:          float64(r.int64("log.scrubber.io.max.bytes.per.second")),

		NearFollowers:      r.text("replica.selector.class") == rackSelector,
		ControlledShutdown: r.text("controlled.shutdown.enable") == "true",

		Replication: r.replication(),
		Quorum:      r.quorum(),
		Balance:     r.balance(),
		Cleaner:     r.cleaner(),
		Groups:      r.groups(),

		Transactions: r.transactions(),
		Logins:       r.logins(),
	}
}
