package group

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"millrace/coordinator/group/state"
)

// A fleet is the clients of one group, and the things that happen to them.
type fleet struct {
	*rig
	clients []client
	started int
	classic float64 // The share of clients that speak it.
}

// GROUP_SEEDS runs more histories than the default.
func TestNoPartitionEverHasTwoOwnersAndAllEndWithOne(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("GROUP_SEEDS"))
	for seed := range max(seeds, 40) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			f := &fleet{classic: []float64{0, 1, 0.5, 0.8}[seed%4]}
			f.rig = newRig(t, func(r *rig) {
				r.rand = rand.New(rand.NewPCG(uint64(seed), 0))
				r.settings.AssignmentInterval = time.Duration(r.rand.IntN(3)) * time.Second
				r.limits.MigrationPolicy = []string{"bidirectional", "upgrade"}[r.rand.IntN(4)/3]
			})
			f.busy = func() bool { return f.rand.IntN(20) == 0 }
			for range 150 {
				f.disturb()
				f.round()
			}
			f.busy = nil
			for range 300 {
				f.round()
			}
			f.wantAllOwned()
		})
	}
}

func (f *fleet) someTopics() []string {
	return slices.DeleteFunc([]string{"a", "b", "c"}, func(string) bool { return f.rand.IntN(4) == 0 })
}

func (f *fleet) start() {
	var instance *string
	if f.started++; f.rand.IntN(3) == 0 {
		instance = new(fmt.Sprint("instance", f.started))
	}
	f.add(instance, f.someTopics())
}

func (f *fleet) add(instance *string, topics []string) {
	if f.started++; f.rand.Float64() < f.classic {
		f.clients = append(f.clients, &classicClient{r: f.rig, instance: instance, topics: topics, cooperative: f.rand.IntN(2) == 0, mustJoin: true})
	} else {
		f.clients = append(f.clients, &consumerClient{r: f.rig, id: fmt.Sprint("m", f.started), instance: instance, topics: topics, pattern: f.rand.IntN(3) == 0})
	}
}

// stop ends a client, politely or not. A static one may be started again at once, with either protocol.
func (f *fleet) stop(i int) {
	c := f.clients[i]
	f.clients = slices.Delete(f.clients, i, i+1)
	if f.rand.IntN(3) > 0 {
		c.quit()
	}
	var instance *string
	switch c := c.(type) {
	case *classicClient:
		// As in Kafka, a restart would not make the group rebalance for topics that it has yet to hear of.
		if !c.mustJoin && c.join == nil && c.sync == nil {
			instance = c.instance
		}
	case *consumerClient:
		instance = c.instance
	}
	if instance != nil && f.rand.IntN(3) > 0 {
		f.add(instance, c.reads())
	}
}

func (f *fleet) disturb() {
	switch roll, anyone := f.rand.IntN(40), len(f.clients) > 0; {
	case roll < 4 && len(f.clients) < 6:
		f.start()
	case roll < 7 && anyone:
		f.stop(f.rand.IntN(len(f.clients)))
	case roll == 7 && anyone:
		f.clients[f.rand.IntN(len(f.clients))].subscribe(f.someTopics())
	case roll == 8 && f.image.Topic("c") == nil:
		f.createTopic("c", 3)
	case roll == 8:
		f.growTopic("c", 1)
	case roll == 9:
		f.restart()
	case roll == 10:
		f.commit(part{"a", f.rand.Int32N(4)}, f.rand.Int64())
	case roll == 11:
		f.deleteGroup()
	}
}

// round lets most clients take a step, and checks the owners after each.
func (f *fleet) round() {
	for _, i := range f.rand.Perm(len(f.clients)) {
		if f.rand.IntN(5) > 0 {
			f.clients[i].step()
			f.owners()
		}
	}
	f.pass(500 * time.Millisecond)
}

func (f *fleet) owners() map[state.Partition]client {
	owners := map[state.Partition]client{}
	for _, c := range f.clients {
		for _, p := range c.owns() {
			if other := owners[p.Partition]; other != nil {
				f.Fatalf("at %v, %v is owned by\n%+v and by\n%+v", f.elapsed, p, other, c)
			}
			owners[p.Partition] = c
		}
	}
	return owners
}

func (f *fleet) wantAllOwned() {
	owners := f.owners()
	for t := range f.image.Topics() {
		reads := func(c client) bool { return slices.Contains(c.reads(), t.Name) }
		for i := range t.Partitions {
			owner := owners[state.Partition{Topic: t.ID, Index: int32(i)}]
			if owner == nil && slices.ContainsFunc(f.clients, reads) || owner != nil && !reads(owner) {
				f.Fatalf("%s%d ends with owner %+v in %v:\n%s", t.Name, i, owner, f.list(nil, nil), dump(&f.c.groups[groupID].stored))
			}
		}
	}
}
