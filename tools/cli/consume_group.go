package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// groupWait bounds a commit that can be tried again, and leaving.
	groupWait = 5 * time.Second
	// drainWait is how long a pipe's reader gets at the end to read on or leave.
	drainWait = time.Second
)

// A membership gives a feed its partitions from a group, and commits what the
// feed has written. The feed's mutex guards it.
type membership struct {
	feed  *feed
	group string
	// spans are the partitions as they were when the command began.
	spans     map[int32]span
	fromGiven bool

	held   map[int32]bool
	ledger ledger
}

func newMembership(f *feed, group string, spans []span, fromGiven bool) *membership {
	m := &membership{feed: f, group: group, spans: map[int32]span{}, fromGiven: fromGiven, held: map[int32]bool{}}
	m.ledger.due = map[int32]kgo.EpochOffset{}
	for _, s := range spans {
		m.spans[s.partition] = s
	}
	return m
}

func (m *membership) clientOptions(protocol string) []kgo.Opt {
	opts := []kgo.Opt{
		kgo.ConsumerGroup(m.group),
		kgo.ConsumeTopics(m.feed.topic),
		// Every common client's default shares one of these.
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		kgo.HeartbeatInterval(time.Second),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(m.assigned),
		kgo.OnPartitionsRevoked(m.revoked),
		kgo.OnPartitionsLost(m.lost),
	}
	if protocol == consumerProtocol {
		return append(opts, kgo.ServerSideBalancer())
	}
	return opts
}

type startingOffsets = map[string]map[int32]kgo.Offset

// assigned takes in partitions with their commits, and says where to fetch from.
func (m *membership) assigned(_ context.Context, offsets startingOffsets) (startingOffsets, error) {
	f := m.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	resumed := 0
	for partition, offset := range offsets[f.topic] {
		s := m.spans[partition] // One that was added since began empty.
		m.held[partition] = true
		next := offset.EpochOffset().Offset
		if next >= 0 {
			resumed++
			noteDeleted(f.cmd, span{partition, s.start, s.end, next})
		} else {
			// Commit the start too, or the next run's "end" would skip what came between.
			next = min(max(s.at, s.start), s.end)
			offsets[f.topic][partition] = kgo.NewOffset().At(next)
			m.ledger.due[partition] = kgo.EpochOffset{Epoch: -1, Offset: next}
		}
		m.open(partition, max(next, s.start), s.end)
	}
	f.received = time.Now()
	notef(f.cmd, "group %q: holding %s: %s", m.group, counted(len(m.held), "partition"), ranges(slices.Sorted(maps.Keys(m.held))))
	if resumed > 0 && m.fromGiven {
		m.fromGiven = false
		notef(f.cmd, "the group's commits win over --from in %s; \"millrace group reset\" moves them", counted(resumed, "partition"))
	}
	return offsets, nil
}

func (m *membership) open(partition int32, next, end int64) {
	f := m.feed
	if f.follows {
		// From 0: a commit past the end makes the client start over, and that must show.
		f.cursors[partition] = &cursor{0, math.MaxInt64}
		return
	}
	f.cursors[partition] = &cursor{next, end}
	f.cluster.client.ResumeFetchPartitions(map[string][]int32{f.topic: {partition}})
	if next >= end {
		f.finish(partition)
	}
}

// revoked commits all that was written, so that the next owner does not repeat it.
func (m *membership) revoked(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	f := m.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(partitions[f.topic]) > 0 {
		m.ledger.reach(m.handedOver())
		_ = m.commit(ctx, groupWait) // What stays due is told of or tried again.
		m.drop(partitions[f.topic])
	}
}

func (m *membership) lost(context.Context, *kgo.Client, map[string][]int32) {
	m.feed.mu.Lock()
	defer m.feed.mu.Unlock()
	m.ledger.reach(m.handedOver())
	m.drop(slices.Collect(maps.Keys(m.held)))
}

func (m *membership) drop(partitions []int32) {
	for _, partition := range partitions {
		delete(m.held, partition)
		delete(m.feed.cursors, partition)
	}
	due := len(m.ledger.due)
	if m.ledger.keep(m.held); len(m.ledger.due) < due {
		notef(m.feed.cmd, "group %q: gave up %s without a last commit, so records may come again", m.group, counted(due-len(m.ledger.due), "partition"))
	}
}

// mark notes that a partition may resume at next once all printed so far is out.
func (m *membership) mark(partition int32, next int64, leaderEpoch int32) {
	m.ledger.marks = append(m.ledger.marks, mark{m.feed.printer.lines.offered, partition, kgo.EpochOffset{Epoch: leaderEpoch, Offset: next}})
}

