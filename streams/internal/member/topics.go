package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/streams/internal/task"
)

const (
	// Kafka's defaults, for a topic whose settings the application may not read.
	defaultBatchBytes    = 1048588
	defaultTombstoneLife = 24 * time.Hour

	maxBatchBytes = 64 << 20
	// spreadTime is how long the news of a topic that the user just created may take to reach every broker.
	spreadTime = time.Second
)

var (
	changelogSettings = map[string]*string{
		"cleanup.policy":         new("compact"),
		"message.timestamp.type": new("CreateTime"),
	}
	// A repartition topic's timestamps are event times, which may be anything. Only trimming removes its records.
	repartitionSettings = map[string]*string{
		"cleanup.policy":                  new("delete"),
		"retention.ms":                    new("-1"),
		"retention.bytes":                 new("-1"),
		"segment.bytes":                   new("52428800"),
		"message.timestamp.type":          new("CreateTime"),
		"message.timestamp.before.max.ms": new(strconv.FormatInt(math.MaxInt64, 10)),
		"message.timestamp.after.max.ms":  new(strconv.FormatInt(math.MaxInt64, 10)),
	}
)

// internalTopics returns a stage's own topics, with their settings.
func internalTopics(s *task.Stage) map[string]map[string]*string {
	topics := map[string]map[string]*string{}
	for _, in := range s.Inputs {
		if in.Internal {
			topics[in.Topic] = repartitionSettings
		}
	}
	for _, store := range s.Stores {
		topics[store.Changelog] = changelogSettings
	}
	return topics
}

// prepare checks the user's topics, and then creates the application's own.
func (m *Member) prepare(ctx context.Context) (*layout, error) {
	l := &layout{plan: m.plan, topics: map[string]*topic{}}
	missing, err := m.find(ctx, l, slices.Concat(m.plan.Sources(), m.plan.Sinks), spreadTime)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("topic %s does not exist; create the topics that the application reads and writes before it starts", missing[0])
	}
	for _, s := range m.plan.Stages {
		if _, err := m.find(ctx, l, slices.Collect(maps.Keys(internalTopics(s))), 0); err != nil {
			return nil, err
		}
		tasks, err := l.countTasks(s)
		if err != nil {
			return nil, err
		}
		l.tasks = append(l.tasks, tasks)
	}
	for i, s := range m.plan.Stages {
		for name, settings := range internalTopics(s) {
			if err := m.ensure(ctx, l, name, l.tasks[i], settings); err != nil {
				return nil, err
			}
		}
	}
	return l, m.readSettings(ctx, l)
}

// countTasks lets a stage that reads only repartition topics keep its size when the topics upstream grow.
func (l *layout) countTasks(s *task.Stage) (int32, error) {
	if first := l.topics[s.Inputs[0].Topic]; first != nil && !slices.ContainsFunc(s.Inputs, func(in task.Input) bool { return !in.Internal }) {
		return first.partitions, nil
	}
	partitions := map[string]int32{}
	for name, t := range l.topics {
		partitions[name] = t.partitions
	}
	return s.Tasks(partitions)
}

// find adds topics to l, and returns those that do not appear within wait.
func (m *Member) find(ctx context.Context, l *layout, names []string, wait time.Duration) (missing []string, err error) {
	for deadline := time.Now().Add(wait); len(names) > 0; names, missing = missing, nil {
		described, err := describe(ctx, m.client, names)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			switch t := described[name]; t.ErrorCode {
			case 0:
				l.topics[name] = &topic{
					name: name, id: t.TopicID, partitions: int32(len(t.Partitions)),
					batchBytes: defaultBatchBytes, tombstoneLife: defaultTombstoneLife,
				}
			case kerr.UnknownTopicOrPartition.Code, kerr.LeaderNotAvailable.Code:
				missing = append(missing, name)
			default:
				return nil, failed("describing topic "+name, kerr.ErrorForCode(t.ErrorCode))
			}
		}
		if len(missing) == 0 || !time.Now().Before(deadline) {
			break
		}
		if !sleep(ctx, retryDelay/4) {
			return nil, failed("describing topics", ctx.Err())
		}
	}
	return missing, nil
}

// ensure creates an internal topic, unless it exists or another instance is faster.
func (m *Member) ensure(ctx context.Context, l *layout, name string, partitions int32, settings map[string]*string) error {
	if l.topics[name] == nil {
		created, err := kadm.NewClient(m.client).CreateTopic(ctx, partitions, -1, settings, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			if created.ErrMessage != "" {
				err = fmt.Errorf("%w (%s)", err, created.ErrMessage)
			}
			return failed("creating topic "+name, err)
		}
		if _, err := m.find(ctx, l, []string{name}, m.cfg.SessionTimeout); err != nil {
			return err
		}
	}
	switch t := l.topics[name]; {
	case t == nil:
		return failed("creating topic "+name, kerr.UnknownTopicOrPartition)
	case t.partitions != partitions:
		return fmt.Errorf("topic %s has %d partitions but its step's input now has %d, so keys have moved away from their state: "+
			"start afresh under a new Config.ID, or stop every instance and delete group %s and its changelog and repartition topics",
			name, t.partitions, partitions, m.cfg.ID)
	}
	return nil
}

func (m *Member) readSettings(ctx context.Context, l *layout) error {
	ctx, cancel := context.WithTimeout(ctx, m.cfg.SessionTimeout)
	defer cancel()
	for _, t := range l.topics {
		var settings map[string]string
		err := persist(ctx, func() (err error) {
			settings, err = m.settingsOf(ctx, t.name)
			return err
		})
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			continue
		}
		if err != nil {
			return failed("reading the settings of topic "+t.name, err)
		}
		if n, err := strconv.ParseInt(settings["max.message.bytes"], 10, 32); err == nil {
			t.batchBytes = int32(min(n, maxBatchBytes))
		}
		if ms, err := strconv.ParseInt(settings["delete.retention.ms"], 10, 64); err == nil {
			t.tombstoneLife = time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		}
		t.compacted, t.times = strings.Contains(settings["cleanup.policy"], "compact"), timeLimit(settings)
		if policy := settings["cleanup.policy"]; policy != "compact" && l.isChangelog(t.name) {
			return fmt.Errorf("topic %s holds state, which its cleanup.policy of %q would lose; set that to compact", t.name, policy)
		}
	}
	return nil
}

// timeLimit returns nil for a topic whose broker sets the timestamps, or does not name its limits.
func timeLimit(settings map[string]string) *task.TimeLimit {
	before, errBefore := strconv.ParseInt(settings["message.timestamp.before.max.ms"], 10, 64)
	after, errAfter := strconv.ParseInt(settings["message.timestamp.after.max.ms"], 10, 64)
	if errBefore != nil || errAfter != nil || settings["message.timestamp.type"] == "LogAppendTime" {
		return nil
	}
	return &task.TimeLimit{Before: before, After: after, Now: time.Now}
}

func (m *Member) settingsOf(ctx context.Context, name string) (map[string]string, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
		ConfigNames: []string{
			"max.message.bytes", "delete.retention.ms", "cleanup.policy",
			"message.timestamp.type", "message.timestamp.before.max.ms", "message.timestamp.after.max.ms",
		},
	}}
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, r := range resp.Resources {
		if err := kerr.ErrorForCode(r.ErrorCode); err != nil {
			return nil, err
		}
		for _, c := range r.Configs {
			if c.Value != nil {
				settings[c.Name] = *c.Value
			}
		}
	}
	return settings, nil
}
