package sim_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine"
	"millrace/netio/simio"
	"millrace/tools/sim"
)

var addDir, retireDir = (*engine.RosterEditor).Add, (*engine.RosterEditor).Retire

// killDisk fails whatever is asked of a directory, in this run and later ones.
func killDisk(b *sim.Broker, dir string) *simio.Fault {
	return b.Inject(simio.Fault{Ops: simio.Changes | simio.Open | simio.Read, Path: dir, Err: syscall.EIO})
}

// unmount leaves an empty mount point in the place of a stopped broker's directory.
func unmount(t *testing.T, b *sim.Broker, dir string) (mount func()) {
	fsys, shelf := b.FS(), dir+".unmounted"
	wantErr(t, "unmounting", errors.Join(fsys.Rename(dir, shelf), fsys.Mkdir(dir), fsys.SyncDir(dir+"/..")), nil)
	return func() {
		wantErr(t, "mounting", errors.Join(fsys.Remove(dir), fsys.Rename(shelf, dir), fsys.SyncDir(dir+"/..")), nil)
	}
}

func placed(b *sim.Broker, topic *sim.Topic) string {
	counts := make([]int, len(b.Dirs))
	for _, p := range topic.Partitions {
		counts[slices.Index(b.Dirs, p.On(b).Dir)]++
	}
	return fmt.Sprint(counts)
}

func TestNewLogsAreSpreadByFreeSpace(t *testing.T) {
	c := sim.New(t, sim.Config{Dirs: 3, Shards: 4})
	b := c.Broker()
	show := func(free ...int64) {
		for i, bytes := range free {
			b.ShowFree(b.Dirs[i], bytes)
		}
		c.RunFor(2 * time.Hour) // Those that came before have had time to show their size.
	}
	show(1<<30, 1<<30, 1<<30)
	want(t, "a burst on equal disks", placed(b, c.CreateTopic("equal", 6)), "[2 2 2]")
	show(100<<20, 310<<20, 205<<20)
	want(t, "one log", placed(b, c.CreateTopic("one", 1)), "[0 1 0]")
	want(t, "a burst on unequal disks", placed(b, c.CreateTopic("unequal", 11)), "[2 5 4]")

	show(1<<20, 60_000, 1<<30)
	killDisk(b, disk3)
	c.CreateTopic("noticing", 1)
	c.RunUntil("the failure to be noticed", func() bool { return c.Logged("disk failure") })
	want(t, "beside a full disk and a failed one", placed(b, c.CreateTopic("rest", 40)), "[40 0 0]")
}

func TestANewLogWhoseDiskFailsIsMadeOnAnother(t *testing.T) {
	c := sim.New(t, sim.Config{Dirs: 2})
	killDisk(c.Broker(), disk2)
	topic := c.CreateTopic("orders", 4)
	c.RunFor(2 * time.Second)
	want(t, "the logs' places", placed(c.Broker(), topic), "[4 0]")
	for _, p := range topic.Partitions {
		p.Produce(sim.AcksAll, "a")
	}
}

// onEachDisk makes a partition on each of the first broker's two disks, with a record in it.
func onEachDisk(c *sim.Cluster, name string, replicas ...*sim.Broker) (first, second *sim.Partition) {
	create := func(name string) *sim.Partition {
		if len(c.Brokers) == 1 {
			return c.CreatePartition(name)
		}
		return c.CreateOn(name, replicas)
	}
	first, second = create(name+"1"), create(name+"2")
	for i, p := range []*sim.Partition{first, second} {
		p.Produce(sim.AcksAll, "a")
		p.Relocate(replicas[0], replicas[0].Dirs[i])
	}
	return first, second
}

func TestAFailedDisksReplicasAreRebuiltOnAnother(t *testing.T) {
	twoDiskTrios(t, nil, func(t *testing.T, c *sim.Cluster) {
		b := c.Broker()
		spared, struck := onEachDisk(c, "orders", c.Brokers...)
		_, sole := onEachDisk(c, "sole", b)
		before, soleFiles := spared.State(), b.Contents("/sole2-", ".log")

		fault := killDisk(b, disk2)
		struck.Produce(sim.AcksAll, "b")
		want(t, "the failed node still leads", struck.Leader() == b, false)
		c.RunUntil("the replica to be rebuilt", func() bool { return struck.AllInSync() && struck.Leader() == b })
		want(t, "where it is", struck.On(b).Dir, disk1)
		struck.WantOnEveryReplica("a", "b")
		wantErr(t, "/readyz", b.Ready(), nil)
		want(t, "the other disk's partition was disturbed", spared.State().PartitionEpoch, before.PartitionEpoch)
		wantLeaderless(t, c, sole)
		want(t, "the sole replica's files are kept", maps.Equal(b.Contents("/sole2-", ".log"), soleFiles), true)

		b.Kill()
		fault.Lift()
		b.Start()
		want(t, "the copy that counts", struck.AwaitOneCopy(b), disk1)
		c.Settle()
		sole.WantOnEveryReplica("a")
		wantWhole(t, c)
	})
}

func TestANodeStartsWithoutADisk(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *sim.Broker) (restore func()){
		"dead":      func(_ *testing.T, b *sim.Broker) func() { return killDisk(b, disk2).Lift },
		"unmounted": func(t *testing.T, b *sim.Broker) func() { return unmount(t, b, disk2) },
	} {
		t.Run(name, func(t *testing.T) {
			twoDiskTrios(t, nil, func(t *testing.T, c *sim.Cluster) { startWithout(t, c, lose) })
		})
	}
}

