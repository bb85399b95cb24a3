package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/lag"
)

const (
	groupsPerRequest = 250
	// maxMeasuredGroups is how many groups of each coordinator get their lag in the list.
	maxMeasuredGroups  = 2000
	maxGroupPartitions = 100_000
	maxShownMembers    = 200
	maxShownTopics     = 3
	// maxShownName cuts a name that a client chose, unless it is that of a group.
	maxShownName = 300
)

type groupRow struct {
	Name string `json:"name"`
	// Link is the name as it goes in a URL. JSON cannot carry one that is not UTF-8.
	Link       string   `json:"link"`
	State      string   `json:"state"`
	Protocol   string   `json:"protocol"`
	Members    *int     `json:"members"`
	Topics     []string `json:"topics,omitempty"`
	MoreTopics int      `json:"moreTopics"`
	Lag        *int64   `json:"lag"`
	Unknown    int      `json:"unknown"` // Partitions that Lag leaves out.
	Error      string   `json:"error,omitempty"`
}

var groupOrders = orders[groupRow]{
	"name":    func(a, b groupRow) int { return cmp.Compare(a.Name, b.Name) },
	"state":   func(a, b groupRow) int { return cmp.Compare(a.State, b.State) },
	"members": func(a, b groupRow) int { return compareKnown(a.Members, b.Members) },
	"lag":     func(a, b groupRow) int { return compareKnown(a.Lag, b.Lag) },
}

func (g listedGroup) row() groupRow {
	return groupRow{Name: g.Group, Link: strings.ReplaceAll(url.QueryEscape(g.Group), "+", "%20"), State: g.GroupState, Protocol: strings.ToLower(g.GroupType)}
}

func (g *group) summarize(lags []*lag.Partition) groupRow {
	row := g.row()
	if row.Error = briefly(g.err); g.err == nil {
		row.Members = new(len(g.members))
	}
	for _, p := range lags {
		row.Topics = append(row.Topics, p.Topic)
		if p.Lag == nil {
			row.Unknown++
		} else {
			row.Lag = plus(row.Lag, *p.Lag)
		}
	}
	topics := slices.Compact(row.Topics)
	row.Topics = slices.Clone(topics[:min(len(topics), maxShownTopics)])
	row.MoreTopics = len(topics) - len(row.Topics)
	return row
}

// visible lists a group's partitions, without those that the visitor may not see or that do not exist.
func (g *group) visible(l *layout) []*lag.Partition {
	return slices.DeleteFunc(g.lags.Sorted(), func(p *lag.Partition) bool { return l.partition(placeOf(p)) == nil })
}

func placeOf(p *lag.Partition) place { return place{p.Topic, p.Partition} }

// measure counts lag by offsets alone.
func measure(lags []*lag.Partition, starts, ends listing) {
	for _, p := range lags {
		start, end, err := between(starts, ends, placeOf(p))
		if p.Error = briefly(err); err == nil {
			p.Place(start, end)
		}
	}
}

func (v *viewer) loadLags([]groupRow) ([]groupRow, error) {
	r, err := v.roster.get()
	if err != nil {
		return nil, err
	}
	e, err := v.extents.get()
	if err != nil {
		return nil, err
	}
	coordinated := map[int32][]listedGroup{}
	for _, g := range r.groups {
		coordinated[g.coordinator] = append(coordinated[g.coordinator], g)
	}
	var rows []groupRow
	for _, a := range askEach(nodesOf(coordinated), func(node int32) ([]groupRow, error) { return v.measureAll(coordinated[node], e), nil }) {
		rows = append(rows, a.value...)
	}
	slices.SortFunc(rows, groupOrders["name"])
	return rows, nil
}

// measureAll takes one coordinator's groups. Those for which it has no time get only their names.
func (v *viewer) measureAll(listed []listedGroup, e *extents) (rows []groupRow) {
	deadline := time.Now().Add(patience)
	for some := range slices.Chunk(listed, groupsPerRequest) {
		if len(rows) >= maxMeasuredGroups || time.Now().After(deadline) {
			break
		}
		for _, g := range v.describe(some) {
			lags := g.visible(e.layout)
			measure(lags, e.starts, e.ends)
			rows = append(rows, g.summarize(lags))
		}
	}
	for _, g := range listed[len(rows):] {
		rows = append(rows, g.row())
	}
	return rows
}

type groupsPage struct {
	paged[groupRow]
	Gaps []string `json:"gaps,omitempty"`
}

