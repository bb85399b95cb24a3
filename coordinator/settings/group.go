package settings

import (
	"fmt"
	"strconv"
	"time"
)

// GroupSettings is the catalogue of one group's settings: those of Kafka 4.4.
var GroupSettings = newCatalogue("group", groupDefinitions)

var groupDefinitions = []Definition{
	integer("consumer.session.timeout.ms", millis, 45_000, 1).from("group.consumer.session.timeout.ms").
		does("How long a member may be silent before it is removed."),
	integer("consumer.heartbeat.interval.ms", millis, 5_000, 1).from("group.consumer.heartbeat.interval.ms").
		does("How often members are told to send a heartbeat."),
	integer("consumer.assignment.interval.ms", millis, 1_000, 0).from("group.consumer.assignment.interval.ms").
		does("The least time between two computations of the group's assignment."),

	// Stored and reported, with no effect. The bounds are Kafka's default ones.
	boolean("consumer.assignor.offload.enable", true).from("group.consumer.assignor.offload.enable").hide(),
	integer("share.session.timeout.ms", millis, 45_000, 45_000).upTo(60_000),
	integer("share.heartbeat.interval.ms", millis, 5_000, 5_000).upTo(15_000),
	integer("share.record.lock.duration.ms", millis, 30_000, 15_000).upTo(60_000),
	integer("share.delivery.count.limit", count, 5, 2).upTo(10),
	integer("share.partition.max.record.locks", count, 2_000, 100).upTo(4_000),
	text("share.auto.offset.reset", "latest").
		like(`latest|earliest|by_duration:(?i:P[0-9DTHMS.]{2,60})`, "latest, earliest, or by_duration: and an ISO 8601 duration"),
	choice("share.isolation.level", "read_uncommitted", "read_committed"),
	boolean("share.renew.acknowledge.enable", true),
	integer("share.assignment.interval.ms", millis, 1_000, 0).upTo(15_000),
	boolean("share.assignor.offload.enable", true).hide(),
	integer("streams.session.timeout.ms", millis, 45_000, 45_000).upTo(60_000),
	integer("streams.heartbeat.interval.ms", millis, 5_000, 5_000).upTo(15_000),
	integer("streams.num.standby.replicas", count, 0, 0).upTo(2),
	integer("streams.initial.rebalance.delay.ms", millis, 3_000, 0),
	integer("streams.assignment.interval.ms", millis, 1_000, 0).upTo(15_000),
	boolean("streams.assignor.offload.enable", true).hide(),
	integer("streams.task.offset.interval.ms", millis, 60_000, 15_000).hide(),
	integer("streams.num.warmup.replicas", count, 2, 0).upTo(20).hide(),
	Definition{Name: "streams.rack.aware.assignment.tags", Type: List}.like(`.{0,1000}`, "a list of up to 1000 characters"),
	long("streams.acceptable.recovery.lag", count, 10_000, 0).hide(),
	choice("streams.assignor.name", "sticky"),
	text("errors.deadletterqueue.topic.name", "").like(`_?([A-Za-z0-9.-][\w.-]{0,248})?`, "a topic's name that does not start with two underscores"),
	boolean("errors.deadletterqueue.copy.record.enable", false),
}

// Group is the settings in force for one group on the consumer protocol.
type Group struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration
}

// groupTimes ties Group's fields to the ends of their settings' names.
var groupTimes = []struct {
	name string
	in   func(*Group) *time.Duration
}{
	{"session.timeout.ms", func(g *Group) *time.Duration { return &g.SessionTimeout }},
	{"heartbeat.interval.ms", func(g *Group) *time.Duration { return &g.HeartbeatInterval }},
	{"assignment.interval.ms", func(g *Group) *time.Duration { return &g.AssignmentInterval }},
}

func (r reader) group(prefix string) (g Group) {
	for _, t := range groupTimes {
		*t.in(&g) = r.duration(prefix + t.name)
	}
	return g
}

// Of returns the settings of a group that has stored its own. They are held to
// the node's bounds, which may have changed since they were stored.
func (g Groups) Of(stored Values) Group {
	if len(stored) == 0 {
		return g.Default
	}
	own := g.Default.with(stored)
	for _, t := range groupTimes {
		*t.in(&own) = min(max(*t.in(&own), *t.in(&g.Least)), *t.in(&g.Most))
	}
	return own
}

func (g Group) with(stored Values) Group {
	for _, t := range groupTimes {
		if n, err := strconv.ParseInt(stored["consumer."+t.name], 10, 64); err == nil {
			*t.in(&g) = time.Duration(n) * time.Millisecond
		}
	}
	return g
}

// Check returns why a group cannot store values that its catalogue accepts, or nil.
func (g Groups) Check(values Values) error { return g.checkGroup(g.Default.with(values), "consumer.") }

func (g Groups) checkGroup(own Group, prefix string) error {
	for _, t := range groupTimes {
		if value, least, most := *t.in(&own), *t.in(&g.Least), *t.in(&g.Most); value < least || value > most {
			return fmt.Errorf("%s%s (%d) must be from group.consumer.min.%[2]s (%[4]d) to group.consumer.max.%[2]s (%[5]d)",
				prefix, t.name, value.Milliseconds(), least.Milliseconds(), most.Milliseconds())
		}
	}
	if own.HeartbeatInterval >= own.SessionTimeout {
		return fmt.Errorf("%sheartbeat.interval.ms (%d) must be less than %[1]ssession.timeout.ms (%[3]d)",
			prefix, own.HeartbeatInterval.Milliseconds(), own.SessionTimeout.Milliseconds())
	}
	return nil
}
