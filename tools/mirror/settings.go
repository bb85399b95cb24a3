package mirror

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/settings"
)

// pinned settings decide which records a topic keeps. They are copied even where the
// source has them from its brokers, whose defaults the target need not share.
var pinned = []string{
	"cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms",
	"min.compaction.lag.ms", "max.compaction.lag.ms", "max.message.bytes", "message.timestamp.type",
}

// local reports whether a setting is about a cluster's own machines, and so is never copied.
func local(name string) bool {
	return name == settings.MinInSync || name == settings.UncleanElection || strings.HasSuffix(name, ".throttled.replicas") ||
		strings.HasPrefix(name, "mirror.") || strings.HasPrefix(name, "remote.") || strings.HasPrefix(name, "local.retention.")
}

// carried returns what a copy takes of its source's settings, and the names of those that Millrace would refuse.
func carried(source Settings) (values map[string]string, refused []string) {
	values = map[string]string{}
	for name, value := range source.Values {
		if local(name) || !source.Own[name] && !slices.Contains(pinned, name) {
			continue
		}
		if checked, err := settings.Topics.Edit(nil, []settings.Edit{{Name: name, Op: settings.Set, Value: &value}}); err == nil {
			values[name] = checked[name]
		} else {
			refused = append(refused, name)
		}
	}
	slices.Sort(refused)
	return values, refused
}

// edits turn the target's own settings into the wanted ones.
func edits(wanted map[string]string, target Settings) (list []kadm.AlterConfig) {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if value := wanted[name]; !target.Own[name] || target.Values[name] != value {
			list = append(list, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
		}
	}
	for name := range target.Own {
		if _, kept := wanted[name]; !kept && !local(name) {
			list = append(list, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
		}
	}
	return list
}

func (s *Side) alter(ctx context.Context, topic string, list []kadm.AlterConfig) error {
	if len(list) == 0 {
		return nil
	}
	answers, err := s.Admin.AlterTopicConfigs(ctx, list, topic)
	if err != nil {
		return err
	}
	answer, err := answers.On(topic, nil)
	if err != nil {
		return err
	}
	return explained(answer.Err, answer.ErrMessage)
}
