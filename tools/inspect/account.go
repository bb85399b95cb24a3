package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/tools/cli/display"
)

// An outcome is what salvage made of a partition.
type outcome string

const (
	whole   outcome = "whole"
	partial outcome = "partial"
	inDoubt outcome = "in doubt"
	leftOut outcome = "left out"
)

// An account says what a salvage saved, and what it could not.
type account struct {
	Source     string             `json:"source_dir"`
	Into       string             `json:"into"`
	Metadata   string             `json:"metadata"`
	Partitions []partitionAccount `json:"partitions"`
	Findings   []finding          `json:"findings"`
}

type partitionAccount struct {
	Topic        string        `json:"topic"`
	TopicID      string        `json:"topic_id"`
	Partition    int32         `json:"partition"`
	Outcome      outcome       `json:"outcome"`
	Start        engine.Offset `json:"start_offset"`
	End          engine.Offset `json:"end_offset"`
	Batches      int64         `json:"batches"`
	Records      int64         `json:"records"`
	Bytes        int64         `json:"bytes"`
	Losses       []finding     `json:"losses,omitempty"`
	Transactions []mend        `json:"transactions,omitempty"`
	Doubt        string        `json:"doubt,omitempty"`
}

// A mend is what became of a producer's batches whose marker may have been lost.
type mend struct {
	ProducerID int64          `json:"producer_id"`
	Offsets    *span          `json:"offsets"`
	Fate       string         `json:"fate"`
	Marker     *engine.Offset `json:"new_marker,omitempty"`
	Dropped    bool           `json:"dropped"`
}

func newPartitionAccount(l *engine.InspectedLog, plan *engine.SalvagePlan) partitionAccount {
	a := partitionAccount{Topic: l.Topic, TopicID: metadata.TopicID(l.ID.Topic).String(), Partition: l.ID.Partition, Outcome: whole, Start: l.Start, End: plan.End}
	if l.EndInDoubt {
		a.Outcome, a.Doubt = inDoubt, doubt(l)
	}
	for _, f := range plan.Losses {
		if a.Losses = append(a.Losses, newFinding(f, &l.LogSummary)); f.Below > f.From {
			a.Outcome = partial
		}
	}
	for _, m := range plan.Mends {
		x := mend{ProducerID: m.ProducerID, Offsets: newSpan(m.From, m.Below), Fate: m.Fate.String(), Dropped: m.Dropped}
		if m.Marker >= 0 {
			x.Marker = &m.Marker
		}
		a.Transactions = append(a.Transactions, x)
	}
	return a
}

func (p partitionAccount) name() string { return fmt.Sprintf("%s-%d", p.Topic, p.Partition) }

func (a *account) finish(findings []finding) {
	a.Findings = append([]finding{}, findings...)
	slices.SortFunc(a.Partitions, func(x, y partitionAccount) int {
		return cmp.Or(strings.Compare(x.Topic, y.Topic), cmp.Compare(x.Partition, y.Partition))
	})
}

func (a *account) with(o outcome) (names []string) {
	for _, p := range a.Partitions {
		if p.Outcome == o {
			names = append(names, p.name())
		}
	}
	return names
}

func (a *account) rows() display.Table {
	rows := display.Table{{"TOPIC", "PARTITION", "START", "END", "RECORDS SAVED", "OFFSETS LOST", "OUTCOME"}}
	findings := slices.Clone(a.Findings)
	var notes display.Table
	for _, p := range a.Partitions {
		var lost int64
		for _, f := range p.Losses {
			lost += f.Lost.count()
		}
		rows = append(rows, []string{p.Topic, decimal(p.Partition), decimal(p.Start), decimal(p.End), decimal(p.Records), decimal(lost), string(p.Outcome)})
		if findings = append(findings, p.Losses...); p.Doubt != "" {
			notes = append(notes, []string{p.name() + ":", p.Doubt})
		}
		for _, m := range p.Transactions {
			notes = append(notes, []string{p.name() + ":", m.String()})
		}
	}
	return slices.Concat(rows, display.Table{nil}, findingRows(findings), notes, display.Table{{"metadata:", a.Metadata}})
}

func (m mend) String() string {
	text := fmt.Sprintf("producer %d's transaction at %v was %s", m.ProducerID, m.Offsets, m.Fate)
	switch {
	case m.Dropped:
		return text + ", and its batches are lost, since no offset was free for a marker"
	case m.Fate == engine.InDoubt.String():
		return text + ", and now counts as aborted"
	}
	return fmt.Sprintf("%s, and has a new marker at %d", text, *m.Marker)
}
