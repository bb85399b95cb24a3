package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A resource is something that has settings, or is asked for them.
type resource struct {
	kind     kmsg.ConfigResourceType
	name     string
	settings []setting
}

// playSettings changes and reads the settings of topics, the broker and groups.
func playSettings(s *sequence) {
	s.create(newTopic("a", 1), newTopic("b", 1, "retention.ms=5000", "cleanup.policy=compact"))
	s.steps(80, s.alterConfigs, s.incrementalAlterConfigs, s.incrementalAlterConfigs, s.describeConfigs, s.describeConfigs, s.listConfigResources)
	s.appendNothing()
}

// appendNothing is too rare a draw to be left to the dice. The brokers part over it, so it comes last.
func (s *sequence) appendNothing() {
	edit := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("")}
	s.create(newTopic("list", 1, "cleanup.policy=delete"))
	s.note(emptyAppend)
	s.ask(&kmsg.IncrementalAlterConfigsRequest{
		Version: s.version(kmsg.IncrementalAlterConfigs),
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.prefix + "list", Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{edit},
		}},
	})
}

func (s *sequence) anySetting(settings []setting) (name string, value *string) {
	chosen := pick(s, settings...)
	if value = mostly(s, new(pick(s, chosen.values...)), oddValues...); value != nil {
		s.note(trait(chosen.name + "=" + *value))
	}
	return chosen.name, value
}

func (s *sequence) anyResource() resource {
	topic := resource{kmsg.ConfigResourceTypeTopic, s.anyTopic().name, topicSettings}
	broker := resource{kmsg.ConfigResourceTypeBroker, mostly(s, pick(s, "", "1"), "2", "one"), brokerSettings}
	group := resource{kmsg.ConfigResourceTypeGroupConfig, mostly(s, s.prefix+pick(s, "g", "h"), ""), groupSettings}
	return pick(s, topic, topic, broker, group)
}

// someResources are distinct. An unknown kind comes alone, or Kafka would fail the others too.
func (s *sequence) someResources() (distinct []resource) {
	for _, r := range some(s, s.anyResource) {
		if !slices.ContainsFunc(distinct, func(other resource) bool { return other.kind == r.kind && other.name == r.name }) {
			distinct = append(distinct, r)
		}
	}
	return mostly(s, distinct, []resource{{pick[kmsg.ConfigResourceType](s, 0, 64), "a", topicSettings}})
}

func (s *sequence) alterConfigs() {
	req := &kmsg.AlterConfigsRequest{Version: s.version(kmsg.AlterConfigs), ValidateOnly: s.oneIn(5)}
	for _, r := range s.someResources() {
		configs := some(s, func() (c kmsg.AlterConfigsRequestResourceConfig) {
			c.Name, c.Value = s.anySetting(r.settings)
			return c
		})
		if cluster := r.kind == kmsg.ConfigResourceTypeBroker && r.name == ""; cluster && s.oneIn(6) {
			s.note(dropsMinInSync)
		} else if cluster {
			configs = append(configs, kmsg.AlterConfigsRequestResourceConfig{Name: minInSync, Value: new("1")})
		}
		req.Resources = append(req.Resources, kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name, Configs: configs})
	}
	s.ask(req)
}

func (s *sequence) incrementalAlterConfigs() {
	req := &kmsg.IncrementalAlterConfigsRequest{Version: s.version(kmsg.IncrementalAlterConfigs), ValidateOnly: s.oneIn(5)}
	for _, r := range s.someResources() {
		edits := some(s, func() kmsg.IncrementalAlterConfigsRequestResourceConfig { return s.anyEdit(r) })
		req.Resources = append(req.Resources, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name, Configs: edits})
	}
	if s.oneIn(20) { // Not tried with AlterConfigs, which Kafka then never answers.
		req.Resources = append(req.Resources, req.Resources...)
	}
	if len(req.Resources) == 1 && len(req.Resources[0].Configs) == 1 && s.oneIn(15) {
		s.note(unknownEdit)
		req.Resources[0].Configs[0].Op = 4
	}
	s.ask(req)
}

func (s *sequence) anyEdit(r resource) (c kmsg.IncrementalAlterConfigsRequestResourceConfig) {
	const set, remove = kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete
	const add, subtract = kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract
	c.Name, c.Value = s.anySetting(r.settings)
	if c.Op = mostly(s, pick(s, set, set, set, remove), add, subtract); c.Name == "cleanup.policy" {
		c.Op = pick(s, set, remove, add, subtract)
	}
	if c.Op == add || c.Op == subtract {
		s.note(listEdit)
	}
	if c.Op == add && c.Value != nil && *c.Value == "" {
		s.note(emptyAppend)
	}
	return c
}

func (s *sequence) describeConfigs() {
	req := &kmsg.DescribeConfigsRequest{Version: s.version(kmsg.DescribeConfigs), IncludeSynonyms: s.oneIn(2), IncludeDocumentation: s.oneIn(2)}
	for _, r := range s.someResources() {
		asked := kmsg.DescribeConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
		if s.oneIn(3) {
			asked.ConfigNames = some(s, func() string { return pick(s, r.settings...).name })
		}
		req.Resources = append(req.Resources, asked)
	}
	s.ask(req)
}

func (s *sequence) listConfigResources() {
	const topics, brokers, loggers, metrics, groups = 2, 4, 8, 16, 32
	s.ask(&kmsg.ListConfigResourcesRequest{
		Version:       s.version(kmsg.ListConfigResources),
		ResourceTypes: some(s, func() int8 { return mostly(s, pick[int8](s, topics, brokers, groups), loggers, metrics, 0, 64) }),
	})
}

// resetSettings removes what a sequence may have stored for the broker.
func (b *broker) resetSettings() {
	req := &kmsg.IncrementalAlterConfigsRequest{}
	for _, name := range []string{"", "1"} {
		stored := b.ask(&kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: name}}})
		r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: name}
		for _, c := range stored.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
			dynamic := c.Source == kmsg.ConfigSourceDynamicBrokerConfig || c.Source == kmsg.ConfigSourceDynamicDefaultBrokerConfig
			if dynamic && c.Name != minInSync && accessSettings[c.Name] == "" {
				r.Configs = append(r.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpDelete})
			}
		}
		if name == "" {
			r.Configs = append(r.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: minInSync, Value: new("1")})
		}
		req.Resources = append(req.Resources, r)
	}
	b.ask(req)
}
