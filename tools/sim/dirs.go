package sim

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/metadata"
	"millrace/engine"
)

// RelocateRequest asks a broker to keep its replica in one of its directories.
func (p *Partition) RelocateRequest(dir string) *kmsg.AlterReplicaLogDirsRequest {
	return &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: p.topic.Name, Partitions: []int32{p.Index}}},
	}}}
}

// StartRelocation begins a move between a broker's directories, and returns Kafka's error.
func (p *Partition) StartRelocation(b *Broker, dir string) error {
	p.cluster.t.Helper()
	return kerr.ErrorForCode(b.Ask(p.RelocateRequest(dir)).(*kmsg.AlterReplicaLogDirsResponse).Topics[0].Partitions[0].ErrorCode)
}

// Relocate moves a replica, and waits until nothing of it is left elsewhere.
func (p *Partition) Relocate(b *Broker, dir string) {
	p.cluster.t.Helper()
	p.cluster.check(p.StartRelocation(b, dir))
	if got := p.AwaitOneCopy(b); got != dir {
		p.cluster.failf("%s of %s has ended up in %s, not %s", p, b, got, dir)
	}
}

// SeenBy is the partition's state in a broker's newest image. Unlike State, it suits a lone node too.
func (p *Partition) SeenBy(b *Broker) metadata.Partition { return *p.in(b.node.Image()) }

// Whereabouts are what DescribeLogDirs says of one replica.
type Whereabouts struct {
	Dir, Future           string
	FutureSize, FutureLag int64
}

// On asks a broker where its replica is.
func (p *Partition) On(b *Broker) (w Whereabouts) {
	p.cluster.t.Helper()
	req := &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: p.topic.Name, Partitions: []int32{p.Index}}}}
	for _, dir := range b.Ask(req).(*kmsg.DescribeLogDirsResponse).Dirs {
		for _, topic := range dir.Topics {
			if log := topic.Partitions[0]; log.IsFuture {
				w.Future, w.FutureSize, w.FutureLag = dir.Dir, log.Size, log.OffsetLag
			} else {
				w.Dir = dir.Dir
			}
		}
	}
	return w
}

// AwaitOneCopy waits until a replica is not moving, and has files in no directory but the
// one that the metadata has on record. It returns that directory.
func (p *Partition) AwaitOneCopy(b *Broker) (dir string) {
	p.cluster.t.Helper()
	p.cluster.Eventually(fmt.Sprintf("%s to have one copy of %s", b, p), func() error {
		w := p.On(b)
		home, _ := p.in(b.node.Image()).Home(b.ID)
		switch dir = w.Dir; {
		case w.Future != "" || w.Dir == "":
			return fmt.Errorf("it has %+v", w)
		case home.Dir != b.dirID(dir):
			return fmt.Errorf("it is in %s, and the metadata says %x", dir, home.Dir)
		case slices.ContainsFunc(p.DirsWithFiles(b), func(other string) bool { return other != dir }):
			return fmt.Errorf("it is in %s, and has files in %v", dir, p.DirsWithFiles(b))
		}
		return nil
	})
	return dir
}

// DirsWithFiles lists the broker's directories that have anything of the partition.
func (p *Partition) DirsWithFiles(b *Broker) (dirs []string) {
	id := fmt.Sprintf("-%d-%s", p.Index, base64.RawURLEncoding.EncodeToString(p.topic.ID[:]))
	for _, dir := range b.Dirs {
		names, _ := b.FS().List(dir + "/logs") // A missing directory has none.
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, id) }) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (b *Broker) dirID(dir string) metadata.DirID {
	const at = 12 + 16 + 4 // After the header, the cluster and the node.
	return metadata.DirID(b.ReadFile(dir + "/identity")[at:])
}

// AwaitOneCopyOfEach is AwaitOneCopy for every replica of a settled cluster.
func (c *Cluster) AwaitOneCopyOfEach() {
	c.t.Helper()
	for _, p := range c.followed {
		if p.state == live {
			for _, b := range p.Replicas() {
				p.AwaitOneCopy(b)
			}
		}
	}
}

// EditDirs runs a "millrace disk" command on a broker that is down.
func (b *Broker) EditDirs(path string, edit func(*engine.RosterEditor) error) (err error) {
	b.cluster.t.Helper()
	b.runCommand(func() {
		var editor *engine.RosterEditor
		if editor, err = broker.EditDataDirs(b.sys, b.config(), path); err == nil {
			err = edit(editor)
			editor.Close()
		}
	})
	return err
}
