package broker_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	settingsOwner = kmsg.DescribeConfigsRequestResource
	settingEdit   = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

func topicOwner(name string) settingsOwner {
	return settingsOwner{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}
}

func brokerOwner(id string) settingsOwner {
	return settingsOwner{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: id}
}

func setTo(name, value string) settingEdit { return settingEdit{Name: name, Value: &value} }

func (a *adminConn) describe(owners ...settingsOwner) []kmsg.DescribeConfigsResponseResource {
	a.Helper()
	return askAdmin[*kmsg.DescribeConfigsResponse](a, 4, &kmsg.DescribeConfigsRequest{Resources: owners, IncludeSynonyms: true}).Resources
}

func (a *adminConn) alter(owner settingsOwner, edits ...settingEdit) int16 {
	a.Helper()
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: owner.ResourceType, ResourceName: owner.ResourceName, Configs: edits},
	}}
	return askAdmin[*kmsg.IncrementalAlterConfigsResponse](a, 1, req).Resources[0].ErrorCode
}

func (a *adminConn) wantSetting(owner settingsOwner, name, value string, source kmsg.ConfigSource) {
	a.Helper()
	owner.ConfigNames = []string{name}
	a.await(fmt.Sprintf("%s=%s from %v", name, value, source), func() bool {
		got := a.describe(owner)[0].Configs
		return len(got) == 1 && got[0].Value != nil && *got[0].Value == value && got[0].Source == source
	})
}

// The file is what Kafka 4.4 answers.
func TestAdminTopicDefaultsAreKafkas(t *testing.T) {
	a := likeKafka(t)
	var lines []string
	for _, c := range a.describe(topicOwner(a.create("t", 1).Topic))[0].Configs {
		lines = append(lines, fmt.Sprintf("%s=%s %v read-only=%v\n", c.Name, *c.Value, c.ConfigType, c.ReadOnly))
	}
	slices.Sort(lines)
	want, err := os.ReadFile("testdata/kafka-topic-defaults.txt")
	if got := strings.Join(lines, ""); got != string(want) {
		t.Errorf("got (%v):\n%s", err, got)
	}
}

