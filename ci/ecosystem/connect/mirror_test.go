package connect

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

// Each partition's source has records 0 to total. The first ones are deleted, so that a
// copy's offsets differ from its source's, and a group reads up to consumed.
const (
	partitions = 3
	deleted    = 40
	consumed   = 100
	total      = 150
)

// A flow is one direction of the mirror.
type flow struct {
	t                  *testing.T
	from, to           *kgo.Client
	toSeeds            string
	topic, copy, group string
}

func TestMirrorMakerCopiesBothWaysWithGroupOffsets(t *testing.T) {
	kafka, millrace := startKafka(t), ecosystem.StartCluster(t).Seeds()
	flows := []*flow{newFlow(t, "kafka", kafka, millrace, "orders"), newFlow(t, "millrace", millrace, kafka, "invoices")}
	for _, f := range flows {
		f.prepare()
	}

	mirror := ecosystem.Start(t, "mirror", configured(t, ecosystem.Maven(t, example), "org.apache.kafka.connect.mirror.MirrorMaker", "mirror.properties",
		"kafka.bootstrap.servers="+kafka, "millrace.bootstrap.servers="+millrace))
	for _, f := range flows {
		mirror.Await("the offsets of "+f.group+" to be translated", f.translated)
		f.produce(consumed, total)
	}
	for _, f := range flows {
		copied := ecosystem.ReadCommitted(t, f.toSeeds, f.copy)
		mirror.Await("all of "+f.copy, func() bool { return len(copied.Records()) >= partitions*(total-deleted) })
	}
	// The first is advice on plug-ins. The others come when a worker is ahead of its settings or topics.
	mirror.WantNoWarnings("plugin.discovery", "Catching up to assignment's config offset", "UNKNOWN_TOPIC_OR_PARTITION")
	mirror.Stop()

	for _, f := range flows {
		f.mustHold("the copy", ecosystem.ReadAll(t, f.toSeeds, f.copy, kgo.ReadCommitted()), deleted)
		f.mustHold("what the group resumed with", f.resume(), consumed)
		f.mustKeepSettings()
	}
}

func newFlow(t *testing.T, alias, from, to, topic string) *flow {
	return &flow{
		t: t, from: ecosystem.Client(t, from, kgo.RecordPartitioner(kgo.ManualPartitioner())), to: ecosystem.Client(t, to),
		toSeeds: to, topic: topic, copy: alias + "." + topic, group: topic + "-readers",
	}
}

const retention = "86400000"

func (f *flow) prepare() {
	admin, ctx := kadm.NewClient(f.from), node.Context(f.t)
	_, err := admin.CreateTopic(ctx, partitions, -1, map[string]*string{"retention.ms": new(retention)}, f.topic)
	node.Check(f.t, err)
	f.produce(0, consumed)
	trimmed, err := admin.DeleteRecords(ctx, f.everywhere(deleted))
	node.Check(f.t, errors.Join(err, trimmed.Error()))
	node.Check(f.t, admin.CommitAllOffsets(ctx, f.group, f.everywhere(consumed)))
}

func (f *flow) everywhere(offset int64) (offsets kadm.Offsets) {
	for p := range int32(partitions) {
		offsets.AddOffset(f.topic, p, offset, -1)
	}
	return offsets
}

func (f *flow) records(from, below int) (records []*kgo.Record) {
	for p := range int32(partitions) {
		for n := from; n < below; n++ {
			records = append(records, &kgo.Record{
				Topic: f.topic, Partition: p, Key: fmt.Append(nil, "key ", n), Value: []byte(line(n)),
				Headers:   []kgo.RecordHeader{{Key: "origin", Value: []byte(f.topic)}},
				Timestamp: began.Add(time.Duration(n) * time.Millisecond),
			})
		}
	}
	return records
}

var began = time.Now()

func (f *flow) produce(from, below int) {
	node.Check(f.t, f.from.ProduceSync(node.Context(f.t), f.records(from, below)...).FirstErr())
}

// translated takes an error for "not yet", since the group does not exist at first.
func (f *flow) translated() bool {
	offsets, err := kadm.NewClient(f.to).FetchOffsets(node.Context(f.t), f.group)
	for p := range int32(partitions) {
		if offset, ok := offsets.Lookup(f.copy, p); !ok || offset.At < consumed-deleted {
			return false
		}
	}
	return err == nil
}

// resume reads the copy as a member of the group, until each partition's last record.
func (f *flow) resume() (records []*kgo.Record) {
	member, ctx := ecosystem.Client(f.t, f.toSeeds, kgo.ConsumerGroup(f.group), kgo.ConsumeTopics(f.copy)), node.Context(f.t)
	for ended := 0; ended < partitions; {
		fetches := member.PollFetches(ctx)
		node.Check(f.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			records = append(records, record)
			if string(record.Value) == line(total-1) {
				ended++
			}
		}
	}
	return records
}

func (f *flow) mustHold(what string, records []*kgo.Record, from int) {
	mustEqual(f.t, f.copy+": "+what, describe(records), describe(f.records(from, total)))
}

// describe lists all that a mirror must keep of records, by partition.
func describe(records []*kgo.Record) (lines []string) {
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%d %s %s %s %d", r.Partition, r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli()))
	}
	return lines
}

func (f *flow) mustKeepSettings() {
	described, err := kadm.NewClient(f.to).DescribeTopicConfigs(node.Context(f.t), f.copy)
	node.Check(f.t, err)
	if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == retention }) {
		f.t.Errorf("%s lacks the retention.ms of its source", f.copy)
	}
}
