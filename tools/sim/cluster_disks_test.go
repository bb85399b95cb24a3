package sim_test

import (
	"strings"
	"syscall"
	"time"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func (s *clusterStorm) slowDisk() {
	b, d := s.victim(), s.upTo(pick(s.rand, 10*time.Millisecond, 150*time.Millisecond))
	s.Notef("the disk of %s slows by %v", b, d)
	s.later(b.Inject(simio.Fault{Ops: simio.Sync | simio.SyncDir, Delay: d}).Lift)
}

func (s *clusterStorm) stallDisk() { s.stallNode(pick(s.rand, s.Brokers...)) }

func (s *clusterStorm) stallNode(b *sim.Broker) {
	ops := pick(s.rand, simio.Sync, simio.Sync, simio.Sync, simio.Write, simio.SyncDir, simio.Read, simio.Open, simio.Allocate|simio.Remove|simio.Rename|simio.Truncate)
	path := pick(s.rand, "", "", "/logs/", "/journals/", "/metadata/", "/checkpoints/")
	s.Notef("the disk of %s stalls at %v of %q", b, ops, path)
	fault := b.Inject(simio.Fault{Ops: ops, Path: path, Stall: true})
	s.later(func() {
		s.Notef("the disk of %s goes on", b)
		fault.Lift()
	})
}

// failDisk needs a restart. A node may give up its copy over a failed read, so that is a wound.
func (s *clusterStorm) failDisk() {
	if s.harm.destroyed {
		return
	}
	b, ops := s.victim(), pick(s.rand, simio.Changes, simio.Sync, simio.Sync|simio.Flush, simio.Read)
	s.Notef("the disk of %s will fail at %v", b, ops)
	fault := b.Inject(simio.Fault{Ops: ops, Err: syscall.EIO, Skip: s.rand.IntN(6), Times: pick(s.rand, 0, 1)})
	s.harm.wounded = true
	s.harm.failing[b]++
	s.later(func() {
		fault.Lift()
		if s.harm.failing[b]--; fault.Hits() > 0 {
			s.crashNode(b)
		}
	})
}

func (s *clusterStorm) fillDisk() {
	b := s.victim()
	s.Notef("the disk of %s fills", b)
	b.LeaveFree(s.rand.Int64N(50_000))
	s.starve(b, func() { b.SetCapacity(1 << 30) })
}

// fillMetadata is what a full disk comes to once the reserve is spent.
func (s *clusterStorm) fillMetadata() {
	b := s.victim()
	s.Notef("the metadata of %s has no room", b)
	s.starve(b, b.Inject(simio.Fault{Ops: simio.Write, Path: "/metadata/", Err: syscall.ENOSPC}).Lift)
}

func (s *clusterStorm) denyFiles() {
	b := s.victim()
	s.Notef("%s runs out of descriptors", b)
	s.starve(b, b.Inject(simio.Fault{Ops: simio.Open, Path: pick(s.rand, "/logs/", "/checkpoints/"), Err: syscall.EMFILE, Times: s.rand.IntN(4)}).Lift)
}

// starve undoes a shortage later. It must pass without a restart, unless it met a start or a stop.
func (s *clusterStorm) starve(b *sim.Broker, relieve func()) {
	s.harm.short[b]++
	s.later(func() {
		s.Notef("the shortage of %s ends", b)
		relieve()
		if s.harm.short[b]--; !b.Started() || s.harm.stopping[b] {
			b.Kill()
		}
	})
}

// mayDestroy allows one loss between calms.
func (s *clusterStorm) mayDestroy() bool {
	if s.harm.wounded {
		return false
	}
	s.harm.wounded, s.harm.destroyed = true, true
	return true
}

func (s *clusterStorm) wipe() { s.wipeNode(s.victim()) }

func (s *clusterStorm) wipeNode(b *sim.Broker) {
	if !s.mayDestroy() {
		return
	}
	s.Notef("wipe %s", b)
	b.Wipe()
	s.sendToJoin(b)
}

// loseMetadata keeps the node's partitions, and costs it its vote.
func (s *clusterStorm) loseMetadata() {
	b := s.victim()
	if !s.mayDestroy() {
		return
	}
	s.Notef("%s loses its metadata", b)
	b.PowerCut()
	for _, file := range b.Files("/metadata/") {
		b.RemoveFile(file)
	}
	s.sendToJoin(b)
}

// sendToJoin keeps a sole founder that has no metadata from founding another cluster.
func (s *clusterStorm) sendToJoin(b *sim.Broker) {
	if len(b.Peers.Voters) == 1 {
		b.Peers.Voters, b.Peers.Join = nil, s.Others(b)[0].PeerAddr()
	}
}

// rot keeps to sealed segments: in the newest, damage could pass for a torn write.
func (s *clusterStorm) rot() {
	p := s.partition()
	b := pick(s.rand, p.Replicas()...)
	segments := p.SegmentsOn(b)
	if len(segments) < 2 || !s.mayDestroy() {
		return
	}
	if segment := pick(s.rand, segments[:len(segments)-1]...); b.RotRecord(segment) {
		s.Notef("rot in %s of %s", segment, b)
		_, s.harm.rottenFile, _ = strings.Cut(segment, "/logs/") // A move may take it to another disk.
		s.harm.rotten = b
		s.tell(p.ReassignRequest(append([]*sim.Broker{b}, s.shuffled(s.Others(b))[:s.factor()-1]...)...))
	}
}

// removeRot deletes a rotten segment that no node has noticed, so that its replica is repaired.
func (s *clusterStorm) removeRot() {
	b, file := s.harm.rotten, s.harm.rottenFile
	s.harm.rotten, s.harm.destroyed = nil, false
	if b == nil || len(b.Files(file)) == 0 {
		return
	}
	wantErr(s.t, "a start", b.AwaitStart(), nil)
	b.Stop()
	for _, path := range b.Files(file) {
		if strings.HasSuffix(path, file) {
			s.Notef("remove %s of %s", path, b)
			b.RemoveFile(path)
		}
	}
	s.launch(b)
}
