package controller

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/netio/simio"
)

// securing is a change of each kind that needs metadata.SecureFormat.
var securing = []Change{
	CreateRule{reading("a", "t")}, rulesOf("b"), SetCredential{"a", loginOf(1)}, quotaOf("a", producing(5)),
	altering(TenantResource, "a", "prefix=a.", "max.partitions=1"), altering(BrokerResource, "", "acl.mode=enforce", "super.users=User:root"),
}

func (n *testNode) changeAll(changes ...Change) []Outcome {
	n.Helper()
	outcomes := n.submit(only(changes...))[0]
	for _, o := range outcomes {
		if o.Err != nil {
			n.Fatal(o.Err)
		}
	}
	return outcomes
}

func (n *testNode) wantSecured() {
	n.Helper()
	quota, _ := n.image.Quotas().For(access.ProduceBytes, "a", "")
	if p := n.image.Policy(); p.Mode() != access.Enforce || !p.Has(reading("a", "t")) || p.Has(reading("b", "t")) || quota.Rate != 5 || saltOf(n.image, "a") == nil {
		n.Fatalf("node %d has the mode %v, %d rules, %d users and the quota %v", n.broker.ID, p.Mode(), p.Len(), n.image.UserCount(), quota)
	}
	if err := n.change(create("a.t", 2)); !errors.Is(err, kerr.PolicyViolation) {
		n.Fatalf("past the tenant's limit: %v", err)
	}
}

func TestAccessSurvivesFailoverAndAPowerCut(t *testing.T) {
	for seed, snapshotBytes := range []string{"300", "20MiB"} {
		c := newTestCluster(t, uint64(seed), 3)
		for _, n := range c.nodes {
			n.static["metadata.log.max.record.bytes.between.snapshots"] = snapshotBytes
		}
		c.launch(c.nodes...)
		c.settle(3)
		c.follower().changeAll(CreateRule{reading("b", "t")})
		if got := c.follower().changeAll(securing...)[1].Deleted; len(got) != 1 || got[0] != reading("b", "t") {
			t.Errorf("the follower was told of %q", got)
		}

		c.leader().machine.Kill()
		c.settle(3)
		c.follower().wantSecured()

		for _, n := range c.live() {
			n.machine.PowerCut()
		}
		c.launch(c.nodes...)
		c.settle(3)
		for _, n := range c.nodes {
			n.wantSecured()
		}
	}
}

func TestMegabytesOfRulesReachALaggingNodeAsASnapshot(t *testing.T) {
	c := newTestCluster(t, 1, 3)
	for _, n := range c.nodes {
		n.static["metadata.log.max.record.bytes.between.snapshots"] = "300"
	}
	c.launch(c.nodes...)
	c.settle(3)
	leader, lagging := c.leader(), c.follower()
	lagging.machine.Kill()
	var rules []Change
	for i := range 2500 {
		rules = append(rules, CreateRule{reading(strings.Repeat("u", 1000), fmt.Sprintf("%01000d", i))})
	}
	leader.changeAll(append(rules, securing...)...)
	// The leader keeps only the entries since its last snapshot but one.
	for snapshots := leader.machine.Inject(simio.Fault{Ops: simio.Rename}); snapshots.Hits() < 2; {
		leader.changeAll(SetCredential{"a", loginOf(1)})
	}

	c.launch(lagging)
	c.settle(3)
	lagging.wantSecured()
	if size := len(lagging.image.Snapshot()); size < 5_000_000 {
		c.fail("the image has only %d bytes", size)
	}
	c.wantNoFencing(lagging)
}

func TestNodesThatInstallASuperuserAtOnceAgreeOnOnePassword(t *testing.T) {
	eachSeed(4, func(seed uint64) {
		c := startedCluster(t, seed, 3)
		first := map[*testNode][]byte{}
		for i, n := range c.nodes {
			n.loop.Post(&netio.Task{Run: func() {
				n.controller.InstallSuperuser(superuserWith("root", byte(i)), func(err *metadata.Error) {
					if first[n] = saltOf(n.image, "root"); err != nil || !HasSuperuser(n.image, "root") {
						t.Errorf("seed %d: node %d was answered %v before it had the superuser", seed, n.broker.ID, err)
					}
				})
			}})
		}
		if seed%2 == 1 {
			c.until("the first answer", func() bool { return len(first) > 0 })
			c.leader().machine.Kill()
		}
		c.until("every answer", func() bool { return first[c.live()[0]] != nil && first[c.live()[1]] != nil })
		c.settle(3)
		for n, salt := range first {
			if now := saltOf(c.leader().image, "root"); !bytes.Equal(salt, now) {
				c.fail("node %d saw the salt %v, which became %v", n.broker.ID, salt, now)
			}
		}
	})
}

func TestFollowerTellsWhatItStores(t *testing.T) {
	c := startedCluster(t, 1, 3)
	n := c.follower()
	n.changeAll(securing...)
	n.run(n.shard, func() { n.controller.Tell(n.shard, &metadata.ReportStored{Node: n.broker.ID, Tenant: "a", Bytes: 7}) },
		func() bool { return c.leader().image.StoredOn("a", n.broker.ID) == 7 })
	c.wantNoFencing()
}

func TestFirstFormatStaysReadableUntilTheUpgradeIsFinalized(t *testing.T) {
	n := newTestNode(t, 1)
	n.broker.Formats = metadata.Formats{Min: 1, Max: 1}
	n.start().stop()

	n.broker.Formats, n.broker.Endpoints = metadata.Supported, []metadata.Endpoint{{Protocol: metadata.SASLSSL}}
	if n.tryStart() || !strings.Contains(n.failure.Error(), "upgrade finalize") {
		t.Fatalf("with a secure listener: %v", n.failure)
	}
	n.stop()
	n.broker.Endpoints = nil
	n.start().changeAll(create("t", 1), altering(BrokerResource, "", "log.retention.ms=1"))
	for _, change := range append([]Change{installSuperuser{superuserWith("root", 1)}, DeleteCredential{}}, securing...) {
		if err := n.change(change); !errors.Is(err, kerr.UnsupportedVersion) {
			t.Errorf("%T: %v", change, err)
		}
	}
	if version := n.image.Snapshot()[0]; version != 1 {
		t.Errorf("the snapshot has version %d", version)
	}

	n.changeAll(FinalizeFormat{metadata.SecureFormat})
	n.stop()
	n.broker.Endpoints = []metadata.Endpoint{{Protocol: metadata.SASLSSL}}
	n.start().changeAll(securing...)
	n.wantSecured()
}
