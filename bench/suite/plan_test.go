package suite

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"millrace/bench/results"
)

func order(o Options) []string {
	var turns []string
	for _, s := range plan(&o) {
		for _, t := range s.turns {
			name := fmt.Sprint(s.round, " ", t.contender, " ", t.name())
			if s.base {
				name += " base"
			}
			turns = append(turns, name)
		}
	}
	return turns
}

func wantOrder(t *testing.T, o Options, want ...string) {
	t.Helper()
	if got := order(o); !slices.Equal(got, want) {
		t.Errorf("the order is %q, want %q", got, want)
	}
}

func TestEveryCaseRunsOnceInEachRound(t *testing.T) {
	var want []string
	for round := 1; round <= 3; round++ {
		for _, s := range steps() {
			for _, c := range s.contenders {
				if !slices.Contains(s.once, c) || round == 3 {
					want = append(want, fmt.Sprint(round, " ", c, " ", s.name()))
				}
			}
		}
	}
	got := slices.Concat(order(Options{Rounds: 3}), order(Options{Rounds: 3, Part: results.GroupPart}), order(Options{Rounds: 3, Part: results.ClusterPart}),
		order(Options{Rounds: 3, Part: results.TransactionPart}), order(Options{Rounds: 3, Part: results.TenantPart}), order(Options{Rounds: 3, Part: results.MirrorPart}),
		order(Options{Rounds: 3, Part: results.StreamsPart}))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, slices.Compact(want)) {
		t.Errorf("the plan has %q, want %q", got, want)
	}
}

func TestGroupsAndCompactionRunOnlyInTheirOwnPart(t *testing.T) {
	wantOrder(t, Options{Rounds: 1, Only: regexp.MustCompile("groups|compaction")})
	wantOrder(t, Options{Rounds: 1, Part: results.GroupPart, Contenders: alone},
		"1 millrace compaction", "1 millrace groups/classic", "1 millrace groups/consumer")
}

func TestNoFailoverCoolsAClusterBeforeItsSpeedIsMeasured(t *testing.T) {
	o := Options{Rounds: 2, Part: results.ClusterPart, Contenders: pair, Only: regexp.MustCompile("latency|kill-leader")}
	wantOrder(t, o,
		"1 kafka-default cluster-latency", "1 millrace cluster-latency", "2 millrace cluster-latency", "2 kafka-default cluster-latency",
		"1 millrace failover/kill-leader", "2 millrace failover/kill-leader", "2 kafka-default failover/kill-leader")
	if brokers := brokersAtOnce(plan(&o)); brokers != 6 {
		t.Errorf("it plans for %d brokers at once", brokers)
	}
}

func TestEagerKafkaWaitsUntilTheOtherClustersAreGone(t *testing.T) {
	o := Options{Rounds: 2, Part: results.TransactionPart, Only: regexp.MustCompile("many")}
	wantOrder(t, o, "1 kafka-default transactions/many", "1 millrace transactions/many", "2 millrace transactions/many",
		"2 kafka-default transactions/many", "1 kafka-eager transactions/many", "2 kafka-eager transactions/many")
	if brokers := brokersAtOnce(plan(&o)); brokers != 6 {
		t.Errorf("it plans for %d brokers at once", brokers)
	}
}

func TestQuotasAreMeasuredOnceAndMillraceStartsAfreshForThem(t *testing.T) {
	o := Options{Rounds: 2, Part: results.TenantPart, Only: regexp.MustCompile("quota/deaf|neighbour/obedient")}
	wantOrder(t, o, "1 kafka-default neighbour/obedient", "1 millrace neighbour/obedient",
		"2 millrace quota/deaf", "2 millrace neighbour/obedient", "2 kafka-default neighbour/obedient", "2 kafka-default quota/deaf")
}

func TestCopiersTakeTurnsBetweenTheSameTwoBrokers(t *testing.T) {
	o := Options{Rounds: 2, Part: results.MirrorPart, Only: regexp.MustCompile("lag/50ms")}
	wantOrder(t, o, "1 mirrormaker mirror-lag/50ms-none", "1 millrace-mirror mirror-lag/50ms-none",
		"2 millrace-mirror mirror-lag/50ms-none", "2 mirrormaker mirror-lag/50ms-none")
	if sessions := plan(&o); len(sessions) != 2 || !sessions[0].again || !sessions[0].freezes() {
		t.Errorf("the brokers do not last from round to round: %+v", sessions)
	}
}

func TestStreamProcessorsTakeTurnsOnTheSameBroker(t *testing.T) {
	o := Options{Rounds: 2, Part: results.StreamsPart, Only: regexp.MustCompile("count/disk")}
	wantOrder(t, o, "1 kafka-streams streams-count/disk", "1 millrace-streams streams-count/disk",
		"2 millrace-streams streams-count/disk", "2 kafka-streams streams-count/disk")
	if sessions := plan(&o); len(sessions) != 2 || !sessions[0].again || !sessions[0].freezes() {
		t.Errorf("the broker does not last from round to round: %+v", sessions)
	}
}

func TestCasesNameTheirPart(t *testing.T) {
	for only, want := range map[string]results.Part{
		"": results.LogPart, "bulk": results.LogPart, "nothing": results.LogPart, "tls/bulk": results.TenantPart, "failover": results.ClusterPart,
	} {
		if got := PartWith(regexp.MustCompile(only)); got != want {
			t.Errorf("%q is in part %q, want %q", only, got, want)
		}
	}
}

func TestContendersTakeTurnsAtGoingFirst(t *testing.T) {
	wantOrder(t, Options{Rounds: 2, Only: regexp.MustCompile("single")},
		"1 kafka-default single", "1 kafka-fsync single", "1 millrace single",
		"2 millrace single", "2 kafka-fsync single", "2 kafka-default single")
	wantOrder(t, Options{Rounds: 2, Only: regexp.MustCompile("single"), Contenders: alone, Base: "old"},
		"1 millrace single", "1 millrace single base", "2 millrace single base", "2 millrace single")
}

func TestStoredDataIsKeptForOneStretchAndCountedOnce(t *testing.T) {
	o := Options{Rounds: 2, Only: regexp.MustCompile("stored|wide"), Scale: 1}
	wantOrder(t, o, "1 millrace wide",
		"1 millrace stored/1GB", "1 millrace stored/30GB", "2 millrace stored/30GB", "2 millrace stored/1GB", "2 millrace wide")
	if kept := diskNeeded(&o, plan(&o)) - diskNeeded(&o, nil); kept != 31e9 {
		t.Errorf("it plans to keep %d bytes", kept)
	}
}

func TestImagesNeedMounts(t *testing.T) {
	o := Options{Rounds: 1, Only: regexp.MustCompile("bulk"), Contenders: []results.Contender{results.Millrace, results.MillraceXFS}}
	wantOrder(t, o, "1 millrace bulk", "1 millrace-xfs bulk")
	o.NoMounts = errors.New("not root")
	wantOrder(t, o, "1 millrace bulk")
}
