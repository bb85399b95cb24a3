package controller

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio"
	"millrace/netio/simio"
)

const (
	errNoSpace = syscall.ENOSPC
	// The file's layout.
	headerSize, firstFrame = 32, 3 * netio.BlockSize
)

// A ledger is what the controller has acknowledged or shown.
type ledger struct {
	exists      map[string]bool // A name is absent while a change to it is in doubt.
	producerID  int64
	brokerEpoch int64
}

// story works, with snapshots and a restart, until it ends or the node does.
func (l *ledger) story(n *testNode) {
	n.static["metadata.log.max.record.bytes.between.snapshots"] = "300"
	for round := range 2 {
		if !n.tryStart() {
			return
		}
		self, _ := n.image.Broker(1)
		l.brokerEpoch, l.producerID = self.Epoch, max(l.producerID, n.producerID())
		for i := range 3 {
			name := fmt.Sprintf("t%d-%d", round, i)
			if !l.record(n, name, create(name, 2), true) || i == 1 && !l.record(n, name, DeleteTopic{Name: &name}, false) {
				return
			}
		}
		if !n.stop() {
			return
		}
	}
}

func (l *ledger) record(n *testNode, name string, change Change, exists bool) bool {
	delete(l.exists, name)
	got := n.submit(only(change))
	if got == nil || got[0][0].Err != nil {
		return false
	}
	l.exists[name] = exists
	return true
}

// check restarts the node, and returns what it has gone back on.
func (l *ledger) check(n *testNode) error {
	if !n.tryStart() {
		return fmt.Errorf("no start: %w", n.failure)
	}
	for name, exists := range l.exists {
		if (n.image.Topic(name) != nil) != exists {
			return fmt.Errorf("topic %s: exists should be %v", name, exists)
		}
	}
	self, _ := n.image.Broker(1)
	id := n.producerID()
	if self.Epoch <= l.brokerEpoch || id <= l.producerID {
		return fmt.Errorf("broker epoch %d and producer id %d after %+v", self.Epoch, id, l)
	}
	l.brokerEpoch, l.producerID = self.Epoch, id
	for topic := range n.image.Topics() {
		l.exists[topic.Name] = true
	}
	return nil
}

func tell(t *testing.T, seed uint64, prepare func(*simio.Machine)) (*testNode, *ledger) {
	n, l := newTestNode(t, seed), &ledger{exists: map[string]bool{}, producerID: -1}
	prepare(n.machine)
	l.story(n)
	return n, l
}

// atEveryStep crashes the story at each disk operation, and returns the first loss.
func atEveryStep(t *testing.T, crash func(m *simio.Machine, step int)) error {
	whole, _ := tell(t, 0, func(*simio.Machine) {})
	for step := 1; step <= whole.machine.Steps(); step++ {
		for seed := range uint64(3) {
			n, l := tell(t, seed, func(m *simio.Machine) { crash(m, step) })
			n.machine.PowerCutAtStep(0)
			err := l.check(n)
			if n.machine.PowerCut(); err == nil {
				err = l.check(n) // What recovery showed must last too.
			}
			if err != nil {
				return fmt.Errorf("step %d, seed %d: %w", step, seed, err)
			}
		}
	}
	return nil
}

