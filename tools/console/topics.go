package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
)

type topicRow struct {
	Name            string   `json:"name"`
	Internal        bool     `json:"internal"`
	Partitions      int      `json:"partitions"`
	Replicas        int      `json:"replicas"`
	Offline         int      `json:"offline"`
	Stalled         int      `json:"stalled"` // Below min.insync.replicas.
	UnderReplicated int      `json:"underReplicated"`
	Records         *int64   `json:"records"` // Counted in offsets.
	Size            *int64   `json:"size"`
	Rate            *float64 `json:"rate"`
}

var topicOrders = orders[topicRow]{
	"name":       func(a, b topicRow) int { return cmp.Compare(a.Name, b.Name) },
	"partitions": func(a, b topicRow) int { return cmp.Compare(a.Partitions, b.Partitions) },
	"replicas":   func(a, b topicRow) int { return cmp.Compare(a.Replicas, b.Replicas) },
	"records":    func(a, b topicRow) int { return compareKnown(a.Records, b.Records) },
	"size":       func(a, b topicRow) int { return compareKnown(a.Size, b.Size) },
	"rate":       func(a, b topicRow) int { return compareKnown(a.Rate, b.Rate) },
	"health": func(a, b topicRow) int {
		return cmp.Or(cmp.Compare(a.Offline, b.Offline), cmp.Compare(a.Stalled, b.Stalled), cmp.Compare(a.UnderReplicated, b.UnderReplicated))
	},
}

func summarize(t *topic, e *extents, s *storage) topicRow {
	row := topicRow{Name: t.name, Internal: t.internal, Partitions: len(t.partitions), Size: s.size(t.partitions...), Rate: e.rate(t)}
	for _, p := range t.partitions {
		row.Replicas = max(row.Replicas, len(p.Replicas))
		switch {
		case p.offline():
			row.Offline++
		case p.stalled():
			row.Stalled++
		case p.underReplicated():
			row.UnderReplicated++
		}
		if start, end, err := e.of(p); err == nil {
			row.Records = plus(row.Records, end-start)
		}
	}
	return row
}

func topicRows(e *extents, s *storage) []topicRow {
	rows := make([]topicRow, len(e.topics))
	for i, t := range e.topics {
		rows[i] = summarize(t, e, s)
	}
	return rows
}

// topics leaves out the internal ones, unless they are asked for or in trouble.
func (c *Console) topics(_ context.Context, v *viewer, q url.Values) (paged[topicRow], error) {
	e, s, err := v.survey()
	if err != nil {
		return paged[topicRow]{}, err
	}
	rows := topicRows(e, s)
	if !q.Has("internal") {
		rows = slices.DeleteFunc(rows, func(t topicRow) bool { return t.Internal && t.Offline+t.Stalled+t.UnderReplicated == 0 })
	}
	return topicOrders.sift(rows, func(t topicRow) string { return t.Name }, q)
}

type topicPage struct {
	topicRow
	Table paged[partitionRow] `json:"table"`
	// Settings are there only if the query asks for them.
	Settings      []setting `json:"settings,omitempty"`
	SettingsError string    `json:"settingsError,omitempty"`
}

type partitionRow struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	InSync    []int32 `json:"inSync,omitempty"`
	Start     *exact  `json:"start"`
	End       *exact  `json:"end"`
	Size      *int64  `json:"size"`
	Error     string  `json:"error,omitempty"`
}

type setting struct {
	Key   string `json:"key"`
	Value string `json:"value"` // With what a size or a time amounts to.
	Own   bool   `json:"own"`   // It is set on the topic.
}

func (c *Console) topic(_ context.Context, v *viewer, q url.Values) (*topicPage, error) {
	e, s, err := v.survey()
	if err != nil {
		return nil, err
	}
	t, err := e.topic(q.Get("topic"))
	if err != nil {
		return nil, err
	}
	rows := make([]partitionRow, len(t.partitions))
	for i, p := range t.partitions {
		start, end, err := e.of(p)
		rows[i] = partitionRow{Partition: p.Partition, Leader: p.Leader, Replicas: p.Replicas, InSync: p.ISR, Size: s.size(p), Error: briefly(err)}
		if err == nil {
			rows[i].Start, rows[i].End = new(exact(start)), new(exact(end))
		}
	}
	page := &topicPage{topicRow: summarize(t, e, s), Table: pageOf(rows, q)}
	if q.Has("settings") {
		page.Settings, err = v.settings(t.name)
		page.SettingsError = briefly(err)
	}
	return page, nil
}

func (v *viewer) settings(topic string) (settings []setting, _ error) {
	if !v.visitor.May(kmsg.ACLOperationDescribeConfigs, access.Topic(topic)) {
		return nil, forbidden("DescribeConfigs", "this topic")
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	resp, err := ask[*kmsg.DescribeConfigsResponse](v, thisNode, req)
	if err != nil {
		return nil, err
	}
	described := resp.Resources[0]
	for _, c := range described.Configs {
		value := *cmp.Or(c.Value, new(""))
		settings = append(settings, setting{c.Name, display.Setting(c.Name, value), c.Source == kmsg.ConfigSourceDynamicTopicConfig})
	}
	slices.SortFunc(settings, func(a, b setting) int { return cmp.Compare(a.Key, b.Key) })
	return settings, kerr.ErrorForCode(described.ErrorCode)
}