// delivered counts the bytes that were written and no longer lie in a pipe.
func (m *membership) delivered() int64 { return m.feed.printer.file.taken - unreadBytes(os.Stdout) }

// handedOver also counts what a pipe holds, if its reader is still there.
func (m *membership) handedOver() int64 {
	if readerLeft(os.Stdout) {
		return m.delivered()
	}
	return m.feed.printer.file.taken
}

// keepUp commits what has been delivered, and fails only if trying again is no use.
func (m *membership) keepUp(ctx context.Context) error {
	m.ledger.reach(m.delivered())
	if err := m.commit(ctx, groupWait); !passing(err) {
		return groupError(m.group, err, "")
	}
	return nil
}

// commit goes on through a signal.
func (m *membership) commit(ctx context.Context, wait time.Duration) error {
	var last []*kgo.Record
	for partition, next := range m.ledger.due {
		last = append(last, &kgo.Record{Topic: m.feed.topic, Partition: partition, Offset: next.Offset - 1, LeaderEpoch: next.Epoch})
	}
	if len(last) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
	defer cancel()
	err := m.feed.cluster.client.CommitRecords(ctx, last...)
	if err == nil {
		clear(m.ledger.due)
	}
	return err
}

// overtaken are the codes for a member that a rebalance has left behind.
var overtaken = []*kerr.Error{
	kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch,
}

// passing reports whether a member gets over err by trying or joining again.
func passing(err error) bool {
	code, answered := errors.AsType[*kerr.Error](err)
	return !answered || code.Retriable || slices.Contains(overtaken, code)
}

// complete reports whether the member holds all that it is going to get. Its own
// assignment cannot tell: a rebalance may hand it nothing at first, and more later.
func (m *membership) complete(ctx context.Context) (bool, error) {
	f := m.feed
	missing := maps.Clone(m.spans)
	maps.DeleteFunc(missing, func(partition int32, _ span) bool { return m.held[partition] })
	elsewhere := len(missing)
	if elsewhere == 0 {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, groupWait)
	defer cancel()
	g, err := f.cluster.lookUpGroup(ctx, m.group)
	if err == nil && g.State != "Stable" && len(g.Members) > 0 {
		f.received = time.Now() // The broker bounds a rebalance.
		return false, nil
	}
	self, _ := f.cluster.client.GroupMetadata()
	joined := false
	for _, other := range g.Members {
		if other.ID == self {
			joined = true
			continue
		}
		for _, partition := range other.Assignment[f.topic] {
			delete(missing, partition)
		}
	}
	if joined && len(missing) == 0 {
		notef(f.cmd, "group %q: other members hold %s", m.group, counted(elsewhere, "partition"))
		return true, nil
	}
	if time.Since(f.received) <= f.cluster.timeout {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("cannot join group %q: %w", m.group, f.cluster.silence())
	}
	return false, fmt.Errorf("group %q has not assigned %s of topic %q within %s", m.group, counted(len(missing), "partition"), f.topic, f.cluster.timeout)
}

// leave makes the last commit, and hands the partitions back at once.
func (m *membership) leave(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	awaitReader(os.Stdout, drainWait)
	err := m.commitAll(ctx)
	ctx, cancel := context.WithTimeout(ctx, min(groupWait, m.feed.cluster.timeout))
	defer cancel()
	defer m.feed.cluster.gate.onRejection(func(error) { cancel() })()
	leaveErr := m.feed.cluster.client.LeaveGroupContext(ctx)
	if leaveErr != nil && !errors.Is(leaveErr, kerr.UnknownMemberID) && !errors.Is(leaveErr, kerr.GroupAuthorizationFailed) && m.feed.cluster.gate.rejection() == nil {
		notef(m.feed.cmd, "could not leave group %q, which will wait for this member's session to end: %s", m.group, briefly(leaveErr))
	}
	return err
}

func (m *membership) commitAll(ctx context.Context) error {
	f := m.feed
	for giveUp := time.Now().Add(f.cluster.timeout); ; pause(ctx) {
		f.mu.Lock() // Only for each try, so that a rebalance can finish.
		m.ledger.reach(m.handedOver())
		err := m.commit(ctx, time.Until(giveUp))
		if err != nil {
			err = cmp.Or(f.cluster.gate.rejection(), err)
		}
		last := !passing(err) || f.cluster.gate.rejection() != nil || errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) || time.Now().After(giveUp)
		if last {
			clear(m.ledger.due)
		}
		f.mu.Unlock()
		if err == nil {
			return nil
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = f.cluster.silence()
		}
		if last {
			return fmt.Errorf("the last records were printed but not committed, and will come again: %w", groupError(m.group, err, ""))
		}
	}
}
