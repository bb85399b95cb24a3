package sim_test

import (
	"time"

	"millrace/coordinator/metadata"
	"millrace/tools/sim"
)

// Plots are faults that chance alone would seldom bring together.

// layAmbush strikes at the next few changes of some kind, before most nodes have heard of them.
func (s *clusterStorm) layAmbush() {
	awaited := pick(s.rand,
		func(was, now metadata.Partition) bool { return len(now.ISR) > len(was.ISR) },
		func(was, now metadata.Partition) bool { return len(now.ISR) > len(was.ISR) },
		func(was, now metadata.Partition) bool { return len(now.ISR) < len(was.ISR) },
		func(was, now metadata.Partition) bool { return now.Leader != was.Leader },
		func(_, _ metadata.Partition) bool { return true })
	strikes, last := 1+s.rand.IntN(3), time.Duration(0)
	s.ambush = func(p *sim.Partition, was metadata.Partition) {
		if now := p.State(); strikes > 0 && s.Elapsed() > last && now.Leader != metadata.NoLeader && awaited(was, now) {
			strikes, last, s.work.focus = strikes-1, s.Elapsed()+10*time.Millisecond, p
			s.spring(p, pick(s.rand, s.Node(now.Leader), s.Node(now.Leader), pick(s.rand, p.Replicas()...)))
		}
	}
}

func (s *clusterStorm) spring(p *sim.Partition, b *sim.Broker) {
	strikes := []func(*sim.Broker){s.crashNode, s.isolateNode, s.isolateNode, s.isolateNode, s.pauseNode, s.stallNode, s.stopNode}
	if s.destructive {
		strikes = append(strikes, s.wipeNode)
	}
	s.write(p)
	s.After(pick(s.rand, 0, 0, s.upTo(3*time.Millisecond)), func() {
		if s.work.busy {
			s.Notef("ambush at a change of %s", p)
			pick(s.rand, strikes...)(b)
			s.press(p)
		}
	})
}

// outrunFollowers leaves them with batches that only the leader has on disk.
func (s *clusterStorm) outrunFollowers() {
	p := s.partition()
	s.outrun(p, p.Followers(), []*sim.Broker{p.Leader()})
}

// outrunLeader leaves it with batches that only its followers have on disk.
func (s *clusterStorm) outrunLeader() {
	p := s.partition()
	s.outrun(p, []*sim.Broker{p.Leader()}, s.shuffled(p.Followers())[:s.rand.IntN(len(p.Followers())+1)])
}

// outrun cuts the power of nodes whose syncs are stuck. They come back at once, and find
// that those who had got further are gone.
func (s *clusterStorm) outrun(p *sim.Partition, slow, fast []*sim.Broker) {
	s.Notef("%v outrun %v in %s, and all lose power", fast, slow, p)
	var lifts []func()
	for _, b := range slow {
		lifts = append(lifts, onData(b, stalled))
	}
	s.write(p)
	s.press(p)
	s.pass(s.upTo(40 * time.Millisecond))
	for _, b := range fast {
		b.PowerCut()
	}
	for i, b := range slow {
		b.PowerCut()
		lifts[i]()
		s.launch(b)
	}
}
