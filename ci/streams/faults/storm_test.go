package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

var duration = flag.Duration("duration", 0, "how long the storm goes on; every fault strikes at least once")

// brokerSession is the default of broker.session.timeout.ms.
const brokerSession = 1500 * time.Millisecond

func TestResultsStayExactInAStorm(t *testing.T) {
	t.Parallel()
	s := newStorm(t)
	finish := s.flow(1000)
	s.awaitCommitted(events)
	s.compactEagerly()
	faults := []func(){s.add, s.stopOne, s.killOnDisk, s.killInMemory, s.killNewcomer, s.killAll, s.pause, s.killBroker, s.pauseBroker}
	for more := true; more; more = time.Since(s.began) < *duration {
		for _, i := range s.dice.Perm(len(faults)) {
			faults[i]()
			s.linger(400 * time.Millisecond)
		}
	}
	s.cluster.Start()
	m := finish()
	s.stopAll()
	s.wantExact(m)
	s.wantRestores()
	s.wantCompaction()
	s.wantNothingCountedTwice(m)
}

// A storm does not wait for the application to recover from one fault before the next, except
// as far as it takes to find an open transaction. After each, an instance in memory and one on disk run.
type storm struct {
	*rig
	dice  *rand.Rand
	began time.Time

	all []*process
	// The directories of instances that have ended, for the next to take.
	spareDirs []string
}

func newStorm(t *testing.T) *storm {
	s := &storm{rig: newRig(t, startCluster(t), "storm", 4), dice: rand.New(rand.NewPCG(*seed, 1)), began: time.Now()}
	s.launch(true)
	s.launch(false)
	return s
}

// compactEagerly has restores read changelogs that are being compacted, aborted transactions and all.
func (s *storm) compactEagerly() {
	eager := []kadm.AlterConfig{{Name: "segment.ms", Value: new("2000")}, {Name: "min.cleanable.dirty.ratio", Value: new("0")}}
	for _, step := range []string{counts, tallies, totals, visits, payments} {
		s.await("new settings", func(ctx context.Context) error {
			altered, err := s.admin.AlterTopicConfigs(ctx, eager, s.topic(step+"-changelog"))
			if err != nil {
				return err
			}
			return altered[0].Err
		})
	}
}

// linger varies the moment of the next fault.
func (s *storm) linger(most time.Duration) { time.Sleep(time.Duration(s.dice.Int64N(int64(most)))) }

func (s *storm) launch(onDisk bool) *process {
	spec := s.spec(fmt.Sprint("memory-", len(s.all)), "")
	if onDisk {
		if len(s.spareDirs) == 0 {
			s.spareDirs = append(s.spareDirs, s.t.TempDir())
		}
		spec.Name, spec.Dir, s.spareDirs = fmt.Sprint("disk-", len(s.all)), s.spareDirs[0], s.spareDirs[1:]
	}
	p := s.start(spec)
	s.all = append(s.all, p)
	return p
}

// retire forgets an instance that has ended, and replaces it if it was the last of its kind.
func (s *storm) retire(p *process) {
	s.running = slices.DeleteFunc(s.running, func(other *process) bool { return other == p })
	if p.onDisk() {
		s.spareDirs = append(s.spareDirs, p.Dir)
	}
	if !slices.ContainsFunc(s.running, func(other *process) bool { return other.onDisk() == p.onDisk() }) {
		s.launch(p.onDisk())
	}
}

func (p *process) onDisk() bool { return p.Dir != "" }

func (s *storm) heads() bool { return s.dice.IntN(2) == 0 }

// oldest is the instance of its kind that has run longest.
func (s *storm) oldest(onDisk bool) *process {
	return s.running[slices.IndexFunc(s.running, func(p *process) bool { return p.onDisk() == onDisk })]
}

func (s *storm) add() { s.logf("added %s", s.launch(s.heads()).Name) }

func (s *storm) stopOne() {
	p := s.oldest(s.heads())
	s.logf("stopping %s", p.Name)
	p.stop()
	s.retire(p)
}

func (s *storm) killOnDisk()   { s.killInTransaction(s.oldest(true)) }
func (s *storm) killInMemory() { s.killInTransaction(s.oldest(false)) }

func (s *storm) killInTransaction(p *process) {
	s.freezeInTransaction(p)
	s.kill(p)
}

// killNewcomer strikes while an instance joins, opens its state or restores it.
func (s *storm) killNewcomer() {
	p := s.launch(s.heads())
	s.linger(time.Second)
	s.kill(p)
}

// killAll leaves a successor alone on a used directory, so that it is sure to get the tasks that are stored there.
func (s *storm) killAll() {
	last := s.oldest(true)
	s.freezeInTransaction(last)
	s.logf("killing all")
	for _, p := range s.running {
		if p.Kill(); p.onDisk() && p != last {
			s.spareDirs = append(s.spareDirs, p.Dir)
		}
	}
	s.running, s.spareDirs = nil, slices.Insert(s.spareDirs, 0, last.Dir)
	s.awaitRestored(s.launch(true))
	s.awaitRestored(s.launch(false))
}

