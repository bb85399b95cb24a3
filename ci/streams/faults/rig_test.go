package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

var seed = flag.Uint64("seed", 1, "decides the input and the order of the faults")

func startCluster(t *testing.T) *node.Cluster {
	return ecosystem.StartCluster(t, "--set", "group.min.session.timeout.ms=1000", "--set", "group.initial.rebalance.delay.ms=0",
		"--set", "log.cleaner.backoff.ms=500")
}

// A rig is one application's topics, input, group and instances.
type rig struct {
	t       *testing.T
	cluster *node.Cluster
	app     string
	client  *kgo.Client
	admin   *kadm.Client
	feed    *feed
	// None of these may end by itself, and no wait outlasts one that does.
	running []*process
}

func newRig(t *testing.T, cluster *node.Cluster, app string, partitions int) *rig {
	client := cluster.Client(kgo.MetadataMinAge(100*time.Millisecond), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	t.Cleanup(client.Close)
	r := &rig{t: t, cluster: cluster, app: app, client: client, admin: kadm.NewClient(client)}
	for _, name := range []string{events, ranks} {
		cluster.Members[0].CreateTopic(r.topic(name), partitions)
	}
	for _, name := range outputs {
		cluster.Members[0].CreateTopic(r.topic(name), 2)
	}
	r.feed = &feed{t: t, app: app, client: client, dice: rand.New(rand.NewPCG(*seed, 0)), start: time.Now().Truncate(time.Minute)}
	r.feed.rankEveryone()
	return r
}

func (r *rig) spec(name, dir string) spec {
	return spec{App: r.app, Name: name, Seeds: r.cluster.Seeds(), Dir: dir}
}

func (r *rig) topic(name string) string { return r.app + "-" + name }

func (r *rig) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%s %s", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (r *rig) start(s spec) *process {
	p := startProcess(r.t, s)
	r.running = append(r.running, p)
	return p
}

func (r *rig) wantRunning() {
	r.t.Helper()
	for _, p := range r.running {
		if p.Exited() {
			r.t.Fatalf("%s has ended by itself", p.Name)
		}
	}
}

func (r *rig) stopAll() {
	for _, p := range r.running {
		p.stop()
	}
	r.running = nil
}

func (r *rig) await(what string, try func(context.Context) error) {
	r.t.Helper()
	r.cluster.Eventually(what, func(ctx context.Context) error {
		r.wantRunning()
		return try(ctx)
	})
}

// awaitCommitted waits until the group has committed all that an input holds now.
func (r *rig) awaitCommitted(name string) {
	r.t.Helper()
	var ends kadm.ListedOffsets
	r.await("the end of "+name, func(ctx context.Context) (err error) {
		ends, err = r.admin.ListEndOffsets(ctx, r.topic(name))
		return errors.Join(err, ends.Error())
	})
	r.await("the group to commit "+name, func(ctx context.Context) error {
		commits, err := r.admin.FetchOffsets(ctx, r.app)
		ends.Each(func(end kadm.ListedOffset) {
			if commit, _ := commits.Lookup(end.Topic, end.Partition); max(commit.At, 0) < end.Offset {
				err = errors.Join(err, fmt.Errorf("partition %d is at %d of %d", end.Partition, commit.At, end.Offset))
			}
		})
		return err
	})
}

// awaitGroup waits until the group is stable and its members satisfy holds. The map gives member ids by client id.
func (r *rig) awaitGroup(what string, holds func(members map[string]string) bool) (members map[string]string) {
	r.t.Helper()
	r.await(what, func(ctx context.Context) error {
		groups, err := r.admin.DescribeGroups(ctx, r.app)
		group := groups[r.app]
		members = make(map[string]string)
		for _, m := range group.Members {
			members[m.ClientID] = m.MemberID
		}
		if err != nil || group.State != "Stable" || !holds(members) {
			return errors.Join(err, group.Err, fmt.Errorf("the group is %s, with %v", group.State, members))
		}
		return nil
	})
	return members
}

func (r *rig) awaitGroupWithout(instance string) {
	r.t.Helper()
	r.awaitGroup("the group to go on without "+instance, func(members map[string]string) bool { return members[instance] == "" })
}

// flow starts the input once the table is loaded. finish ends it, and waits for the last results.
func (r *rig) flow(rate int) (finish func() *model) {
	r.awaitCommitted(ranks)
	stop := r.feed.flow(rate)
	return func() *model {
		stop()
		r.awaitCommitted(ranks)
		r.feed.closeWindows()
		r.awaitCommitted(events)
		m := newModel(r.feed.events, r.feed.ranks)
		r.awaitRepartitioned(m)
		return m
	}
}

// awaitRepartitioned waits for the second stage's results. The group's offsets would not tell when it
// has finished, since its input ends in markers.
func (r *rig) awaitRepartitioned(m *model) {
	r.t.Helper()
	for _, name := range []string{counts, tallies} {
		reader := ecosystem.ReadCommitted(r.t, r.cluster.Seeds(), r.topic(name))
		r.await("the last of "+name, func(context.Context) error {
			if records := reader.Records(); len(records) < m.topics[name].size() {
				return m.check(name, records)
			}
			return nil
		})
	}
}

func (r *rig) read(name string, isolation kgo.IsolationLevel) []*kgo.Record {
	r.t.Helper()
	return ecosystem.ReadAll(r.t, r.cluster.Seeds(), r.topic(name), isolation)
}

// verify reads every output, once no instance runs.
func (r *rig) verify(m *model) (err error) {
	r.t.Helper()
	for _, name := range outputs {
		err = errors.Join(err, m.check(name, r.read(name, kgo.ReadCommitted())))
	}
	return err
}

// wantExact fails the test unless the outputs are the model's, and hide records of aborted transactions.
func (r *rig) wantExact(m *model) {
	r.t.Helper()
	node.Check(r.t, r.verify(m))
	var results, written int
	for _, name := range outputs {
		if len(m.topics[name]) == 0 {
			r.t.Errorf("the input gave %s nothing", name)
		}
		results += len(r.read(name, kgo.ReadCommitted()))
		written += len(r.read(name, kgo.ReadUncommitted()))
	}
	r.t.Logf("%d events, %d of them late, gave %d exact results beside %d aborted", len(r.feed.events), m.late, results, written-results)
	if written == results || m.late == 0 {
		r.t.Error("the run is too tame to prove anything")
	}
}
