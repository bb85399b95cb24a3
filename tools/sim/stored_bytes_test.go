package sim_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/sim"
)

// storedLag is how long nodes may take to act on a change in what a tenant stores.
const storedLag = 1200 * time.Millisecond

// limitBytes makes a tenant whose prefix is its name and a dot, or changes its limit.
func limitBytes(t *testing.T, c *sim.Cluster, tenant string, limit int) {
	t.Helper()
	req := sim.SetRequest(access.TenantResource, tenant, "prefix", tenant+".")
	configs := &req.Resources[0].Configs
	*configs = append(*configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "max.bytes", Value: new(strconv.Itoa(limit))})
	want(t, "the error of setting max.bytes", c.Contact().Ask(req).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode, 0)
}

func wantFull(t *testing.T, c *sim.Cluster, partitions ...*sim.Partition) {
	t.Helper()
	for _, p := range partitions {
		wantErr(t, "a produce to "+p.String(), produceErr(p, c.Value(10)), kerr.PolicyViolation)
	}
}

func wantRoom(t *testing.T, c *sim.Cluster, partitions ...*sim.Partition) {
	t.Helper()
	for _, p := range partitions {
		wantErr(t, "a produce to "+p.String(), produceErr(p, c.Value(10)), nil)
	}
}

func TestStoredBytesAreThoseOfEveryReplicaShardAndNode(t *testing.T) {
	c := sim.New(t, sim.Config{Brokers: 3})
	c.Settle()
	wide := c.CreateTopic("red.wide", 4).Partitions
	pair, aside := c.CreateOn("red.pair", c.Brokers[:2]), c.CreateOn("red.aside", c.Brokers[2:])
	red := append([]*sim.Partition{pair, aside}, wide...)
	neighbours := []*sim.Partition{c.CreatePartition("red"), c.CreatePartition("redder.x"), c.CreatePartition("blue.x")}
	stored := 0
	for _, p := range red {
		fill(c, p, 1, 1000)
		stored += p.Fetch(0).Bytes * len(p.Replicas())
	}
	for _, p := range neighbours {
		fill(c, p, 1, 10_000)
	}
	limitBytes(t, c, "blue", 1<<20)

	limitBytes(t, c, "red", stored)
	c.RunFor(storedLag)
	wantFull(t, c, red...)
	wantRoom(t, c, neighbours...)
	answer := aside.Leader().Ask(produceOf(aside, sim.AcksAll, "x")).(*kmsg.ProduceResponse)
	wantMessage(t, errors.New(*answer.Topics[0].Partitions[0].ErrorMessage), `tenant "red" stores `+strconv.Itoa(stored)+" bytes")

	limitBytes(t, c, "red", stored+1)
	c.RunFor(100 * time.Millisecond)
	wantRoom(t, c, aside)
	c.RunFor(storedLag)
	wantFull(t, c, red...)
	c.Verify()
}

func TestTinySegmentsTakeLittleSpaceAndCountForAllOfIt(t *testing.T) {
	const segments, firstStep = 20, 64 << 10
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("red.x", sim.Settings{"segment.ms": "1"})
	limitBytes(t, c, "red", segments*firstStep)
	c.Broker().LeaveFree(1 << 30)
	for range segments {
		wantRoom(t, c, p)
		c.RunFor(5 * time.Millisecond)
	}
	free, _, err := c.Broker().FS().Space("/")
	wantErr(t, "the disk's space", err, nil)
	want(t, "they take over twice their first steps", 1<<30-free > 2*segments*firstStep, false)
	c.RunFor(storedLag)
	wantRoom(t, c, p)
	c.RunFor(storedLag)
	wantFull(t, c, p)
}

func TestFloodOvershootsItsLimitByNoMoreThanTheLag(t *testing.T) {
	const limit, size, pace = 300_000, 1000, 50 * time.Millisecond
	c := sim.New(t, sim.Config{Brokers: 3})
	c.Settle()
	limitBytes(t, c, "red", limit)
	p := c.CreateOn("red.orders", c.Brokers)
	taken := 0
	for ; taken < 2*limit && produceErr(p, c.Value(size)) == nil; taken += 3 * (size + 70) {
		c.RunFor(pace)
	}
	wantFull(t, c, p)
	if most := limit + 3*(size+70)*int(storedLag/pace); taken < limit || taken > most {
		t.Fatalf("the tenant stored %d bytes, want %d to %d", taken, limit, most)
	}
}

