package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/settings"
	"millrace/tools/cli/display"
)

// A resource is a topic, a group, a tenant or the cluster, as the owner of settings.
type resource struct {
	kind kmsg.ConfigResourceType
	noun string
	name string
}

func topicResource(name string) resource {
	return resource{kmsg.ConfigResourceTypeTopic, "topic", name}
}

func groupResource(name string) resource {
	return resource{kmsg.ConfigResourceTypeGroupConfig, "group", name}
}

func (r resource) String() string {
	if r.name == "" {
		return r.noun
	}
	return fmt.Sprintf("%s %q", r.noun, clipped(r.name))
}

func (r resource) refusal(code int16, message *string) error {
	err, text := kerr.ErrorForCode(code), *cmp.Or(message, new(""))
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return topicError(r.name, err, text)
	case kmsg.ConfigResourceTypeGroupConfig:
		return groupError(r.name, err, text)
	default:
		return refused(r.String(), err, text)
	}
}

type settingDescription struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

var settingSources = map[kmsg.ConfigSource]string{
	kmsg.ConfigSourceDynamicTopicConfig:         "topic",
	kmsg.ConfigSourceGroupConfig:                "group",
	kmsg.ConfigSourceDynamicBrokerConfig:        "broker",
	kmsg.ConfigSourceStaticBrokerConfig:         "broker",
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster",
}

// describedSettings are sorted by key.
type describedSettings []settingDescription

func (c *cluster) settingsOf(ctx context.Context, r resource) (describedSettings, error) {
	return describeSettings(ctx, c.client, r)
}

func describeSettings(ctx context.Context, source kmsg.Requestor, r resource) (describedSettings, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name}}
	resp, err := req.RequestWith(ctx, source)
	if err != nil || len(resp.Resources) != 1 {
		return nil, refused(r.String(), cmp.Or(err, errLeftOut), "")
	}
	answer := resp.Resources[0]
	return describedBy(answer), r.refusal(answer.ErrorCode, answer.ErrorMessage)
}

func describedBy(answer kmsg.DescribeConfigsResponseResource) describedSettings {
	described := make(describedSettings, len(answer.Configs))
	for i, config := range answer.Configs {
		described[i] = settingDescription{config.Name, *cmp.Or(config.Value, new("")), cmp.Or(settingSources[config.Source], "default")}
	}
	slices.SortFunc(described, func(a, b settingDescription) int { return cmp.Compare(a.Key, b.Key) })
	return described
}

// value is empty for a key that was not described.
func (d describedSettings) value(key string) string {
	if i := slices.IndexFunc(d, func(s settingDescription) bool { return s.Key == key }); i >= 0 {
		return d[i].Value
	}
	return ""
}

func (d describedSettings) compacted() bool {
	return strings.Contains(d.value("cleanup.policy"), "compact")
}

func (d describedSettings) rows() table {
	rows := table{{"SETTING", "VALUE", "SOURCE"}}
	for _, s := range d {
		rows = append(rows, []string{s.Key, display.Setting(s.Key, s.Value), s.Source})
	}
	return rows
}

// newSettings holds values by key. Nil returns a setting to its default.
type newSettings map[string]*string

// parseSettings reads --config flags, and turns sizes and times into plain
// integers. The broker judges the keys, since another may know more than ours.
func parseSettings(pairs []string) (newSettings, error) {
	parsed := newSettings{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, fmt.Errorf("--config takes KEY=VALUE here, such as retention.ms=2d, not %q; a client's properties file goes in --command-config", pair)
		}
		if parsed[key] != nil {
			return nil, fmt.Errorf("--config: %q is given twice", key)
		}
		if max(len(key), len(value)) > settings.MaxValueBytes {
			return nil, fmt.Errorf("--config: %.40q is longer than %d bytes", pair, settings.MaxValueBytes)
		}
		plain, err := settings.Normalize(key, strings.TrimSpace(value))
		if err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
		parsed[key] = &plain
	}
	return parsed, nil
}

func (n newSettings) rows() (rows table) {
	for _, key := range slices.Sorted(maps.Keys(n)) {
		value := "(the default)"
		if n[key] != nil {
			value = display.Setting(key, *n[key])
		}
		rows = append(rows, []string{"  " + key + " = " + value})
	}
	return rows
}

// A settingsChange is what --config and --delete-config ask for.
type settingsChange struct {
	configs, resets []string
	values          newSettings
}

func (s *settingsChange) declare(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.configs, "config", nil, "a setting as `KEY=VALUE`; repeatable")
	cmd.Flags().StringSliceVar(&s.resets, "delete-config", nil, "return the setting `KEY` to its default; repeatable")
}

func (s *settingsChange) parse() (err error) {
	if s.values, err = parseSettings(s.configs); err != nil {
		return err
	}
	for _, key := range s.resets {
		if s.values[key] != nil {
			return fmt.Errorf("%q is in both --config and --delete-config", key)
		}
		s.values[key] = nil
	}
	return nil
}

// checkResets catches a misspelt key, which brokers delete without complaint.
func (s *settingsChange) checkResets(ctx context.Context, c *cluster, r resource) error {
	if len(s.resets) == 0 {
		return nil
	}
	described, err := c.settingsOf(ctx, r)
	if err != nil {
		return err
	}
	known := make([]string, len(described))
	for i, d := range described {
		known[i] = d.Key
	}
	for _, key := range s.resets {
		if !slices.Contains(known, key) {
			return fmt.Errorf("--delete-config: %v has no setting %q; the nearest is %s", r, key, settings.Nearest(key, known))
		}
	}
	return nil
}

func (s *settingsChange) send(ctx context.Context, to kmsg.Requestor, r resource, validateOnly bool) error {
	if len(s.values) == 0 {
		return nil
	}
	changes := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Op: kmsg.IncrementalAlterConfigOpSet, Name: key, Value: s.values[key]}
		if change.Value == nil {
			change.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		changes.Configs = append(changes.Configs, change)
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources, req.ValidateOnly = append(req.Resources, changes), validateOnly
	resp, err := req.RequestWith(ctx, to)
	if err != nil || len(resp.Resources) != 1 {
		return refused(r.String(), cmp.Or(err, errLeftOut), "")
	}
	return r.refusal(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
}
