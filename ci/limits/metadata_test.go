package limits

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
	"millrace/engine/batch"
)

const (
	groupResource  = kmsg.ConfigResourceType(32)
	tenantResource = kmsg.ConfigResourceType(99)
)

var metadataRows = []row{
	{limit: "max.partitions", try: func(r *rig) {
		n := r.mostPartitions()
		r.writeToEach("wide", n)
	}},
	{limit: "max.partitions", variant: "in full", memory: large, try: func(r *rig) { r.mostPartitions() }},
	{limit: "10,000 topics or resources", memory: large, try: func(r *rig) {
		r.edge(10_000, kerr.PolicyViolation, func(n int) int16 { return r.createTopics(1, nil, each(0, n, named)...) })
	}},
	{limit: "100 repeated resources", try: func(r *rig) {
		r.edge(100, kerr.InvalidRequest, func(n int) int16 {
			return ask[*kmsg.DescribeConfigsResponse](r, describeTopics(slices.Repeat([]string{witness}, 1+n)...)).Resources[n].ErrorCode
		})
	}},
	{limit: "1,000 groups without settings", try: func(r *rig) {
		r.edge(1000, kerr.InvalidRequest, func(n int) int16 {
			req := describeTopics(each(0, n, named)...).(*kmsg.DescribeConfigsRequest)
			for i := range req.Resources {
				req.Resources[i].ResourceType = groupResource
			}
			return ask[*kmsg.DescribeConfigsResponse](r, req).Resources[n-1].ErrorCode
		})
	}},
	{limit: "max.groups.with.settings", try: func(r *rig) {
		r.fill(10_000, kerr.PolicyViolation, func(from, to int) int16 { return r.tuneGroups(each(from, to, named)...) })
	}},
	{limit: "the id of a group with settings", try: func(r *rig) {
		r.edge(1024, kerr.InvalidRequest, func(n int) int16 { return r.tuneGroups(text(n)) })
	}},
	{limit: "32,767 bytes in a setting's value", try: func(r *rig) {
		value := func(n int) func(string) string { return func(string) string { return text(n) } }
		r.wantHangUp(alterRequest(kmsg.ConfigResourceTypeTopic, "mirror.fault", value(32_768), witness), "bad IncrementalAlterConfigs request")
		r.want(nil, r.alter(kmsg.ConfigResourceTypeTopic, "mirror.fault", value(32_767), witness))
	}},
	{limit: "249 characters in a topic's name", try: func(r *rig) {
		r.edge(249, kerr.InvalidTopicException, func(n int) int16 { return r.createTopics(1, nil, text(n)) })
		r.writeToEach(text(249), 1)
	}},
}

// mostPartitions fills the node with a topic called wide, and returns its size.
func (r *rig) mostPartitions() int {
	most := r.fitted()["max.partitions"] - 1
	r.edge(most, kerr.PolicyViolation, func(n int) int16 { return r.createTopics(n, nil, "wide") })
	r.want(kerr.PolicyViolation, r.createTopics(1, nil, "more"))
	return most
}

func (r *rig) writeToEach(topic string, partitions int) {
	r.want(nil, r.produce(topic, slices.Repeat([]batch.Batch{record(nil)}, partitions)...))
}

func (r *rig) createTopic(name string, partitions int, settings ...string) {
	r.Helper()
	r.want(nil, r.createTopics(partitions, settings, name))
}

func (r *rig) createTopics(partitions int, settings []string, names ...string) int16 {
	configs := each(0, len(settings), func(i int) kmsg.CreateTopicsRequestTopicConfig {
		name, value, _ := strings.Cut(settings[i], "=")
		return kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value}
	})
	req := &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: int32(node.Patience.Milliseconds())}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1, Configs: configs})
	}
	return firstError(ask[*kmsg.CreateTopicsResponse](r, req).Topics, func(t kmsg.CreateTopicsResponseTopic) int16 { return t.ErrorCode })
}

func describeTopics(names ...string) kmsg.Request {
	return &kmsg.DescribeConfigsRequest{Version: 2, Resources: each(0, len(names), func(i int) kmsg.DescribeConfigsRequestResource {
		return kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: names[i]}
	})}
}

func (r *rig) tuneGroups(ids ...string) int16 {
	return r.alter(groupResource, "consumer.session.timeout.ms", func(string) string { return "50000" }, ids...)
}

func alterRequest(kind kmsg.ConfigResourceType, setting string, valueFor func(name string) string, names ...string) kmsg.Request {
	req := &kmsg.IncrementalAlterConfigsRequest{Version: 1}
	for _, name := range names {
		req.Resources = append(req.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: kind, ResourceName: name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Value: new(valueFor(name))}},
		})
	}
	return req
}

func (r *rig) alter(kind kmsg.ConfigResourceType, setting string, valueFor func(name string) string, names ...string) int16 {
	return firstError(ask[*kmsg.IncrementalAlterConfigsResponse](r, alterRequest(kind, setting, valueFor, names...)).Resources,
		func(a kmsg.IncrementalAlterConfigsResponseResource) int16 { return a.ErrorCode })
}
