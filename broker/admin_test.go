package broker_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAdminClientManagesATopic(t *testing.T) {
	a, ctx := dialAdmin(t, startNode(t, nil)), context.Background()
	client, err := kgo.NewClient(kgo.SeedBrokers(a.conn.RemoteAddr().String()))
	a.must(err)
	defer client.Close()
	admin := kadm.NewClient(client)

	_, err = admin.CreateTopic(ctx, 3, 1, map[string]*string{"retention.ms": new("1000")}, "orders")
	a.must(err)
	grown, err := admin.UpdatePartitions(ctx, 5, "orders")
	a.must(err)
	a.must(grown.Error())
	topics, err := admin.ListTopics(ctx)
	a.must(err)
	if len(topics) != 1 || len(topics["orders"].Partitions) != 5 {
		t.Errorf("topics: %+v", topics)
	}
	_, err = admin.DeleteTopic(ctx, "orders")
	a.must(err)
	a.wantCode("deleted topic", a.lookUp("orders").ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestAdminTopicsAtEveryVersion(t *testing.T) {
	a := likeKafka(t)
	for v := int16(0); v <= 7; v++ {
		if a.kafka && v < 2 {
			continue // Kafka 4 dropped these.
		}
		spec := a.topicSpec(fmt.Sprint("v", v), 2)
		created := askAdmin[*kmsg.CreateTopicsResponse](a, v, &kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{spec}})
		a.wantCode("create", created.Topics[0].ErrorCode, nil)
		grown := askAdmin[*kmsg.CreatePartitionsResponse](a, v%4, &kmsg.CreatePartitionsRequest{
			TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: spec.Topic, Count: 3}},
		})
		a.wantCode("grow", grown.Topics[0].ErrorCode, nil)
		a.await("growth", func() bool { return len(a.lookUp(spec.Topic).Partitions) == 3 })
		deleted := askAdmin[*kmsg.DeleteTopicsResponse](a, min(v, 6), &kmsg.DeleteTopicsRequest{
			TimeoutMillis: 30_000, TopicNames: []string{spec.Topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &spec.Topic}},
		})
		a.wantCode("delete", deleted.Topics[0].ErrorCode, nil)
		a.await("deletion", func() bool { return a.lookUp(spec.Topic).ErrorCode == kerr.UnknownTopicOrPartition.Code })
	}
}

func TestAdminCreateTopicsRefusals(t *testing.T) {
	a := likeKafka(t)
	a.create("a.b", 1)
	type spec = kmsg.CreateTopicsRequestTopic
	type assignment = kmsg.CreateTopicsRequestTopicReplicaAssignment
	on := func(partition int32, nodes ...int32) assignment {
		return assignment{Partition: partition, Replicas: nodes}
	}
	manual := func(partitions int32, factor int16, assignments ...assignment) spec {
		return spec{Topic: a.prefix + "t", NumPartitions: partitions, ReplicationFactor: factor, ReplicaAssignment: assignments}
	}
	nullValue := a.topicSpec("t", 1)
	nullValue.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}}
	for want, specs := range map[*kerr.Error][]spec{
		kerr.TopicAlreadyExists: {a.topicSpec("a.b", 1), a.topicSpec("a.b", 0)},
		kerr.InvalidTopicException: {
			{Topic: ""}, {Topic: "."}, {Topic: ".."}, a.topicSpec("a/b", 1), a.topicSpec("é", 1), a.topicSpec("a_b", 1),
			{Topic: strings.Repeat("x", 250)},
		},
		kerr.InvalidPartitions:        {a.topicSpec("t", 0), a.topicSpec("t", -2)},
		kerr.PolicyViolation:          {a.topicSpec("t", math.MaxInt32)},
		kerr.InvalidReplicationFactor: {manual(1, 0), manual(1, -2), manual(1, 2), manual(0, 0)},
		kerr.InvalidRequest:           {manual(1, -1, on(0, 1)), manual(-1, 1, on(0, 1)), {Topic: "__cluster_metadata"}},
		kerr.InvalidReplicaAssignment: {
			manual(-1, -1, on(0)), manual(-1, -1, on(0, 2)), manual(-1, -1, on(0, 1, 1)), manual(-1, -1, on(1, 1)),
			manual(-1, -1, on(0, 1), on(0, 1)), manual(-1, -1, on(-1, 1)),
		},
		kerr.InvalidConfig: {
			nullValue, a.topicSpec("t", 1, "no.such", "1"), a.topicSpec("t", 1, "retention.ms", "2d"),
			a.topicSpec("t", 1, "segment.bytes", "1024"), a.topicSpec("t", 1, "compression.type", "GZIP"),
			a.topicSpec("t", 1, "cleanup.policy", "keep"), a.topicSpec("t", 1, "remote.storage.enable", "true"),
			a.topicSpec("t", 1, "min.compaction.lag.ms", "2", "max.compaction.lag.ms", "1"), a.topicSpec("t", 0, "no.such", "1"),
		},
	} {
		for _, s := range specs {
			a.wantCode(fmt.Sprintf("%+v", s), a.tryCreate(s)[0].ErrorCode, want)
		}
	}
	twice := a.tryCreate(a.topicSpec("t", 1), a.topicSpec("t", 2))
	if len(twice) != 1 || twice[0].ErrorCode != kerr.InvalidRequest.Code {
		t.Errorf("a name given twice: %+v", twice)
	}
	a.wantCode("after all refusals", a.lookUp(a.prefix+"t").ErrorCode, kerr.UnknownTopicOrPartition)
	if got := a.tryCreate(manual(-1, -1, on(1, 1), on(0, 1)))[0]; got.ErrorCode != 0 || got.NumPartitions != 2 || got.ReplicationFactor != 1 {
		t.Errorf("manual assignment: %+v", got)
	}
}

