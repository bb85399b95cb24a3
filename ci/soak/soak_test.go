package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/ci/chaos"
	"millrace/ci/disk"
	"millrace/ci/mirror"
	"millrace/ci/node"
	"millrace/ci/traffic"
)

var (
	duration = flag.Duration("duration", time.Hour, "how long to go on starting rounds, of which there are at least nine")
	seed     = flag.Uint64("seed", 0, "what chooses the faults; 0 picks one")
)

const (
	// roundLength is how long a round goes on starting faults.
	roundLength = 20 * time.Second
	// interval makes 10 records a second from each writer to each partition.
	interval = 100 * time.Millisecond
)

// mirrored are those of a round's topics that the standby follows. The others drop records
// within seconds, which is sooner than a mirror can be back after a fault.
var mirrored = []string{"kept", "moved", traffic.Orders, traffic.Debits}

// brokerArgs bring within the first minutes what would otherwise expire after days.
var brokerArgs = []string{
	"--pprof",
	"--set", "auto.create.topics.enable=false",
	"--set", "connections.max.reauth.ms=60000",
	"--set", "group.consumer.heartbeat.interval.ms=1000",
	"--set", "group.consumer.min.heartbeat.interval.ms=1000",
	"--set", "group.consumer.min.session.timeout.ms=10000",
	"--set", "group.consumer.session.timeout.ms=10000",
	"--set", "group.initial.rebalance.delay.ms=500",
	"--set", "log.cleaner.backoff.ms=1000",
	"--set", "log.cleaner.delete.retention.ms=120000",
	"--set", "log.retention.check.interval.ms=500",
	"--set", "log.roll.ms=20000",
	"--set", "log.scrubber.interval.ms=60000",
	"--set", "offsets.retention.check.interval.ms=5000",
	"--set", "producer.id.expiration.ms=180000",
	"--set", "transactional.id.expiration.ms=180000",
}

// A soak is all that outlasts a round.
type soak struct {
	t       *testing.T
	cluster *node.Cluster
	// veteran is the node whose process lasts, since a restart would hide what it has leaked.
	veteran *node.Member
	// visitor is the cluster for the tenant who runs the rounds.
	visitor  *node.Cluster
	resident *resident
	standby  *node.Cluster
	mirror   *mirror.Standby
	scraper  *scraper
	nemesis  *chaos.Nemesis
	chart    chart
	rounds   int
}

func TestNothingIsLostAndNothingGrows(t *testing.T) {
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("make soak SEED=%d DURATION=%v", *seed, *duration)
	// An interrupt ends the test in order, which removes the disks.
	interrupt, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()

	s, start := newSoak(t), time.Now()
	for time.Since(start) < *duration || s.rounds < minSamples {
		s.round(s.nemesis.Strike)
		s.measure()
		node.Check(t, interrupt.Err())
	}
	t.Logf("\n%s", s.chart.judge())
	node.KeepIfFailed(t, "node1-heap", newScraper(t, s.cluster.Login).mustGet(s.veteran, "/debug/pprof/heap?gc=1&debug=1"))
	s.round(s.blackOutOnce())
	t.Logf("seed %d, %d rounds in %v\n%s\n%s\nthe resident's records: %d to each topic", *seed, s.rounds,
		time.Since(start).Round(time.Second), s.nemesis.Summary(), s.scraper.finish(), s.resident.sent)
}

func newSoak(t *testing.T) *soak {
	realm := node.NewRealm(t)
	world := chaos.NewWorld(t, realm, brokerArgs...)
	s := &soak{t: t, cluster: world.Cluster, veteran: world.Cluster.Members[0], nemesis: chaos.NewNemesis(world, *seed), chart: chart{t: t}}
	s.nemesis.Spared = s.veteran
	s.standby = node.NewCluster(t, node.Config{
		DataDir: disk.New(t, "ext4", 16<<30).DataDir(), Realm: realm,
		Args: append([]string{"--shards", "1", "--memory", "256MiB", "--set", "offsets.topic.num.partitions=3"}, brokerArgs...),
	})
	s.standby.Start()

	o := operator{t, realm, s.cluster}
	s.visitor = o.create("tenant", "visitor", node.SCRAM256, "--max-partitions 40 --max-bytes 1GiB --produce 1MB/s --fetch 4MB/s --request-time 100%")
	// An audit reads faster than this quota allows.
	home := o.create("tenant", "resident", node.Plain, "--max-partitions 2 --max-bytes 1GiB --produce 1MB/s --fetch 2MB/s")
	source, watched := o.create("user", "mirror", node.SCRAM512, ""), o.create("user", "prometheus", node.Plain, "")
	o.run("acl allow mirror --topic * --operation read,describe-configs")
	o.run("acl allow mirror --group * --operation describe")
	o.run("acl allow prometheus --topic * --group * --operation describe")

	s.resident = startResident(t, home)
	s.mirror = mirror.StartStandby(t, source, s.standby, `resident\..*|visitor\.\d+\.(`+strings.Join(mirrored, "|")+")")
	s.scraper = newScraper(t, watched.Login)
	s.scraper.watch(s.cluster.Members)
	return s
}