func startWithout(t *testing.T, c *sim.Cluster, lose func(*testing.T, *sim.Broker) func()) {
	b := c.Broker()
	_, struck := onEachDisk(c, "orders", c.Brokers...)
	_, sole := onEachDisk(c, "sole", b)
	_, doomed := onEachDisk(c, "doomed", b)
	b.PowerCut()
	restore := lose(t, b)
	before := b.Contents("/disk2/")
	b.Start()
	struck.Produce(sim.AcksAll, "b")
	c.RunUntil("the replica to be rebuilt", struck.AllInSync)
	want(t, "where it is", struck.On(b).Dir, disk1)
	wantLeaderless(t, c, sole)
	c.Contact().Ask(doomed.Topic().DeleteRequest())
	c.RunFor(time.Second)
	b.Stop()
	want(t, "the disk is untouched", maps.Equal(b.Contents("/disk2/"), before), true)

	restore()
	b.Start()
	c.RunUntil("the deleted topic's files to go", func() bool { return len(doomed.DirsWithFiles(b)) == 0 })
	doomed.Topic().Delete()
	c.Settle()
	c.AwaitOneCopyOfEach()
	wantWhole(t, c)
}

func TestAStaleCopyOnAReturningDiskNeverLeads(t *testing.T) {
	c := sim.New(t, sim.Config{Dirs: 3})
	b, p := c.Broker(), c.CreatePartition("orders")
	p.Relocate(b, disk2)
	p.Produce(sim.AcksAll, "a")
	b.Stop()
	stale := b.Contents(disk2)
	b.Start()
	p.Relocate(b, disk3)
	p.Produce(sim.AcksAll, "b")
	b.Stop()

	unmount(t, b, disk2)
	for _, file := range slices.Sorted(maps.Keys(stale)) {
		b.WriteFile(file, []byte(stale[file]))
	}
	mount := unmount(t, b, disk3)
	b.Start()
	c.RunFor(10 * time.Second)
	want(t, "the leader", p.SeenBy(b).Leader, -1)
	wantErr(t, "a produce", produceErr(p, "c"), kerr.NotLeaderForPartition)
	want(t, "the stale copy, which is all there is, is kept", slices.Contains(p.DirsWithFiles(b), disk2), true)

	b.Stop()
	mount()
	b.Start()
	want(t, "the copy that counts", p.AwaitOneCopy(b), disk3)
	p.WantOnEveryReplica("a", "b")
}

func TestLosingTheMetadataDiskStopsTheNodeUntilItIsRetired(t *testing.T) {
	twoDiskTrios(t, nil, func(t *testing.T, c *sim.Cluster) {
		b := c.Broker()
		struck, _ := onEachDisk(c, "orders", c.Brokers...)
		sole := c.CreateOn("sole", c.Brokers[:1])
		sole.Relocate(b, disk2)
		sole.Produce(sim.AcksAll, "a")

		killDisk(b, disk1)
		struck.Produce(sim.AcksAll, "b")
		wantMessage(t, b.AwaitExit(), disk1)
		wantMessage(t, b.TryStart(), "holds the node's metadata")

		wantErr(t, "retiring it", b.EditDirs(disk1, retireDir), nil)
		b.Dirs = []string{disk2}
		b.Start()
		c.Settle()
		sole.WantOnEveryReplica("a")
		struck.WantOnEveryReplica("a", "b")
	})
}

func TestDisksAreAddedAndRetiredOnlyWhenAsked(t *testing.T) {
	c := sim.New(t, sim.Config{Dirs: 2})
	b := c.Broker()
	first, second := onEachDisk(c, "orders", b)
	b.Stop()
	b.Dirs = []string{disk1}
	wantMessage(t, b.TryStart(), disk2+", which is not given")
	b.Dirs = []string{disk1, disk2, disk3}
	wantMessage(t, b.TryStart(), "millrace disk add")
	want(t, "files in the new directory", len(b.Files(disk3)), 0)

	wantErr(t, "adding", b.EditDirs(disk3, addDir), nil)
	b.Start()
	first.Relocate(b, disk3)
	b.Stop()
	wantErr(t, "retiring", b.EditDirs(disk1, retireDir), nil)
	wantMessage(t, b.TryStart(), disk1+" has been retired")
	b.Dirs = []string{disk1}
	wantMessage(t, b.TryStart(), disk1+" has been retired")

	b.Dirs = []string{disk3, disk2}
	mount := unmount(t, b, disk3)
	wantMessage(t, b.EditDirs(disk3, addDir), "millrace disk replace")
	mount()
	b.Start()
	first.WantOnEveryReplica("a")
	second.WantOnEveryReplica("a")
}

// The metadata's directory is retired, so a lone node would lose everything with its log.
func TestPowerCutWhileDisksChangeLosesNothing(t *testing.T) {
	for step, cut := 1, true; cut; step++ {
		c := sim.New(t, sim.Config{Seed: uint64(step), Dirs: 2})
		b, p := c.Broker(), c.CreatePartition("orders")
		p.Relocate(b, disk2)
		p.Produce(sim.AcksAll, "a")
		b.Stop()

		last := b.Steps() + step
		b.PowerCutAtStep(last)
		for range 2 { // The second round does what the first left undone.
			if b.Dirs = []string{disk1, disk2}; len(b.Files(disk2, "/metadata/")) == 0 {
				_ = b.EditDirs(disk3, addDir)
			}
			if b.Dirs = []string{disk2, disk3}; b.Steps() != last {
				_ = b.EditDirs(disk1, retireDir)
			}
			b.PowerCut()
		}
		cut = b.Steps() >= last
		b.PowerCutAtStep(0)
		wantErr(t, "retiring again", b.EditDirs(disk1, retireDir), nil)
		b.Start()
		p.WantOnEveryReplica("a")
	}
}
