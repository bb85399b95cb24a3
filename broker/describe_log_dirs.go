package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/engine"
	"millrace/netio"
	"millrace/replication"
)

// A dirSurvey is a DescribeLogDirs request. It visits each shard in turn, and then asks
// the filesystems for their space.
type dirSurvey struct {
	*call
	wanted   selection
	visited  int
	replicas []replicaUsage
	resp     *kmsg.DescribeLogDirsResponse
}

type replicaUsage struct {
	namedPartition
	replication.Usage
	future bool // It is the copy that a move is making.
}

func handleDescribeLogDirs(c *call, req *kmsg.DescribeLogDirsRequest) {
	if err := c.deny(kmsg.ACLOperationDescribe, access.Cluster); err != nil {
		c.respond(&kmsg.DescribeLogDirsResponse{ErrorCode: err.Code})
		return
	}
	d := &dirSurvey{call: c, wanted: selection{all: req.Topics == nil}, resp: kmsg.NewPtrDescribeLogDirsResponse()}
	for _, t := range req.Topics {
		d.wanted.add(t.Topic, t.Partitions)
	}
	c.loop().Send(c.node.shards[0].loop, &netio.Task{Run: d.visit})
}

func (d *dirSurvey) visit() {
	shards := d.node.shards
	s := shards[d.visited]
	s.refresh()
	for r := range s.replicas.Replicas() {
		name := namedPartition{r.Topic(), r.ID().Partition}
		if !d.wanted.has(name.topic, name.index) {
			continue
		}
		d.replicas = append(d.replicas, replicaUsage{name, r.Usage(), false})
		if future, moving := r.Future(); moving {
			d.replicas = append(d.replicas, replicaUsage{name, future, true})
		}
	}
	if d.visited++; d.visited < len(shards) {
		s.loop.Send(shards[d.visited].loop, &netio.Task{Run: d.visit})
	} else {
		s.loop.Send(d.loop(), &netio.Task{Run: d.returned})
	}
}

func (d *dirSurvey) returned() {
	d.loop().Go(&netio.Job{Class: netio.Lookup, Work: d.describeDirs, Done: func() { d.respond(d.resp) }})
}

// describeDirs runs in a job.
func (d *dirSurvey) describeDirs() {
	slices.SortFunc(d.replicas, func(a, b replicaUsage) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index))
	})
	for i, dir := range d.node.storage.Dirs() {
		d.resp.Dirs = append(d.resp.Dirs, d.describe(dir, d.node.dirPaths[i]))
	}
}

func (d *dirSurvey) describe(dir *engine.Dir, path string) kmsg.DescribeLogDirsResponseDir {
	out := kmsg.NewDescribeLogDirsResponseDir()
	out.Dir = path
	free, total, err := dir.Space()
	if err != nil || dir.Err() != nil {
		out.ErrorCode = kerr.KafkaStorageError.Code
		return out
	}
	out.TotalBytes, out.UsableBytes = total, free
	for _, r := range d.replicas {
		if r.Dir != dir {
			continue
		}
		if len(out.Topics) == 0 || out.Topics[len(out.Topics)-1].Topic != r.topic {
			out.Topics = append(out.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: r.topic})
		}
		t := &out.Topics[len(out.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: r.index, Size: r.Bytes, OffsetLag: r.Lag, IsFuture: r.future})
	}
	return out
}
