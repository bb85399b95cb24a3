package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
	"millrace/streams"
)

// The requests of a commit, in their order.
var commit = []kmsg.Key{kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn}

func TestEveryMomentOfACommit(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	// The cases mostly wait for timeouts, so more run at once than -parallel would let.
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(*rig)) {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(newRig(t, cluster, name, 2)) }) })
	}
	for _, request := range commit {
		run("cut-"+request.Name(), func(r *rig) { cutAround(r, request) })
	}
	run("cut-EndTxn-v1", func(r *rig) { cutAround(r, kmsg.EndTxn, node.TransactionsV1()) })
	run("killed", dieAtEachMoment)
	run("at-least-once", wantDuplicatesNoticed)
}

// cutAround does all that a network can to a request, and then to its answer.
func cutAround(r *rig, request kmsg.Key, opts ...kgo.Opt) {
	v := startVictim(r, opts...)
	r.start(r.spec(r.app+"-heir", ""))
	finish := r.flow(250)
	for _, m := range []moment{{Request: request}, {Request: request, Answer: true}} {
		v.lose(m)
		v.holdPastEviction(m)
		v.holdPastTimeouts(m)
	}
	v.awaitWorking()
	m := finish()
	node.Check(r.t, v.stop())
	r.stopAll()
	r.wantExact(m)
}

// dieAtEachMoment hands one directory from each killed instance to the next. The last finds
// a transaction committed that the directory knows nothing of.
func dieAtEachMoment(r *rig) {
	s := r.spec(r.app, r.t.TempDir())
	r.start(s)
	finish := r.flow(250)
	r.stopAll()
	for _, request := range commit {
		r.runToDeath(s, moment{Request: request, Answer: true})
	}
	r.start(s)
	m := finish()
	r.stopAll()
	r.wantExact(m)
}

// wantDuplicatesNoticed tests the check itself. Without transactions, an instance that dies between
// its results and their offsets has them written again.
func wantDuplicatesNoticed(r *rig) {
	s := r.spec(r.app, "")
	s.AtLeastOnce = true
	r.start(s)
	finish := r.flow(250)
	r.stopAll()
	r.runToDeath(s, moment{Request: kmsg.OffsetCommit})
	r.start(s)
	m := finish()
	r.stopAll()
	err := r.verify(m)
	if err == nil {
		r.t.Fatal("the check missed the repeated results")
	}
	r.t.Log("as it should, the check says:\n", err)
}

func (r *rig) runToDeath(s spec, m moment) {
	s.DieAt = &m
	p := startProcess(r.t, s)
	p.AwaitOutput(lastWords)
	p.Await("its death", p.Exited)
	r.logf("killed at %v", m)
}

// A victim is an instance in the test's own process, behind a wire. Its state is on disk.
type victim struct {
	*rig
	name string
	wire wire
	app  *streams.App

	cancel context.CancelFunc
	ended  chan struct{}
	err    error // Run's, once it has ended.
}

func startVictim(r *rig, opts ...kgo.Opt) *victim {
	ctx, cancel := context.WithCancel(r.t.Context())
	v := &victim{rig: r, name: r.app + "-victim", cancel: cancel, ended: make(chan struct{})}
	log := new(node.Output)
	v.app = newApp(r.spec(v.name, r.t.TempDir()).config(log, append(opts, kgo.Dialer(v.wire.dial))...))
	go func() {
		v.err = v.app.Run(ctx)
		close(v.ended)
	}()
	r.t.Cleanup(func() {
		v.wire.release()
		<-v.ended
		node.KeepIfFailed(r.t, v.name, log.String())
	})
	return v
}

func (v *victim) stop() error {
	v.cancel()
	<-v.ended
	return v.err
}

func (v *victim) awaitThat(what string, holds func() bool) {
	v.t.Helper()
	v.await(what, func(context.Context) error {
		select {
		case <-v.ended:
			v.t.Fatalf("waiting for %s: the victim has ended by itself: %v", what, v.err)
		default:
		}
		if !holds() {
			return fmt.Errorf("the victim is at %+v", v.app.Stats())
		}
		return nil
	})
}

// awaitWorking waits until the victim shares the tasks with its heir, and has committed. It returns its member id.
func (v *victim) awaitWorking() (memberID string) {
	v.t.Helper()
	v.awaitThat("a running victim", func() bool { return v.app.Stats().Running > 0 })
	members := v.awaitGroup("both instances", func(members map[string]string) bool { return len(members) == 2 })
	before := v.app.Stats().Processed
	v.awaitThat("the victim's commit", func() bool {
		now := v.app.Stats()
		return now.Processed > before && now.Restoring == 0
	})
	return members[v.name]
}

func (v *victim) strike(m moment, drop bool) (memberID string) {
	v.t.Helper()
	memberID = v.awaitWorking()
	select {
	case <-v.wire.set(m, drop):
	case <-time.After(node.Patience):
		v.t.Fatalf("waited %v for %v", node.Patience, m)
	}
	return memberID
}

func (v *victim) lose(m moment) {
	v.strike(m, true)
	v.logf("lost %v", m)
}

// holdPastEviction gives the victim's tasks away before its transaction can time out. The producer's
// epoch is then still good, and only the group's generation and unstable offsets protect the results.
func (v *victim) holdPastEviction(m moment) {
	memberID := v.strike(m, false)
	v.logf("holding %v past an eviction", m)
	v.await("the eviction", func(ctx context.Context) error { return v.evict(ctx, memberID) })
	v.awaitGroupWithout(v.name)
	time.Sleep(200 * time.Millisecond) // For an heir that wrongly goes ahead.
	v.wire.release()
}

func (v *victim) evict(ctx context.Context, memberID string) error {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.Members = v.rig.app, []kmsg.LeaveGroupRequestMember{{MemberID: memberID}}
	resp, err := req.RequestWith(ctx, v.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// holdPastTimeouts lets the frame arrive after the heir has committed in the victim's stead.
func (v *victim) holdPastTimeouts(m moment) {
	v.strike(m, false)
	v.logf("holding %v past the timeouts", m)
	v.awaitGroupWithout(v.name)
	v.awaitCommitted(events)
	v.wire.release()
}
