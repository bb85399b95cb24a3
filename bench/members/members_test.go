package members

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/bench/internal/testnode"
)

func newConfig(t *testing.T, protocol Protocol) Config {
	t.Helper()
	cfg := Config{Addr: testnode.Start(t, 0), Group: "g", Topic: "t", Protocol: protocol, Heartbeat: 20 * time.Millisecond}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(cfg.Addr))
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	if _, err := admin.CreateTopic(t.Context(), 23, 1, nil, cfg.Topic); err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestGroupSettlesAndCommits(t *testing.T) {
	for _, protocol := range []Protocol{Classic, Consumer} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			err := Run(t.Context(), newConfig(t, protocol), func(g *Group) error {
				_, formed := g.Join(5)
				_, joined := g.Join(1)
				_, left := g.Leave()
				commits, committed := g.Commit(20 * time.Millisecond)
				if len(commits.Times) < 5 {
					t.Errorf("five members made %d commits", len(commits.Times))
				}
				if err := g.checkOffsets(make([]int64, g.partitions)); err == nil {
					t.Error("offsets that were never committed pass the check")
				}
				return errors.Join(formed, joined, left, committed)
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLedgerRefusesASecondOwner(t *testing.T) {
	l := newLedger(2)
	if err := l.hold(0, holding{1, []int32{0, 1}}); err != nil {
		t.Fatal(err)
	}
	for p, want := range map[int32]string{1: "member 0 still has", 2: "partition 2, of 2"} {
		if err := l.hold(1, holding{1, []int32{p}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("partition %d: error %v, want %q", p, err, want)
		}
	}
}

func TestSettledMeansAllOwnedEvenlyInOneEpoch(t *testing.T) {
	l := newLedger(4)
	settled := l.expect([]int{0, 1}, nil)
	for i, step := range []struct {
		member int
		holding
	}{
		{0, holding{1, []int32{0, 1, 2}}},
		{1, holding{1, []int32{3}}},
		{0, holding{1, []int32{0, 1}}},
		{1, holding{2, []int32{2, 3}}},
		{0, holding{2, []int32{0, 1}}},
	} {
		if err := l.hold(step.member, step.holding); err != nil || (len(settled) == 1) != (i == 4) {
			t.Fatalf("after step %d: error %v, settled %v, and %v", i, err, len(settled) == 1, l)
		}
	}
}
