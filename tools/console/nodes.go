package console

import (
	"context"
	"net/url"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// nearlyFull is the share of a filesystem from which its use is worth a warning.
const nearlyFull = 0.9

// storage is what the nodes say of their disks. It is empty unless the visitor is an operator.
type storage struct {
	disks  map[int32][]disk
	errors map[int32]error
	// sizes has the largest replica of each partition.
	sizes map[place]int64
}

type disk struct {
	Path     string    `json:"path"`
	State    diskState `json:"state"`
	Total    int64     `json:"total"`
	Free     int64     `json:"free"`
	Logs     int64     `json:"logs"` // The bytes of its replicas.
	Replicas int       `json:"replicas"`
}

type diskState string

const (
	diskHealthy diskState = "healthy"
	diskFilling diskState = "nearly full"
	diskFailed  diskState = "failed"
)

func (v *viewer) loadStorage(*storage) (*storage, error) {
	s := &storage{map[int32][]disk{}, map[int32]error{}, map[place]int64{}}
	l, err := v.layout.get()
	if err != nil || !v.operator() {
		return s, err
	}
	for _, r := range askEach(l.up(), func(node int32) (*kmsg.DescribeLogDirsResponse, error) {
		return ask[*kmsg.DescribeLogDirsResponse](v, node, kmsg.NewPtrDescribeLogDirsRequest())
	}) {
		if r.err == nil {
			r.err = kerr.ErrorForCode(r.value.ErrorCode)
		}
		if s.errors[r.node] = r.err; r.err == nil {
			for _, dir := range r.value.Dirs {
				s.add(r.node, dir)
			}
		}
	}
	return s, nil
}

func (s *storage) add(node int32, dir kmsg.DescribeLogDirsResponseDir) {
	d := disk{Path: dir.Dir, State: diskHealthy, Total: dir.TotalBytes, Free: dir.UsableBytes}
	if dir.ErrorCode != 0 {
		d.State = diskFailed
	} else if float64(d.Total-d.Free) >= nearlyFull*float64(d.Total) {
		d.State = diskFilling
	}
	for _, t := range dir.Topics {
		for _, p := range t.Partitions {
			at := place{t.Topic, p.Partition}
			d.Replicas, d.Logs, s.sizes[at] = d.Replicas+1, d.Logs+p.Size, max(s.sizes[at], p.Size)
		}
	}
	s.disks[node] = append(s.disks[node], d)
}

// size is that of one copy of some partitions, or nil if none of them is known.
func (s *storage) size(partitions ...*partition) (total *int64) {
	for _, p := range partitions {
		if size, ok := s.sizes[p.place()]; ok {
			total = plus(total, size)
		}
	}
	return total
}

// plus adds to a sum that is nil while nothing is known.
func plus[N int64 | float64](sum *N, n N) *N {
	if sum != nil {
		n += *sum
	}
	return &n
}

type nodesPage struct {
	Operator bool      `json:"operator"`
	Nodes    []nodeRow `json:"nodes"`
}

type nodeRow struct {
	node
	Controller bool   `json:"controller"`
	Serving    bool   `json:"serving"` // It serves this console.
	Leaders    int    `json:"leaders"`
	Replicas   int    `json:"replicas"`
	Disks      []disk `json:"disks,omitempty"`
	Error      string `json:"error,omitempty"`
}

func (c *Console) nodes(_ context.Context, v *viewer, _ url.Values) (*nodesPage, error) {
	e, s, err := v.survey()
	if err != nil {
		return nil, err
	}
	return &nodesPage{v.operator(), c.nodeRows(e.layout, s)}, nil
}

func (c *Console) nodeRows(l *layout, s *storage) (rows []nodeRow) {
	leaders, replicas := map[int32]int{}, map[int32]int{}
	for _, p := range l.partitions() {
		leaders[p.Leader]++
		for _, id := range p.Replicas {
			replicas[id]++
		}
	}
	self := c.history.now().latest
	for _, n := range l.nodes {
		rows = append(rows, nodeRow{n, n.ID == self.Quorum.Leader, n.ID == self.Node, leaders[n.ID], replicas[n.ID], s.disks[n.ID], briefly(s.errors[n.ID])})
	}
	return rows
}

// survey is what most pages are made of.
func (v *viewer) survey() (*extents, *storage, error) {
	e, err := v.extents.get()
	if err != nil {
		return nil, nil, err
	}
	s, err := v.storage.get()
	return e, s, err
}
