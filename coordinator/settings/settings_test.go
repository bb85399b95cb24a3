package settings

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"
)

func mustStatic(t *testing.T, given map[string]string) Static {
	t.Helper()
	s, err := ParseStatic(given)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryDefaultObeysItsOwnRules(t *testing.T) {
	for _, c := range []*Catalogue{Topics, GroupSettings, Brokers} {
		if len(c.names) != len(c.byName) {
			t.Errorf("a %s setting is defined twice", c.kind)
		}
		for _, d := range c.byName {
			if got, err := d.check(d.Default); !d.NoDefault && (err != nil || got != d.Default) {
				t.Errorf("%s: default %q checks as %q, %v", d.Name, d.Default, got, err)
			}
			if got := (reader{catalogue: c}).text(d.Name); c != Brokers && got != d.Default {
				t.Errorf("%s: the default is %q, but the broker's gives %q", d.Name, d.Default, got)
			}
		}
	}
}

func TestStaticReadsHumanValues(t *testing.T) {
	node := mustStatic(t, map[string]string{
		"journal.bytes": "4MiB", "checkpoint.interval.ms": "1m30s", "disk.reserve.bytes": "0",
		"connections.max.idle.ms": "9223372036854775807", "auto.create.topics.enable": "FALSE",
	}).Node()
	if node.JournalBytes != 4<<20 || node.CheckpointInterval != 90*time.Second || node.ReserveBytes != 0 ||
		node.IdleTimeout < 24*time.Hour || node.AutoCreateTopics || node.MaxRequestBytes != 100<<20 {
		t.Errorf("got %+v", node)
	}
}

func TestStaticRefusalsSayWhy(t *testing.T) {
	for given, want := range map[string]string{
		"num.partitons=4":                             "the nearest is num.partitions",
		"retention.ms=1":                              "the nearest is log.retention.ms",
		"journal.bytes=1KiB":                          "at least 65536, or 0",
		"log.segment.bytes=2GiB":                      "to 2147483647",
		"log.retention.hours=90m":                     "not a multiple of 1h",
		"log.cleanup.policy=keep":                     "a list of compact, delete",
		"group.max.session.timeout.ms=5s":             "group.min.session.timeout.ms (6000) is greater",
		"group.consumer.session.timeout.ms=10s":       "from group.consumer.min.session.timeout.ms (45000)",
		"group.consumer.max.heartbeat.interval.ms=1s": "to group.consumer.max.heartbeat.interval.ms (1000)",
		"group.consumer.assignors=":                   "at least one",
		"max.connections=many":                        "must be an integer",
		"broker.heartbeat.interval.ms=300ms":          "controller.quorum.election.timeout.ms (500) must be at least twice",
		"broker.session.timeout.ms=150":               "broker.session.timeout.ms (150) must be at least twice",
		"replica.selector.class=com.example.Mine":     "RackAwareReplicaSelector",
	} {
		key, value, _ := strings.Cut(given, "=")
		s, err := ParseStatic(map[string]string{key: value})
		if err = errors.Join(err, s.Check()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestNormalize(t *testing.T) {
	const refused = "refused"
	for _, c := range [][3]string{
		{"retention.ms", "2d", "172800000"},
		{"retention.ms", "1w 1.5h", "610200000"},
		{"retention.ms", "-1", "-1"},
		{"retention.ms", "-1d", refused},
		{"retention.ms", "99999999w", refused},
		{"retention.ms", "15000w15000w", refused},
		{"retention.ms", "5MiB", refused},
		{"retention.ms", "", refused},
		{"log.retention.minutes", "2h", "120"},
		{"segment.bytes", "512MiB", "536870912"},
		{"retention.bytes", "1 GB", "1000000000"},
		{"retention.bytes", "1,5GB", refused},
		{"retention.bytes", "9EiB", refused},
		{"cleanup.policy", "delete", "delete"},
		{"someone.elses", "2d", "2d"},
	} {
		got, err := Normalize(c[0], c[1])
		if err != nil {
			got = refused
		}
		if got != c[2] {
			t.Errorf("%s=%s: got %s (%v), want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestStrongestLayerWins(t *testing.T) {
	var l Layers
	want := func(millis int64, source Source) {
		t.Helper()
		entry := l.Describe(Topics, []string{"retention.ms"})[0]
		if got := l.TopicSettings().RetentionMillis; got != millis || entry.Source != source {
			t.Errorf("got %d from %d, want %d from %d", got, entry.Source, millis, source)
		}
	}
	want(week, FromDefault)
	l.Static = mustStatic(t, map[string]string{"log.retention.hours": "-1"})
	want(-1, FromStatic)
	l.Static = mustStatic(t, map[string]string{"log.retention.hours": "1", "log.retention.minutes": "2"})
	want(120_000, FromStatic)
	l.Cluster = Values{"log.retention.ms": "3"}
	want(3, FromCluster)
	l.Broker = Values{"log.retention.ms": "2"}
	want(2, FromBroker)
	l.Topic = Values{"retention.ms": "1"}
	want(1, FromTopic)
}

func TestTopicSettings(t *testing.T) {
	want := Topic{
		RetentionMillis: week, RetentionBytes: -1, SegmentBytes: 1 << 30, SegmentMillis: week, TimestampBeforeMax: never,
		TimestampAfterMax: 3_600_000, MaxMessageBytes: 1048588, Delete: true, Compression: "producer",
		MaxCompactionLag: never, TombstoneMillis: week / 7, DirtyRatio: 0.5,
	}
	if got := (Layers{}).TopicSettings(); got != want {
		t.Errorf("defaults: %+v", got)
	}
	want.SegmentBytes, want.Compression, want.CompressionLevel, want.Delete, want.AppendTime = 100, "zstd", 9, false, true
	own := Values{
		"internal.segment.bytes": "100", "compression.type": "zstd", "compression.zstd.level": "9", "compression.gzip.level": "2",
		"cleanup.policy": "", "message.timestamp.type": "LogAppendTime", "retention.bytes": "-7",
	}
	if got := (Layers{Topic: own}).TopicSettings(); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestGroupSettingsKeepToTheNodesBounds(t *testing.T) {
	groups := mustStatic(t, map[string]string{"group.consumer.min.session.timeout.ms": "10s"}).Node().Groups
	for want, values := range map[string]Values{
		"": {"consumer.session.timeout.ms": "10000", "consumer.assignment.interval.ms": "0"},
		"consumer.session.timeout.ms (60001) must be from": {"consumer.session.timeout.ms": "60001"},
		"(10000) must be less than":                        {"consumer.session.timeout.ms": "10000", "consumer.heartbeat.interval.ms": "10000"},
	} {
		if err := groups.Check(values); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", values, err, want)
		}
	}
	got := groups.Of(Values{"consumer.session.timeout.ms": "1", "consumer.heartbeat.interval.ms": "6000"})
	if want := (Group{10 * time.Second, 6 * time.Second, time.Second}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestEditLeavesTheStoredValuesAlone(t *testing.T) {
	const throttled = "leader.replication.throttled.replicas"
	stored := Values{throttled: "0:1,1:1", "segment.ms": "5"}
	before := maps.Clone(stored)
	got, err := Topics.Edit(stored, []Edit{
		{throttled, Append, new("1:1, 2:1")}, {"segment.ms", Delete, nil}, {"min.cleanable.dirty.ratio", Set, new(" 1 ")},
	})
	if want := (Values{throttled: "0:1,1:1,2:1", "min.cleanable.dirty.ratio": "1.0"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []Edit{{throttled, Append, new("x")}, {"min.cleanable.dirty.ratio", Set, new("NaN")}, {"segment.ms", 9, new("1")}} {
		if _, err := Topics.Edit(stored, []Edit{bad}); err == nil || errors.Is(err, ErrMalformed) != (bad.Op == 9) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
	if !maps.Equal(stored, before) {
		t.Errorf("the stored values became %v", stored)
	}
}