func TestFullTenantResumesByItself(t *testing.T) {
	for name, relieve := range map[string]func(*testing.T, *sim.Cluster, *sim.Partition){
		"topic deleted": func(_ *testing.T, _ *sim.Cluster, big *sim.Partition) { big.Topic().Delete() },
		"records deleted": func(t *testing.T, _ *sim.Cluster, big *sim.Partition) {
			_, err := big.DeleteRecords(big.End())
			wantErr(t, "DeleteRecords", err, nil)
		},
		"retention": func(_ *testing.T, c *sim.Cluster, big *sim.Partition) {
			big.Topic().Set("retention.ms", "1")
			c.RunFor(time.Second)
		},
		"fewer replicas": func(_ *testing.T, c *sim.Cluster, big *sim.Partition) { big.MoveTo(c.Node(1)) },
		"limit removed":  func(t *testing.T, c *sim.Cluster, _ *sim.Partition) { limitBytes(t, c, "red", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			c := sim.New(t, sim.Config{Brokers: 3, Shards: 1, Settings: checkEverySecond})
			c.Settle()
			limitBytes(t, c, "red", 15_000)
			big, small := c.CreateOn("red.big", c.Brokers[:2]), c.CreateOn("red.small", c.Brokers[2:])
			values := fill(c, big, 1, 10_000)
			c.RunFor(storedLag)
			wantFull(t, c, big, small)
			big.WantOnEveryReplica(values...)

			relieve(t, c, big)
			c.RunFor(storedLag)
			wantRoom(t, c, small)
		})
	}
}

func TestOldReportsAreNotHeldAgainstALaterLimit(t *testing.T) {
	c := sim.New(t, sim.Config{Brokers: 3, Shards: 1})
	c.Settle()
	limitBytes(t, c, "red", 5000)
	big, small := c.CreateOn("red.big", c.Brokers[:2]), c.CreateOn("red.small", c.Brokers[2:])
	fill(c, big, 1, 10_000)
	c.RunFor(storedLag)
	limitBytes(t, c, "red", 0)
	big.Topic().Delete()
	c.RunFor(storedLag)

	limitBytes(t, c, "red", 5000)
	for range 20 {
		wantRoom(t, c, small)
	}
}

func TestSmallChangesAreReportedWithinTenSeconds(t *testing.T) {
	c := sim.New(t, sim.Config{Brokers: 3, Shards: 1})
	c.Settle()
	big, small := c.CreateOn("red.big", c.Brokers[:1]), c.CreateOn("red.small", c.Brokers[2:])
	fill(c, big, 1, 200_000)
	limitBytes(t, c, "red", big.Fetch(0).Bytes+1)
	c.RunFor(storedLag)
	wantRoom(t, c, big)
	c.RunFor(9*time.Second + storedLag)
	wantFull(t, c, small)
}

func TestFullTenantStaysFullThroughRestartsAndIsStillReplicated(t *testing.T) {
	c := sim.New(t, sim.Config{Brokers: 3, Shards: 1})
	c.Settle()
	limitBytes(t, c, "red", 15_000)
	big, small := c.CreateOn("red.big", c.Brokers[:2]), c.CreateOn("red.small", c.Brokers[2:])
	values := fill(c, big, 1, 10_000)
	c.RunFor(storedLag)

	c.Node(1).PowerCut()
	c.RunFor(30 * time.Second)
	wantFull(t, c, big, small)
	c.Node(1).Start()
	c.Node(3).Stop()
	c.Node(3).Start()
	c.Settle()
	wantFull(t, c, big, small)

	big.MoveTo(c.Brokers...)
	big.WantOnEveryReplica(values...)
}

func TestFullTenantsRetryLearnsItsOffset(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, id := c.CreatePartition("red.orders"), c.NewProducerID()
	numbered := func(sequence int32, value string) (int64, error) {
		return p.TryProduce(sim.AcksAll, sim.Batch{Values: []string{value}, From: &sim.Origin{Producer: id, Sequence: sequence}})
	}
	_, err := numbered(0, "a")
	wantErr(t, "the first batch", err, nil)
	limitBytes(t, c, "red", 1)
	c.RunFor(storedLag)

	offset, err := numbered(0, "a")
	wantErr(t, "its retry", err, nil)
	want(t, "the retry's offset", offset, 0)
	_, err = numbered(1, "b")
	wantErr(t, "the next batch", err, kerr.PolicyViolation)
	_, err = numbered(2, "c")
	wantErr(t, "the batch behind that", err, kerr.PolicyViolation)

	limitBytes(t, c, "red", 1000)
	_, err = numbered(1, "d")
	wantErr(t, "a batch as soon as the limit is raised", err, nil)
	p.WantOnEveryReplica("a", "d")
	c.Broker().Stop()
}

func TestFullTenantEndsItsTransactionsAndCommitsOffsets(t *testing.T) {
	withBothFates(t, func(t *testing.T, fate sim.Fate) {
		c := sim.New(t, sim.Config{Settings: oneCoordinator})
		partitions := c.CreateTopic("red.orders", 2).Partitions
		d := newDesk(t, c, sim.V2, partitions[0], partitions[1])
		d.write(d.p, "a")
		limitBytes(t, c, "red", 1)
		c.RunFor(storedLag)
		wantFull(t, c, d.p, d.q)

		d.consume(7)
		d.tx.End(fate)
		d.wantInTheEnd(d.p, ifCommitted(fate, "a")...)
		want(t, "the offset is committed", d.g.Offsets()[0] == 7, fate == sim.Committed)
	})
}
