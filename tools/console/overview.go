package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize/english"

	"millrace/tools/cli/display"
)

const busiestTopics = 6

type overviewPage struct {
	Cluster    string     `json:"cluster"`
	Operator   bool       `json:"operator"`
	Findings   []finding  `json:"findings"` // The gravest first.
	Nodes      []nodeRow  `json:"nodes"`
	Topics     int        `json:"topics"`
	Partitions int        `json:"partitions"`
	Rate       *float64   `json:"rate"`
	Stored     *int64     `json:"stored"` // Of every replica.
	Busiest    []topicRow `json:"busiest"`
}

// A finding is something that is wrong with the cluster.
type finding struct {
	Grave  bool   `json:"grave"`
	Text   string `json:"text"`
	Advice string `json:"advice"`
	Page   string `json:"page"` // Where to see more.
}

func (c *Console) overview(_ context.Context, v *viewer, _ url.Values) (*overviewPage, error) {
	e, s, err := v.survey()
	if err != nil {
		return nil, err
	}
	rows := topicRows(e, s)
	page := &overviewPage{Cluster: e.clusterID, Operator: v.operator(), Nodes: c.nodeRows(e.layout, s)}
	page.Findings = examine(page.Nodes, rows)
	for _, n := range page.Nodes {
		for _, d := range n.Disks {
			page.Stored = plus(page.Stored, d.Logs)
		}
	}
	rows = slices.DeleteFunc(rows, func(t topicRow) bool { return t.Internal })
	for _, t := range rows {
		page.Topics, page.Partitions = page.Topics+1, page.Partitions+t.Partitions
		if t.Rate != nil {
			page.Rate = plus(page.Rate, *t.Rate)
		}
	}
	slices.SortStableFunc(rows, func(a, b topicRow) int { return cmp.Or(topicOrders["rate"](b, a), topicOrders["records"](b, a)) })
	page.Busiest = rows[:min(len(rows), busiestTopics)]
	return page, nil
}

func examine(nodes []nodeRow, topics []topicRow) []finding {
	var offline, stalled, behind int
	for _, t := range topics {
		offline, stalled, behind = offline+t.Offline, stalled+t.Stalled, behind+t.UnderReplicated
	}
	findings := []finding{}
	if !slices.ContainsFunc(nodes, func(n nodeRow) bool { return n.Controller }) {
		findings = append(findings, finding{true, "This node knows of no controller",
			"Until most voters can reach each other, no leader can change and no topic can be made.", "nodes"})
	}
	if offline > 0 {
		findings = append(findings, finding{true, english.Plural(offline, "partition has", "partitions have") + " no leader",
			"Nothing can be read or written there until an in-sync replica is back.", "topics?sort=-health"})
	}
	if stalled > 0 {
		findings = append(findings, finding{true, english.Plural(stalled, "partition is", "partitions are") + " below min.insync.replicas",
			"Writes with acks=all are refused there, and consumers get nothing new, until a replica is back in sync.", "topics?sort=-health"})
	}
	for _, n := range nodes {
		findings = append(findings, n.findings()...)
	}
	if behind > 0 {
		findings = append(findings, finding{false, english.Plural(behind, "partition is", "partitions are") + " under-replicated",
			"Fewer copies are in sync than there should be. Replicas catch up by themselves once their node and disk are back.", "topics?sort=-health"})
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(b.weight(), a.weight()) })
	return findings
}

func (f finding) weight() int {
	if f.Grave {
		return 1
	}
	return 0
}

func (n nodeRow) findings() (findings []finding) {
	add := func(grave bool, text, advice string) {
		findings = append(findings, finding{grave, text, advice, "nodes"})
	}
	switch {
	case n.State == nodeDown:
		add(true, fmt.Sprintf("Node %d is down", n.ID), `Start it again. If it is gone for good, use "millrace cluster decommission".`)
	case n.State == nodeSilent:
		add(true, fmt.Sprintf("Node %d does not answer", n.ID), "The controller has not fenced it. If that lasts, the network is cut or most voters are down.")
	case n.Error != "":
		add(false, fmt.Sprintf("Node %d did not describe its disks", n.ID), n.Error)
	}
	for _, d := range n.Disks {
		switch d.State {
		case diskFailed:
			add(true, fmt.Sprintf("A disk of node %d has failed", n.ID), d.Path+" is offline. The node's log says why.")
		case diskFilling:
			add(false, fmt.Sprintf("A disk of node %d is nearly full", n.ID), fmt.Sprintf("%s has %s free, and refuses writes when full. Shorten retention, or move replicas.", d.Path, display.Size(d.Free)))
		}
	}
	return findings
}
