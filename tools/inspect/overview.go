package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/tools/cli/display"
)

type directoryOverview struct {
	Path       string              `json:"dir"`
	Cluster    string              `json:"cluster"`
	Node       int32               `json:"node"`
	ID         string              `json:"directory_id"`
	Of         int                 `json:"node_directories"`
	State      string              `json:"state"`
	Metadata   *metadataOverview   `json:"metadata"`
	Partitions []partitionOverview `json:"partitions"`
	Findings   []finding           `json:"findings"`
}

type metadataOverview struct {
	Index   uint64 `json:"last_index"`
	Members int    `json:"members"`
	Topics  int    `json:"topics"`
}

type partitionOverview struct {
	Topic     string        `json:"topic"`
	TopicID   string        `json:"topic_id"`
	Partition int32         `json:"partition"`
	Start     engine.Offset `json:"start_offset"`
	End       engine.Offset `json:"end_offset"`
	Segments  int           `json:"segments"`
	Bytes     int64         `json:"bytes"`
	Problem   string        `json:"problem,omitempty"`
}

func runOverview(cmd *cobra.Command, format *display.Format) error {
	dirs, err := openDirectories(cmd)
	if err != nil {
		return err
	}
	var overviews []directoryOverview
	var rows display.Table
	for _, d := range dirs {
		o, err := d.overview()
		if err != nil {
			return err
		}
		overviews, rows = append(overviews, o), append(rows, o.rows()...)
	}
	if err := format.Print(cmd.OutOrStdout(), overviews, rows[:len(rows)-1]); err != nil || format.JSON {
		return unlessClosed(err)
	}
	notef(cmd, `old batches were not read; "millrace inspect verify" finds any damage, and "millrace inspect salvage" saves the rest`)
	return nil
}

func (d *directory) overview() (directoryOverview, error) {
	id := d.Identity
	o := directoryOverview{
		Path: d.Path, Cluster: id.Cluster, Node: id.Node, ID: metadata.TopicID(id.ID).String(), Of: len(id.Dirs),
		State: d.state(), Partitions: []partitionOverview{},
	}
	if m := d.metadata; m != nil {
		o.Metadata = &metadataOverview{m.Latest.At.Index, len(m.Latest.Members), m.Latest.Image.TopicCount()}
	}
	err := d.Logs(engine.AllLogs, func(l *engine.InspectedLog) error {
		o.Partitions = append(o.Partitions, partitionOverview{
			l.Topic, metadata.TopicID(l.ID.Topic).String(), l.ID.Partition, l.Start, l.End, l.Segments, l.Bytes, problem(l),
		})
		return nil
	})
	slices.SortFunc(o.Partitions, func(a, b partitionOverview) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	o.Findings = append([]finding{}, d.findings()...)
	return o, err
}

func (d *directory) state() string {
	switch {
	case d.inUse:
		return "in use"
	case d.Incomplete:
		return "unknown"
	case d.Clean:
		return "stopped cleanly"
	}
	return "not stopped cleanly"
}

// problem is what is known to be wrong with a log before its batches are read.
func problem(l *engine.InspectedLog) string {
	if l.Offline != nil {
		return "a start takes it offline: " + l.Offline.Error()
	}
	return doubt(l)
}

func doubt(l *engine.InspectedLog) string {
	switch {
	case l.Unlisted:
		return "its checkpoint is lost, so its start and end are in doubt"
	case l.EndInDoubt:
		return "a part of its journal is lost, which may have held later records"
	}
	return ""
}

func (o directoryOverview) rows() display.Table {
	rows := display.Table{{"directory:", o.Path}, {"state:", o.State}}
	if o.Of > 0 {
		rows = append(rows, []string{"cluster:", o.Cluster}, []string{"node:", decimal(o.Node)},
			[]string{"id:", fmt.Sprintf("%s (the node has %s)", o.ID, counted(o.Of, "directory", "directories"))})
	}
	if m := o.Metadata; m != nil {
		rows = append(rows, []string{"metadata:", fmt.Sprintf("%s and %s, at entry %d", counted(m.Members, "member", "members"), counted(m.Topics, "topic", "topics"), m.Index)})
	}
	rows = append(rows, nil, []string{"TOPIC", "PARTITION", "START", "END", "SEGMENTS", "SIZE", "PROBLEM"})
	for _, p := range o.Partitions {
		rows = append(rows, []string{p.Topic, decimal(p.Partition), decimal(p.Start), decimal(p.End), decimal(p.Segments), display.Size(p.Bytes), cmp.Or(p.Problem, "-")})
	}
	return append(append(rows, nil), findingRows(o.Findings)...)
}

func counted[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return decimal(n) + " " + many
}
