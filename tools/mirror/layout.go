package mirror

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Layout is what a broker has just said about its cluster.
type Layout struct {
	Cluster string
	Topics  map[string]Topic
}

// A Topic is one in a Layout.
type Topic struct {
	Name       string
	ID         TopicID
	Internal   bool
	Partitions []Place // By index.
	Err        error   // Why it could not be described.
}

// A Place is a partition, and where it was led when the Layout was made.
type Place struct {
	Topic       string
	ID          TopicID
	Index       int32
	Leader      string // Its address; empty if there is none.
	LeaderEpoch int32
}

func (p Place) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Layout describes the named topics, or all if none is named. It creates none.
func (s *Side) Layout(ctx context.Context, topics ...string) (Layout, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, s.Client)
	if err != nil {
		return Layout{}, err
	}
	addresses := map[int32]string{}
	for _, b := range resp.Brokers {
		addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	layout := Layout{Cluster: orEmpty(resp.ClusterID), Topics: make(map[string]Topic, len(resp.Topics))}
	for _, t := range resp.Topics {
		layout.Topics[orEmpty(t.Topic)] = readTopic(t, addresses)
	}
	return layout, nil
}

func readTopic(t kmsg.MetadataResponseTopic, addresses map[int32]string) Topic {
	topic := Topic{Name: orEmpty(t.Topic), ID: t.TopicID, Err: kerr.ErrorForCode(t.ErrorCode), Partitions: make([]Place, len(t.Partitions))}
	topic.Internal = t.IsInternal || Internal(topic.Name)
	for i := range topic.Partitions {
		topic.Partitions[i] = Place{Topic: topic.Name, ID: topic.ID, Index: int32(i), LeaderEpoch: -1}
	}
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(topic.Partitions) {
			place := &topic.Partitions[p.Partition]
			place.Leader, place.LeaderEpoch = addresses[p.Leader], p.LeaderEpoch
		}
	}
	return topic
}

// Locate finds a partition's leader. After an error from Fetch or Append, locate it again.
func (s *Side) Locate(ctx context.Context, topic string, index int32) (Place, error) {
	layout, err := s.Layout(ctx, topic)
	t := layout.Topics[topic]
	switch {
	case err != nil:
		return Place{}, err
	case t.Err != nil:
		return Place{}, t.Err
	case index < 0 || int(index) >= len(t.Partitions):
		return Place{}, kerr.UnknownTopicOrPartition
	}
	return t.Partitions[index], nil
}

// Settings are a topic's.
type Settings struct {
	Values map[string]string // All that are in force.
	Own    map[string]bool   // Those that are set on the topic itself.
	Err    error
}

// Origin is what the topic is or was a copy of.
func (s Settings) Origin() (Origin, bool) { return ParseOrigin(s.Values[SourceSetting]) }

// State is Following, Sealed or empty.
func (s Settings) State() string { return s.Values[StateSetting] }

// Settings describes topics, each of which has an entry in the result.
func (s *Side) Settings(ctx context.Context, topics ...string) (map[string]Settings, error) {
	all := make(map[string]Settings, len(topics))
	if len(topics) == 0 {
		return all, nil
	}
	described, err := s.Admin.DescribeTopicConfigs(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, name := range topics {
		all[name] = Settings{Err: kerr.UnknownTopicOrPartition}
	}
	for _, d := range described {
		settings := Settings{Values: make(map[string]string, len(d.Configs)), Own: map[string]bool{}, Err: d.Err}
		for _, c := range d.Configs {
			settings.Values[c.Key] = c.MaybeValue()
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				settings.Own[c.Key] = true
			}
		}
		all[d.Name] = settings
	}
	return all, nil
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