func TestCrashAtAnyStepLosesNothing(t *testing.T) {
	for name, crash := range map[string]func(*simio.Machine, int){"power": (*simio.Machine).PowerCutAtStep, "kill": (*simio.Machine).KillAtStep} {
		if err := atEveryStep(t, crash); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCrashCheckNoticesMissingSyncs(t *testing.T) {
	if atEveryStep(t, func(m *simio.Machine, step int) { m.IgnoreSyncs(true); m.PowerCutAtStep(step) }) == nil {
		t.Error("nothing was lost on a disk that never syncs")
	}
}

func TestDiskErrorAtAnyStepLosesNothing(t *testing.T) {
	whole, _ := tell(t, 0, func(*simio.Machine) {})
	for step := range whole.machine.Steps() {
		for _, errno := range []syscall.Errno{syscall.EIO, errNoSpace} {
			var fault *simio.Fault
			n, l := tell(t, uint64(step), func(m *simio.Machine) {
				fault = m.Inject(simio.Fault{Ops: simio.Changes, Skip: step, Times: 1, Err: errno})
			})
			n.stop()
			fault.Lift()
			err := l.check(n)
			if n.machine.PowerCut(); err == nil {
				err = l.check(n)
			}
			if err != nil {
				t.Errorf("%v at step %d: %v", errno, step, err)
			}
		}
	}
}

func TestSameSeedSameRun(t *testing.T) {
	var renames *simio.Fault
	a, _ := tell(t, 7, func(m *simio.Machine) { renames = m.Inject(simio.Fault{Ops: simio.Rename}) })
	if renames.Hits() < 3 {
		t.Errorf("the story takes only %d snapshots", renames.Hits()-1)
	}
	b, l := tell(t, 7, func(*simio.Machine) {})
	if a.world.TraceHash() != b.world.TraceHash() || len(l.exists) != 6 {
		t.Errorf("the runs differ, or stopped early: %+v", l)
	}
}

func TestFailedSyncIsFinal(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.machine.Inject(simio.Fault{Ops: simio.Sync, Times: 1, Err: errNoSpace})
	n.wantError(n.change(create("a", 1)), kerr.KafkaStorageError)
	n.wantError(n.change(create("b", 1)), kerr.KafkaStorageError)
	if n.failure == nil || n.image.TopicCount() != 0 {
		t.Errorf("failure %v, %d topics", n.failure, n.image.TopicCount())
	}
	n.stop()
}

func TestFullDiskRefusesChangesAndRecovers(t *testing.T) {
	n := newTestNode(t, 1).start()
	noSpace := n.machine.Inject(simio.Fault{Ops: simio.Write | simio.Allocate, Err: errNoSpace})
	n.wantError(n.change(create("refused", 1)), kerr.KafkaStorageError)
	n.wantError(n.change(create("refused", 1)), kerr.KafkaStorageError)
	if id := n.producerID(); id != -1 {
		t.Errorf("got producer id %d", id)
	}
	noSpace.Lift()
	n.must(n.change(create("taken", 1)))
	n.machine.PowerCut()
	if n.start(); n.image.Topic("refused") != nil || n.image.Topic("taken") == nil {
		t.Errorf("topics: %v", slices.Collect(n.image.Topics()))
	}
}

func TestFullDiskSpendsTheReserve(t *testing.T) {
	n := newTestNode(t, 1)
	var noSpace *simio.Fault
	n.makeRoom = func() { noSpace.Lift() }
	n.start()
	noSpace = n.machine.Inject(simio.Fault{Ops: simio.Write, Err: errNoSpace})
	n.must(n.change(create("t", 1)))
}

func TestDiskFilledByOthersStillStartsAndDeletes(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.must(n.change(create("t", 5000)))
	n.stop()
	free, total, err := n.machine.FS().Space("/")
	n.must(err)
	n.machine.SetCapacity(total - free)
	n.start().must(n.change(DeleteTopic{Name: new("t")}))
}

func TestStartWaitsForSpace(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.stop()
	n.world.After(10*time.Second, n.machine.Inject(simio.Fault{Ops: simio.Write, Err: errNoSpace}).Lift)
	if n.start(); n.world.Elapsed() < 10*time.Second {
		t.Error("it started without writing")
	}
}

// Any one bad byte, and any loss of the file's end, either harms nothing or is
// reported with the file left alone. The last acknowledged change is no exception.
func TestDamageIsNeverSilent(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.must(n.change(create("t", 1)))
	n.stop()
	good := n.readLog()
	var bad [][]byte
	for pos := range good {
		if pos%netio.BlockSize < headerSize+8 || pos >= firstFrame {
			flipped := slices.Clone(good)
			flipped[pos] ^= 0x10
			bad = append(bad, flipped, good[:pos])
		}
	}
	for i, data := range bad {
		n.must(netio.WriteFile(n.machine.FS(), testLog, data))
		switch {
		case n.tryStart() && n.image.Topic("t") == nil:
			t.Fatalf("case %d: the topic vanished", i)
		case !n.ready && (!strings.Contains(n.failure.Error(), testLog) || !bytes.Equal(n.readLog(), data)):
			t.Fatalf("case %d: the file changed, or the error does not name it: %v", i, n.failure)
		}
		n.stop()
	}
}

func TestMissingOrForeignLogIsRefused(t *testing.T) {
	n := newTestNode(t, 1).start()
	n.stop()
	if n.broker.ID = 2; n.tryStart() || !strings.Contains(n.failure.Error(), "belongs to node 1") {
		t.Errorf("another node's log: %v", n.failure)
	}
	n.stop()
	if n.broker.ID, n.cluster = 1, "other"; n.tryStart() || !strings.Contains(n.failure.Error(), `not to node 1 of cluster "other"`) {
		t.Errorf("another cluster's log: %v", n.failure)
	}
	n.stop()
	n.must(netio.RemoveDir(n.machine.FS(), testDir))
	if n.tryStart() || !strings.Contains(n.failure.Error(), "missing") {
		t.Errorf("no log: %v", n.failure)
	}
}