func TestAdminStrongestSettingWins(t *testing.T) {
	a := likeKafka(t)
	topic := topicOwner(a.create("t", 1).Topic)
	a.wantSetting(topic, "max.message.bytes", "1048588", kmsg.ConfigSourceDefaultConfig)
	layers := []struct {
		owner       settingsOwner
		name, value string
		source      kmsg.ConfigSource
	}{
		{brokerOwner(""), "message.max.bytes", "3000", kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{brokerOwner("1"), "message.max.bytes", "2000", kmsg.ConfigSourceDynamicBrokerConfig},
		{topic, "max.message.bytes", "1000", kmsg.ConfigSourceDynamicTopicConfig},
	}
	for _, l := range layers {
		a.wantCode("set", a.alter(l.owner, setTo(l.name, l.value)), nil)
		a.wantSetting(l.owner, l.name, l.value, l.source)
		a.wantSetting(topic, "max.message.bytes", l.value, l.source)
	}
	topic.ConfigNames = []string{"max.message.bytes", "no.such"}
	var chain []string
	for _, s := range a.describe(topic)[0].Configs[0].ConfigSynonyms {
		chain = append(chain, s.Name+"="+*s.Value)
	}
	if got := strings.Join(chain, " "); got != "max.message.bytes=1000 message.max.bytes=2000 message.max.bytes=3000 message.max.bytes=1048588" {
		t.Errorf("synonyms: %s", got)
	}
	for _, l := range slices.Backward(layers) {
		a.wantSetting(topic, "max.message.bytes", l.value, l.source)
		a.wantCode("delete", a.alter(l.owner, settingEdit{Name: l.name, Op: kmsg.IncrementalAlterConfigOpDelete}), nil)
	}
	a.wantSetting(topic, "max.message.bytes", "1048588", kmsg.ConfigSourceDefaultConfig)
}

func TestAdminAlterRefusals(t *testing.T) {
	a := likeKafka(t)
	topic, good := topicOwner(a.create("t", 1).Topic), setTo("retention.ms", "5")
	a.wantCode("unknown topic", a.alter(topicOwner("no-such"), good), kerr.UnknownTopicOrPartition)
	a.wantCode("unknown name", a.alter(topic, good, setTo("no.such", "1")), kerr.InvalidConfig)
	a.wantCode("bad value", a.alter(topic, good, setTo("segment.ms", "0")), kerr.InvalidConfig)
	a.wantCode("name twice", a.alter(topic, good, good), kerr.InvalidRequest)
	a.wantCode("null", a.alter(topic, settingEdit{Name: "retention.ms"}), kerr.InvalidRequest)
	a.wantCode("not a list", a.alter(topic, settingEdit{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1")}), kerr.InvalidConfig)
	a.wantCode("unknown type", a.alter(settingsOwner{ResourceType: 3}, good), kerr.InvalidRequest)
	a.wantCode("other broker", a.alter(brokerOwner("2"), setTo("log.retention.ms", "5")), kerr.InvalidRequest)
	a.wantCode("read-only", a.alter(brokerOwner("1"), setTo("socket.request.max.bytes", "5000")), kerr.InvalidRequest)
	a.wantCode("bad broker value", a.alter(brokerOwner("1"), setTo("log.retention.ms", "x")), kerr.InvalidRequest)
	a.wantCode("bad cluster value", a.alter(brokerOwner(""), setTo("log.segment.bytes", "1")), kerr.InvalidRequest)
	a.wantCode("minimum ISR of one broker", a.alter(brokerOwner("1"), setTo("min.insync.replicas", "2")), kerr.InvalidConfig)
	a.wantSetting(topic, "retention.ms", "604800000", kmsg.ConfigSourceDefaultConfig)

	for _, c := range []struct {
		owner settingsOwner
		want  *kerr.Error
	}{
		{topicOwner("no-such"), kerr.UnknownTopicOrPartition},
		{topicOwner("a b"), kerr.InvalidTopicException},
		{brokerOwner("2"), kerr.InvalidRequest},
		{brokerOwner("x"), kerr.InvalidRequest},
	} {
		a.wantCode("describe "+c.owner.ResourceName, a.describe(c.owner)[0].ErrorCode, c.want)
	}
}

func TestAdminListsAndHiddenSettings(t *testing.T) {
	a := likeKafka(t)
	topic, own := topicOwner(a.create("t", 1, "internal.segment.bytes", "4096").Topic), kmsg.ConfigSourceDynamicTopicConfig
	a.wantSetting(topic, "internal.segment.bytes", "4096", own)
	a.wantCode("subtract", a.alter(topic, settingEdit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpSubtract, Value: new("delete")}), nil)
	a.wantSetting(topic, "cleanup.policy", "", own)
	for range 2 {
		a.wantCode("append", a.alter(topic, settingEdit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("delete")}), nil)
		a.wantSetting(topic, "cleanup.policy", "delete", own)
	}
}

func TestAdminAlterConfigsReplacesAll(t *testing.T) {
	a := likeKafka(t)
	topic := topicOwner(a.create("t", 1, "retention.ms", "5").Topic)
	replace := func(v int16, validateOnly bool, times int, value *string) []kmsg.AlterConfigsResponseResource {
		resource := kmsg.AlterConfigsRequestResource{
			ResourceType: topic.ResourceType, ResourceName: topic.ResourceName,
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: value}},
		}
		req := &kmsg.AlterConfigsRequest{ValidateOnly: validateOnly, Resources: slices.Repeat([]kmsg.AlterConfigsRequestResource{resource}, times)}
		return askAdmin[*kmsg.AlterConfigsResponse](a, v, req).Resources
	}
	a.wantCode("validate", replace(2, true, 1, new("9"))[0].ErrorCode, nil)
	a.wantCode("null", replace(2, false, 1, nil)[0].ErrorCode, kerr.InvalidRequest)
	if !a.kafka { // Kafka never answers this one.
		a.wantCode("twice", replace(2, false, 2, new("9"))[1].ErrorCode, kerr.InvalidRequest)
	}
	a.wantSetting(topic, "retention.ms", "5", kmsg.ConfigSourceDynamicTopicConfig)
	for v := int16(0); v <= 2; v++ {
		value := fmt.Sprint(1000 + v)
		a.wantCode("replace", replace(v, false, 1, &value)[0].ErrorCode, nil)
		a.wantSetting(topic, "segment.ms", value, kmsg.ConfigSourceDynamicTopicConfig)
	}
	a.wantSetting(topic, "retention.ms", "604800000", kmsg.ConfigSourceDefaultConfig)
}

func TestAdminStoredSettingBeatsCommandLine(t *testing.T) {
	a := dialAdmin(t, startNode(t, map[string]string{"log.retention.hours": "2d"}))
	topic := topicOwner(a.create("t", 1).Topic)
	a.wantSetting(brokerOwner("1"), "log.retention.hours", "48", kmsg.ConfigSourceStaticBrokerConfig)
	a.wantSetting(topic, "retention.ms", "172800000", kmsg.ConfigSourceStaticBrokerConfig)
	a.wantCode("set", a.alter(brokerOwner(""), setTo("log.retention.ms", "7")), nil)
	a.wantSetting(topic, "retention.ms", "7", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
}

func TestAdminRepeatedResourcesAreBounded(t *testing.T) {
	a := dialAdmin(t, startNode(t, nil))
	got := a.describe(slices.Repeat([]settingsOwner{brokerOwner("1")}, 5000)...)
	if len(got) != 5000 || len(got[100].Configs) == 0 || len(got[101].Configs) != 0 {
		t.Fatalf("got %d resources", len(got))
	}
	a.wantCode("past the bound", got[101].ErrorCode, kerr.InvalidRequest)
}

func TestAdminGroupsWithoutSettingsAreBounded(t *testing.T) {
	a := dialAdmin(t, startNode(t, nil))
	groups := make([]settingsOwner, 1002)
	for i := range groups {
		groups[i] = settingsOwner{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: fmt.Sprint("g", i)}
	}
	a.wantCode("set", a.alter(groups[1001], setTo("consumer.assignment.interval.ms", "0")), nil)
	got := a.describe(groups...)
	a.wantCode("at the bound", got[999].ErrorCode, nil)
	a.wantCode("past it", got[1000].ErrorCode, kerr.InvalidRequest)
	a.wantCode("a group with settings", got[1001].ErrorCode, nil)
}
