package mirror

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestALateCommitOfTheMirrorsDoesNotUndoAPromotions(t *testing.T) {
	source, target := twoSites(t)
	source.create("orders", 1)
	source.produce("orders", 0, "a", "b", "c")
	run := startMirror(source, target)
	target.awaitCopy(source, "orders", 0)
	run.stop()

	all, pairs := regexp.MustCompile(""), []Pair{{"orders", "orders"}}
	mirror := newOffsetCopier(source.Side, target.Side, all)
	mirror.onlyFollowing = true
	defer mirror.close()
	source.commit("g", "orders", 1)
	theirs, err := mirror.read(source.ctx, pairs)
	must(t, err)
	var late map[string]kadm.Offsets
	target.until("1 commit", func() string {
		late, _ = mirror.plan(target.ctx, theirs, []string{"g"}, pairs) // The coordinator may be loading.
		if len(late["g"]) == 0 {
			return "none"
		}
		return "1 commit"
	})

	source.commit("g", "orders", 3)
	target.set("orders", StateSetting, Sealed)
	target.until("copied", func() string {
		if _, err := CopyOffsets(target.ctx, source.Side, target.Side, all, pairs); err != nil {
			return err.Error()
		}
		return "copied"
	})
	for _, state := range []string{Sealed, ""} {
		target.set("orders", StateSetting, state)
		must(t, mirror.commit(target.ctx, late, new(Offsets)))
		offsets, err := target.Admin.FetchOffsets(target.ctx, "g")
		must(t, err)
		if o, _ := offsets.Lookup("orders", 0); o.At != 3 || o.LeaderEpoch != -1 {
			t.Fatalf("in the state %q, the group is at %+v", state, o.Offset)
		}
	}
}

func TestGroupsThatComeAndGoAreForgotten(t *testing.T) {
	source, _ := twoSites(t)
	source.create("orders", 1)
	source.commit("lasting", "orders", 7)
	c := groupClient{side: source.Side}
	defer c.close()

	const rounds, each = 20, 64
	served := map[*kadm.Client]int{}
	for round := range rounds {
		groups := []string{"lasting"}
		for i := range each {
			groups = append(groups, fmt.Sprint("passing-", round, "-", i))
		}
		if o, _ := c.offsets(source.ctx, groups)["lasting"].Fetched.Lookup("orders", 0); o.At != 7 {
			t.Fatalf("in round %d, the lasting group is at %+v", round, o)
		}
		served[c.admin] += each
	}
	for _, groups := range served {
		if groups > spareNames+4*each || len(served) > rounds*each/spareNames {
			t.Fatalf("one of %d clients was asked about %d groups", len(served), groups)
		}
	}
}

func TestTopicsThatComeAndGoAreForgotten(t *testing.T) {
	source, _ := twoSites(t)
	source.create("orders", 1)
	source.commit("lasting", "orders", 7)
	c := groupClient{side: source.Side}
	defer c.close()

	c.offsets(source.ctx, []string{"lasting"})
	if !c.met[groupOrTopic{topic: "orders"}] {
		t.Fatalf("the client has met only %v", c.met)
	}
	first := c.admin
	for i := range 2 * spareNames {
		c.met[groupOrTopic{topic: fmt.Sprint("deleted-", i)}] = true
	}
	if c.offsets(source.ctx, []string{"lasting"}); c.admin == first || len(c.met) != 2 {
		t.Fatalf("the client remembers %d names", len(c.met))
	}
}