func TestAdminValidateOnlyCreatesNothing(t *testing.T) {
	a := likeKafka(t)
	spec := a.topicSpec("t", 4, "retention.ms", "1", "retention.ms", "5")
	req := &kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{spec}}
	got := askAdmin[*kmsg.CreateTopicsResponse](a, 7, req).Topics[0]
	given := slices.ContainsFunc(got.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool {
		return c.Name == "retention.ms" && *c.Value == "5" && c.Source == int8(kmsg.ConfigSourceDynamicTopicConfig)
	})
	if got.ErrorCode != 0 || got.NumPartitions != 4 || !given || len(got.Configs) != 37 {
		t.Errorf("got %+v", got)
	}
	a.wantCode("the topic", a.lookUp(spec.Topic).ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestAdminDeleteTopics(t *testing.T) {
	a := likeKafka(t)
	old := a.create("t", 1)
	type target = kmsg.DeleteTopicsRequestTopic
	byName, byID := target{Topic: &old.Topic}, target{TopicID: old.TopicID}
	for name, c := range map[string]struct {
		targets []target
		want    *kerr.Error
	}{
		"unknown name": {[]target{{Topic: new("no/such")}}, kerr.UnknownTopicOrPartition},
		"unknown id":   {[]target{{TopicID: [16]byte{7}}}, kerr.UnknownTopicID},
		"neither":      {[]target{{}}, kerr.InvalidRequest},
		"both":         {[]target{{Topic: &old.Topic, TopicID: old.TopicID}}, kerr.InvalidRequest},
		"name twice":   {[]target{byName, byName}, kerr.InvalidRequest},
		"id twice":     {[]target{byID, byID}, kerr.InvalidRequest},
		"name, id":     {[]target{byName, byID}, kerr.InvalidRequest},
	} {
		got := a.tryDelete(c.targets...)
		if len(got) != 1 {
			t.Fatalf("%s: %+v", name, got)
		}
		a.wantCode(name, got[0].ErrorCode, c.want)
	}
	if got := a.tryDelete(byID)[0]; got.ErrorCode != 0 || *got.Topic != old.Topic {
		t.Errorf("by id: %+v", got)
	}
	a.await("deletion", func() bool { return a.lookUp(old.Topic).ErrorCode != 0 })
	if a.create("t", 1).TopicID == old.TopicID {
		t.Error("a recreated topic has its old id")
	}
}

func TestAdminCreatePartitions(t *testing.T) {
	a := likeKafka(t)
	name := a.create("t", 2).Topic
	type growth = kmsg.CreatePartitionsRequestTopic
	type assignments = []kmsg.CreatePartitionsRequestTopicAssignment
	grow := func(validateOnly bool, topics ...growth) int16 {
		req := &kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, ValidateOnly: validateOnly, Topics: topics}
		got := askAdmin[*kmsg.CreatePartitionsResponse](a, 3, req).Topics
		if len(got) != 1 {
			t.Fatalf("%+v: got %+v", topics, got)
		}
		return got[0].ErrorCode
	}
	a.wantCode("unknown", grow(false, growth{Topic: "no-such", Count: 3}), kerr.UnknownTopicOrPartition)
	a.wantCode("same", grow(false, growth{Topic: name, Count: 2}), kerr.InvalidPartitions)
	a.wantCode("fewer", grow(false, growth{Topic: name, Count: math.MinInt32}), kerr.InvalidPartitions)
	a.wantCode("twice", grow(false, growth{Topic: name, Count: 3}, growth{Topic: name, Count: 3}), kerr.InvalidRequest)
	for _, bad := range []assignments{{}, {{}}, {{Replicas: []int32{2}}}, {{Replicas: []int32{1}}, {Replicas: []int32{1}}}} {
		a.wantCode(fmt.Sprint(bad), grow(false, growth{Topic: name, Count: 3, Assignment: bad}), kerr.InvalidReplicaAssignment)
	}
	a.wantCode("validate", grow(true, growth{Topic: name, Count: 9}), nil)
	a.wantCode("manual", grow(false, growth{Topic: name, Count: 3, Assignment: assignments{{Replicas: []int32{1}}}}), nil)
	a.await("growth", func() bool { return len(a.lookUp(name).Partitions) == 3 })
}