func (s *storm) awaitRestored(p *process) {
	s.t.Helper()
	s.await(p.Name+" to restore its tasks", func(context.Context) error {
		if now := p.status(); now.Running == 0 || now.Restoring > 0 {
			return fmt.Errorf("it is at %+v", now)
		}
		return nil
	})
}

func (s *storm) kill(p *process) {
	s.wantRunning()
	s.logf("killing %s", p.Name)
	p.Kill()
	s.retire(p)
}

// pause wakes an instance in mid-transaction after others have taken its tasks and committed.
func (s *storm) pause() {
	p := s.oldest(s.heads())
	s.freezeInTransaction(p)
	s.logf("paused %s", p.Name)
	s.awaitGroupWithout(p.Name)
	s.awaitCommitted(events)
	s.logf("resuming %s", p.Name)
	p.Signal(syscall.SIGCONT)
}

// killBroker starts an instance while the node is down, and does not wait for the node to come back.
func (s *storm) killBroker() {
	victim := s.strikeBroker("killing", (*node.Member).Kill)
	s.add()
	s.linger(2 * time.Second)
	victim.Launch()
}

// pauseBroker wakes a node that still takes itself for the leader of what others have taken over.
func (s *storm) pauseBroker() {
	victim := s.strikeBroker("pausing", func(m *node.Member) { node.Check(s.t, m.Process().Signal(syscall.SIGSTOP)) })
	time.Sleep(brokerSession)
	s.linger(time.Second)
	node.Check(s.t, victim.Process().Signal(syscall.SIGCONT))
}

// strikeBroker picks a node that an open transaction depends on.
func (s *storm) strikeBroker(doing string, strike func(*node.Member)) *node.Member {
	s.cluster.AwaitSettled()
	group, controller := s.cluster.GroupCoordinator(s.app), s.cluster.Controller()
	p := s.oldest(s.heads())
	open := s.freezeInTransaction(p)
	victim := []*node.Member{s.cluster.Member(open.Coordinator), group, controller}[s.dice.IntN(3)]
	s.logf("%s node %d under %s", doing, victim.ID, p.Name)
	strike(victim)
	p.Signal(syscall.SIGCONT)
	return victim
}

// freezeInTransaction suspends an instance while its coordinator says that its transaction is open.
func (s *storm) freezeInTransaction(p *process) (open kadm.ListedTransaction) {
	s.t.Helper()
	s.await(p.Name+" to be in a transaction", func(ctx context.Context) (err error) {
		now := p.status()
		if now.Running == 0 || now.Processed == 0 {
			return fmt.Errorf("it is at %+v", now)
		}
		time.Sleep(rand.N(50 * time.Millisecond)) // Or the polls could keep step with its commits.
		p.Signal(syscall.SIGSTOP)
		for range 2 { // Its commit may have been on the way the first time.
			if open, err = s.openTransaction(ctx, now.ProducerID); err != nil {
				p.Signal(syscall.SIGCONT)
				break
			}
		}
		return err
	})
	return open
}

func (s *storm) openTransaction(ctx context.Context, producerID int64) (kadm.ListedTransaction, error) {
	open, err := s.admin.ListTransactions(ctx, []int64{producerID}, []string{"Ongoing"})
	if len(open) == 0 {
		return kadm.ListedTransaction{}, errors.Join(err, fmt.Errorf("producer %d has none open", producerID))
	}
	return open.Sorted()[0], nil
}

var restoreLine = regexp.MustCompile(`msg="restored state".* (store=\S+ partition=\d+) .*kept=(true|false)`)

// wantRestores fails the test unless state came back from changelogs: all of it into memory, and
// what was missing onto a directory that another process had left.
func (s *storm) wantRestores() {
	var inMemory, onOldDisk int
	for _, p := range s.all {
		seen := make(map[string]bool)
		for _, line := range restoreLine.FindAllStringSubmatch(p.Output(), -1) {
			store, kept := line[1], line[2] == "true"
			switch {
			case !p.onDisk() && !kept:
				inMemory++
			case p.onDisk() && kept && !seen[store]:
				onOldDisk++
			}
			seen[store] = true
		}
	}
	s.logf("%d instances restored %d stores into memory, and %d onto old directories", len(s.all), inMemory, onOldDisk)
	if inMemory == 0 || onOldDisk == 0 {
		s.t.Error("one kind of restore never happened")
	}
}

func (s *storm) wantCompaction() {
	isFirst := func(r *kgo.Record) bool { return r.Offset == 0 }
	if slices.ContainsFunc(s.read(counts+"-changelog", kgo.ReadUncommitted()), isFirst) {
		s.t.Error("a changelog was never compacted")
	}
}

// wantNothingCountedTwice sets only an upper bound, since an instance's last counts end with it.
func (s *storm) wantNothingCountedTwice(m *model) {
	var late, dead int64
	for _, p := range s.all {
		now := p.status()
		late, dead = late+now.Late, dead+now.DeadLetters
	}
	if wantDead := int64(m.topics[deadLetters].size()); late == 0 || late > m.late || dead == 0 || dead > wantDead {
		s.t.Errorf("the instances counted %d late records of %d, and %d dead letters of %d", late, m.late, dead, wantDead)
	}
}
