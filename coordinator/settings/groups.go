package settings

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// coordinatorDefinitions are the broker settings for groups and their offsets.
var coordinatorDefinitions = []Definition{
	integer("group.min.session.timeout.ms", millis, 6_000, 1).does("The shortest session that a classic member may ask for."),
	integer("group.max.session.timeout.ms", millis, 1_800_000, 1).does("The longest session that a classic member may ask for."),
	integer("group.initial.rebalance.delay.ms", millis, 3_000, 0).does("How long an empty classic group waits for more members."),
	integer("group.max.size", count, math.MaxInt32, 1).does("The most members of a classic group."),

	integer("group.consumer.session.timeout.ms", millis, 45_000, 1).does("The default of a group's consumer.session.timeout.ms."),
	integer("group.consumer.min.session.timeout.ms", millis, 45_000, 1).does("Its lowest value."),
	integer("group.consumer.max.session.timeout.ms", millis, 60_000, 1).does("Its highest value."),
	integer("group.consumer.heartbeat.interval.ms", millis, 5_000, 1).does("The default of a group's consumer.heartbeat.interval.ms."),
	integer("group.consumer.min.heartbeat.interval.ms", millis, 5_000, 1).does("Its lowest value."),
	integer("group.consumer.max.heartbeat.interval.ms", millis, 15_000, 1).does("Its highest value."),
	integer("group.consumer.assignment.interval.ms", millis, 1_000, 0).does("The default of a group's consumer.assignment.interval.ms."),
	integer("group.consumer.min.assignment.interval.ms", millis, 0, 0).does("Its lowest value."),
	integer("group.consumer.max.assignment.interval.ms", millis, 15_000, 0).does("Its highest value."),
	integer("group.consumer.max.size", count, math.MaxInt32, 1).does("The most members of a group on the consumer protocol."),
	Definition{Name: "group.consumer.assignors", Type: List, Default: "uniform,range", choices: []string{"uniform", "range"}}.
		does("The assignors that members may name. The first is the default."),
	choice("group.consumer.migration.policy", "bidirectional", "upgrade", "downgrade", "disabled").inAnyCase().
		does("Which way a group with members may move between the classic and the consumer protocol."),

	long("group.state.max.bytes", bytes, 0, 0).
		does("The memory for groups, members and offsets, divided among the shards; 0 is a quarter of --memory."),
	integer("max.groups.with.settings", count, 10_000, 0).does("The most groups that have settings of their own."),

	integer("offset.metadata.max.bytes", bytes, 4*kib, 0).does("The longest metadata of a committed offset."),
	integer("offsets.retention.minutes", minutes, week/60_000, 1).does("How long an offset outlives its use."),
	long("offsets.retention.check.interval.ms", millis, 600_000, 1).does("How often offsets are expired."),
	integer("offsets.topic.num.partitions", count, 50, 1).does("The partitions that __consumer_offsets is created with."),
	integer("offsets.topic.replication.factor", count, 3, 1).upTo(math.MaxInt16).
		does("Its replicas, once there are that many brokers."),
	integer("offsets.topic.segment.bytes", bytes, 100*mib, mib).does("Its segment.bytes."),

	// Accepted, with no effect.
	integer("group.coordinator.threads", count, 4, 1),
	integer("group.coordinator.background.threads", count, 2, 1),
	integer("group.coordinator.append.linger.ms", millis, -1, -1),
	boolean("group.consumer.assignor.offload.enable", true).hide(),
	integer("group.coordinator.cached.buffer.max.bytes", bytes, mib+12, 512*kib),
	integer("offsets.commit.timeout.ms", millis, 5_000, 1),
	integer("offsets.load.buffer.size", bytes, 5*mib, 1),
	integer("offsets.topic.compression.codec", count, 0, 0).upTo(4),
}

// Groups is the settings of the group coordinator, which hold while a node runs.
type Groups struct {
	// Of the classic protocol.
	MinSessionTimeout, MaxSessionTimeout, InitialRebalanceDelay time.Duration
	MaxSize                                                     int

	// Of the consumer protocol.
	Default, Least, Most Group
	ConsumerMaxSize      int
	Assignors            []string
	MigrationPolicy      string // bidirectional, upgrade, downgrade or disabled.

	OffsetsRetention, OffsetsRetentionCheck time.Duration
	MaxOffsetMetadata                       int

	// Of __consumer_offsets, when it is created.
	Partitions, ReplicationFactor int
	SegmentBytes                  int64

	MaxStateBytes   int64 // Zero means automatic.
	MaxWithSettings int
}

func (r reader) groups() Groups {
	return Groups{
		MinSessionTimeout:     r.duration("group.min.session.timeout.ms"),
		MaxSessionTimeout:     r.duration("group.max.session.timeout.ms"),
		InitialRebalanceDelay: r.duration("group.initial.rebalance.delay.ms"),
		MaxSize:               r.int("group.max.size"),

		Default:         r.group("group.consumer."),
		Least:           r.group("group.consumer.min."),
		Most:            r.group("group.consumer.max."),
		ConsumerMaxSize: r.int("group.consumer.max.size"),
		Assignors:       splitList(r.text("group.consumer.assignors")),
		MigrationPolicy: r.text("group.consumer.migration.policy"),

		OffsetsRetention:      time.Duration(min(r.int64("offsets.retention.minutes"), century/60_000)) * time.Minute,
		OffsetsRetentionCheck: r.duration("offsets.retention.check.interval.ms"),
		MaxOffsetMetadata:     r.int("offset.metadata.max.bytes"),

		Partitions:        r.int("offsets.topic.num.partitions"),
		ReplicationFactor: r.int("offsets.topic.replication.factor"),
		SegmentBytes:      r.int64("offsets.topic.segment.bytes"),

		MaxStateBytes:   r.int64("group.state.max.bytes"),
		MaxWithSettings: r.int("max.groups.with.settings"),
	}
}

func (g Groups) check() error {
	switch {
	case g.MinSessionTimeout > g.MaxSessionTimeout:
		return fmt.Errorf("group.min.session.timeout.ms (%d) is greater than group.max.session.timeout.ms (%d)",
			g.MinSessionTimeout.Milliseconds(), g.MaxSessionTimeout.Milliseconds())
	case len(g.Assignors) == 0:
		return errors.New("group.consumer.assignors must name at least one assignor")
	}
	return g.checkGroup(g.Default, "group.consumer.")
}