func TestAdminTopicSettingsOfTheNode(t *testing.T) {
	a := dialAdmin(t, startNode(t, map[string]string{"max.partitions": "5", "num.partitions": "3", "delete.topic.enable": "false"}))
	if got := a.create("first", -1); got.NumPartitions != 3 {
		t.Errorf("got %d partitions", got.NumPartitions)
	}
	a.wantCode("past the limit", a.tryCreate(a.topicSpec("second", 3))[0].ErrorCode, kerr.PolicyViolation)
	auto := askAdmin[*kmsg.MetadataResponse](a, 1, metadataFor("second"))
	a.wantCode("auto-created past the limit", auto.Topics[0].ErrorCode, kerr.PolicyViolation)
	a.create("second", 2)

	a.wantCode("delete", a.tryDelete(kmsg.DeleteTopicsRequestTopic{Topic: new("first")})[0].ErrorCode, kerr.TopicDeletionDisabled)
	old := askAdmin[*kmsg.DeleteTopicsResponse](a, 2, &kmsg.DeleteTopicsRequest{TopicNames: []string{"first"}})
	a.wantCode("delete, version 2", old.Topics[0].ErrorCode, kerr.InvalidRequest)
}

// An answer must still parse where a string's length has only 15 bits.
func TestAdminLongTextIsNotEchoedWhole(t *testing.T) {
	a, long := dialAdmin(t, startNode(t, nil)), strings.Repeat("\x00", math.MaxInt16)
	specs := []kmsg.CreateTopicsRequestTopic{a.topicSpec(long, 1), a.topicSpec("a", 1, long, "1"), a.topicSpec("b", 1, "retention.ms", long)}
	got := askAdmin[*kmsg.CreateTopicsResponse](a, 2, &kmsg.CreateTopicsRequest{Topics: specs}).Topics
	if len(got) != len(specs) {
		t.Fatalf("got %d results", len(got))
	}
	for _, topic := range got {
		if topic.ErrorCode == 0 || len(*topic.ErrorMessage) > 1000 {
			t.Errorf("code %d with a message of %d bytes", topic.ErrorCode, len(*topic.ErrorMessage))
		}
	}
}
