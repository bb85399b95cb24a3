package settings

import (
	"testing"
	"time"
)

func TestClusterSettings(t *testing.T) {
	node := Static{}.Node()
	if node.Replication != (Replication{4 * time.Second, 20 * time.Millisecond, 256 << 10, 32}) ||
		node.Quorum != (Quorum{100 * time.Millisecond, 1500 * time.Millisecond, 500 * time.Millisecond, 3}) ||
		node.Balance != (Balance{true, 3 * time.Second}) || !node.NearFollowers || !node.ControlledShutdown {
		t.Errorf("defaults: %+v", node)
	}
	node = mustStatic(t, map[string]string{
		"replica.selector.class": leaderSelector, "controlled.shutdown.enable": "false",
		"auto.leader.rebalance.enable": "false", "leader.imbalance.check.interval.seconds": "5m",
	}).Node()
	if node.Balance != (Balance{false, 5 * time.Minute}) || node.NearFollowers || node.ControlledShutdown {
		t.Errorf("got %+v", node)
	}
}

func TestCatchUpRateIsTheLesserOfTwo(t *testing.T) {
	for want, l := range map[int64]Layers{
		100 << 20: {},
		5:         {Cluster: Values{followerRate: "5"}},
		1 << 30:   {Broker: Values{leaderRate: "1073741824"}, Cluster: Values{leaderRate: "5", followerRate: "2147483648"}},
	} {
		if got := l.CatchUpRate(); got != want {
			t.Errorf("%+v: got %d, want %d", l, got, want)
		}
	}
}

func TestOneNodeCannotDecideWhatBearsOnSafety(t *testing.T) {
	own := Values{MinInSync: "3", UncleanElection: "true"}
	for _, e := range (Layers{Broker: own, Static: mustStatic(t, own)}).Describe(Topics, StoredOnly) {
		if e.Source != FromDefault || *e.Value != e.Default {
			t.Errorf("%s is %s, from %d", e.Name, *e.Value, e.Source)
		}
	}
}