func (c *Console) groups(_ context.Context, v *viewer, q url.Values) (*groupsPage, error) {
	r, err := v.roster.get()
	if err != nil {
		return nil, err
	}
	rows, err := v.lags.get()
	if err != nil {
		return nil, err
	}
	page, err := groupOrders.sift(rows, func(g groupRow) string { return g.Name }, q)
	return &groupsPage{page, r.gaps}, err
}

type groupPage struct {
	groupRow
	Coordinator int32         `json:"coordinator"`
	Assignor    string        `json:"assignor"`
	Seconds     *int64        `json:"seconds"` // The age of the oldest unread record.
	Roll        []*member     `json:"roll,omitempty"`
	Table       paged[lagRow] `json:"table"`
}

type lagRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *exact `json:"committed"`
	End       *exact `json:"end"`
	Lag       *int64 `json:"lag"`
	Seconds   *int64 `json:"seconds"`
	Client    string `json:"client"`
	Note      string `json:"note"`
}

func (c *Console) group(ctx context.Context, v *viewer, q url.Values) (*groupPage, error) {
	g, err := v.lookUpGroup(q.Get("group"))
	if err != nil {
		return nil, err
	}
	l, err := v.layout.get()
	if err != nil {
		return nil, err
	}
	lags := g.visible(l)
	partitions := make([]*partition, len(lags))
	for i, p := range lags {
		partitions[i] = l.partition(placeOf(p))
	}
	// After the commits, so that no end lies below one.
	measure(lags, v.listOffsets(partitions, logStart, readUncommitted), v.listOffsets(partitions, logEnd, readUncommitted))
	c.age(ctx, v, l, lags)

	page := &groupPage{groupRow: g.summarize(lags), Coordinator: g.coordinator, Assignor: clip(g.assignor), Roll: g.members[:min(len(g.members), maxShownMembers)]}
	rows := make([]lagRow, len(lags))
	for i, p := range lags {
		rows[i] = lagRow{p.Topic, p.Partition, (*exact)(p.Committed), (*exact)(p.End), p.Lag, p.LagSeconds, clip(*cmp.Or(p.Member, new(""))), cmp.Or(p.Error, p.Note)}
		if compareKnown(p.LagSeconds, page.Seconds) > 0 && *p.Lag > 0 {
			page.Seconds = p.LagSeconds
		}
	}
	for _, m := range page.Roll {
		m.ID, m.Client = clip(m.ID), clip(m.Client)
	}
	page.Table = pageOf(rows, q)
	return page, nil
}

func (v *viewer) lookUpGroup(name string) (*group, error) {
	r, err := v.roster.get()
	if err != nil {
		return nil, err
	}
	i, found := slices.BinarySearchFunc(r.groups, name, func(g listedGroup, name string) int { return cmp.Compare(g.Group, name) })
	switch {
	case found:
		g := v.describe(r.groups[i : i+1])[0]
		return g, g.err
	case len(r.gaps) > 0:
		return nil, refuse(http.StatusServiceUnavailable, "%s", r.gaps[0])
	default:
		return nil, refuse(http.StatusNotFound, "there is no group %.300q, or you may not see it", name)
	}
}

// age reads the first unread record of the partitions that are furthest behind, where the visitor may read.
func (c *Console) age(ctx context.Context, v *viewer, l *layout, lags []*lag.Partition) {
	behind := slices.DeleteFunc(slices.Clone(lags), func(p *lag.Partition) bool { return p.Lag == nil || *p.Lag == 0 })
	for _, p := range behind {
		p.LagSeconds = nil
	}
	behind = slices.DeleteFunc(behind, func(p *lag.Partition) bool { return !v.visitor.May(kmsg.ACLOperationRead, access.Topic(p.Topic)) })
	slices.SortStableFunc(behind, func(a, b *lag.Partition) int { return cmp.Compare(*b.Lag, *a.Lag) })
	behind = behind[:min(len(behind), pageRows)]

	s := &scan{viewer: v, isolation: readUncommitted, keep: 1}
	for _, p := range behind {
		s.add(l.partition(placeOf(p)), *p.End-*p.Lag, *p.End)
	}
	if len(behind) == 0 || c.inTurn(ctx, func() { s.fill(ctx) }) != nil {
		return
	}
	for i, p := range behind {
		switch src := s.sources[i]; {
		case len(src.found) > 0:
			p.Age(int64(src.found[0].Offset), time.UnixMilli(int64(src.found[0].Timestamp)), time.Now())
		case src.exhausted():
			p.Age(*p.End, time.Time{}, time.Now())
		}
	}
}

func clip(name string) string {
	if len(name) <= maxShownName {
		return name
	}
	return strings.ToValidUTF8(name[:maxShownName], "") + "…"
}