// An ordeal is faults, and their healing.
type ordeal func(*traffic.Traffic, *traffic.Bank)

func (s *soak) blackOutOnce() ordeal {
	next := s.nemesis.BlackOut
	return func(clients *traffic.Traffic, bank *traffic.Bank) {
		next(clients, bank)
		next = s.nemesis.Strike
	}
}

// round runs new clients on new topics through faults, checks everything, and deletes the topics.
func (s *soak) round(strike ordeal) {
	s.rounds++
	s.visitor.Prefix = fmt.Sprintf("visitor.%d.", s.rounds)
	// The clients and their history end with the subtest.
	s.t.Run(fmt.Sprint("round ", s.rounds), func(t *testing.T) { s.visit(t, strike) })
	if s.t.Failed() {
		s.t.FailNow()
	}
	for _, topic := range mirrored {
		s.mirror.MustBeIdentical(s.visitor.Prefix + topic)
	}
	s.resident.audit(s.standby)
	mustBeDenied(s.visitor, events)
	s.mirror.MustBeHealthy()
	deleteVisitorsTopics(s.visitor)
	deleteVisitorsTopics(s.standby)
}

func (s *soak) visit(t *testing.T, strike ordeal) {
	stopResident := s.resident.write(t.Context())
	bank := traffic.StartBank(t, s.visitor, nil)
	clients := traffic.Start(t, s.visitor, traffic.Config{
		Topics: chaos.Topics, Producers: []traffic.Client{traffic.FranzGo, traffic.FranzGo}, ConsumerProtocol: s.rounds%2 == 0, Interval: interval,
	})
	bank.AwaitProgress()
	for start := time.Now(); time.Since(start) < roundLength; {
		strike(clients, bank)
	}
	stopResident()
	// Even with most of the time under a fault, a tenth of the offered load gets through.
	t.Logf("\n%s\n%s", clients.Finish(int(roundLength/interval/10)), bank.Finish(2))
}

// deleteVisitorsTopics also takes the groups' offsets, and so the groups.
func deleteVisitorsTopics(c *node.Cluster) {
	admin := kadm.NewClient(c.Client())
	defer admin.Close()
	c.Eventually("the round's topics to go", func(ctx context.Context) error {
		all, err := admin.ListTopics(ctx)
		topics := slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, "visitor.") })
		if err != nil || len(topics) == 0 {
			return err
		}
		answers, err := admin.DeleteTopics(ctx, topics...)
		return errors.Join(err, answers.Error())
	})
}

// measure takes memory and descriptors only from the processes that last. A disk outlasts its processes.
func (s *soak) measure() {
	s.cluster.AwaitSettled()
	admin := newScraper(s.t, s.cluster.Login)
	defer admin.client.CloseIdleConnections()
	s.measureLasting("node 1", admin, s.veteran)
	s.measureLasting("the standby", admin, s.standby.Members[0])
	for _, m := range s.cluster.Members[1:] {
		// A restart may add a shard, with its journal. A wiped disk is refilled in fewer segments.
		s.chart.addDisk(fmt.Sprint("node ", m.ID), m.Config.DataDir, 16, 80)
	}
	s.chart.addProcess("the mirror", s.mirror.Pid())
	s.chart.addChecker()
	s.t.Log(s.chart.latest())
}

func (s *soak) measureLasting(name string, admin *scraper, m *node.Member) {
	s.chart.addInsides(name, admin, m)
	s.chart.addProcess(name, m.Process().Pid)
	s.chart.addDisk(name, m.Config.DataDir, 8, 40)
}
