package group

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/netio"
)

const (
	groupID          = "g"
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = 30 * time.Second
	initialWait      = 3 * time.Second
	retention        = 24 * time.Hour
	retentionCheck   = 10 * time.Minute
)

// A rig is a Coordinator with a host and a loop of its own, on a virtual clock.
type rig struct {
	testing.TB
	netio.Driver // Only the methods below are ever called.
	c            *Coordinator
	loop         *netio.Loop
	elapsed      time.Duration
	rand         *rand.Rand
	client       Client // Who sends the next request.

	limits   settings.Groups
	settings settings.Group
	budget   Budget
	image    *metadata.Image
	topics   uint16 // Ever created.

	log      []batch.Record
	maxBatch int
	busy     func() bool // Whether to refuse an append.
	busyErr  *kerr.Error
	// While holding, nothing commits.
	holding bool
	held    []func(*kerr.Error)

	enlistments []enlistment // Unanswered, the oldest first.
}

func newRig(t testing.TB, adjust ...func(*rig)) *rig {
	r := &rig{
		TB: t, rand: rand.New(rand.NewPCG(1, 2)), image: metadata.Empty(), maxBatch: 1 << 20,
		client: Client{ID: "app", Host: "/127.0.0.1"},
		limits: settings.Groups{
			MinSessionTimeout: 6 * time.Second, MaxSessionTimeout: 30 * time.Minute, InitialRebalanceDelay: initialWait,
			MaxSize: 1000, ConsumerMaxSize: 1000, Assignors: []string{"uniform", "range"}, MigrationPolicy: "bidirectional",
			OffsetsRetention: retention, OffsetsRetentionCheck: retentionCheck, MaxOffsetMetadata: 4096,
		},
		settings: settings.Group{SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second},
	}
	for _, f := range adjust {
		f(r)
	}
	r.loop = netio.NewLoop(r)
	r.c = r.load(nil, &r.budget)
	r.c.Start()
	r.change(&metadata.RegisterBroker{ID: 1})
	r.createTopic("a", 4)
	r.createTopic("b", 2)
	t.Cleanup(r.checkAndClose)
	return r
}

func (r *rig) Reap()             {}
func (r *rig) Wake()             {}
func (r *rig) Spawn(work func()) { work() }

func (r *rig) Clock() (time.Time, time.Duration) {
	return time.Unix(1_800_000_000, 0).Add(r.elapsed), r.elapsed
}

func (r *rig) Image() *metadata.Image         { return r.image }
func (r *rig) Settings(string) settings.Group { return r.settings }

func (r *rig) Random(p []byte) {
	for i := range p {
		p[i] = byte(r.rand.Uint32())
	}
}

func (r *rig) Append(records []batch.Record) *kerr.Error {
	size := 0
	for _, record := range records {
		size += len(record.Key) + len(record.Value)
	}
	switch {
	case size > r.maxBatch:
		return kerr.RecordListTooLarge
	case r.busy != nil && r.busy():
		return cmp.Or(r.busyErr, kerr.CoordinatorNotAvailable)
	}
	r.log = append(r.log, records...)
	return nil
}

func (r *rig) MaxBytes() int { return r.maxBatch }

func (r *rig) Committed(then func(*kerr.Error)) {
	if r.holding {
		r.held = append(r.held, then)
	} else {
		then(nil)
	}
}

// release ends the wait of all that is held.
func (r *rig) release(err *kerr.Error) {
	held := r.held
	r.held = nil
	for _, then := range held {
		then(err)
	}
}

// pass runs the loop for a time.
func (r *rig) pass(d time.Duration) {
	for end := r.elapsed + d; ; {
		sleep := r.loop.Turn()
		if sleep != 0 && r.elapsed == end {
			return
		}
		if sleep == netio.Forever {
			sleep = d
		}
		r.elapsed = min(r.elapsed+sleep, end)
	}
}

func (r *rig) change(record metadata.Record) {
	r.Helper()
	draft := r.image.Edit()
	if err := draft.Apply(record); err != nil {
		r.Fatal(err)
	}
	r.image = draft.Freeze()
	r.c.TopicsChanged()
}

func placement(partitions int) metadata.Placement {
	return metadata.Placement{Replicas: slices.Repeat([][]int32{{1}}, partitions), Limit: 1 << 20}
}

func (r *rig) createTopic(name string, partitions int) {
	r.topics++
	r.change(&metadata.CreateTopic{Name: name, ID: metadata.TopicID{byte(r.topics), byte(r.topics >> 8), 1}, Placement: placement(partitions)})
}

func (r *rig) growTopic(name string, more int) {
	t := r.image.Topic(name)
	r.change(&metadata.AddPartitions{ID: t.ID, From: int32(len(t.Partitions)), Placement: placement(more)})
}

func (r *rig) deleteTopic(name string) { r.change(&metadata.DeleteTopic{ID: r.image.Topic(name).ID}) }

func (r *rig) load(log []batch.Record, budget *Budget) *Coordinator {
	r.Helper()
	c := New(Config{Loop: r.loop, Host: r, Limits: r.limits, Budget: budget})
	for _, record := range log {
		if err := c.Load(record); err != nil {
			r.Fatal(err)
		}
	}
	return c
}

// restart replaces the coordinator with one that loads a compacted log.
func (r *rig) restart() {
	r.Helper()
	r.checkAndClose()
	r.log = compact(r.log, r.rand, r.rand.Float64())
	r.c = r.load(r.log, &r.budget)
	r.c.Start()
}

// compact drops each replaced record with some chance, and likewise each tombstone
// that has nothing left to delete.
func compact(log []batch.Record, rand *rand.Rand, chance float64) (kept []batch.Record) {
	last, present := map[string]int{}, map[string]bool{}
	for i, record := range log {
		last[string(record.Key)] = i
	}
	for i, record := range log {
		key := string(record.Key)
		if needless := i < last[key] || record.Value == nil && !present[key]; !needless || rand.Float64() >= chance {
			kept, present[key] = append(kept, record), record.Value != nil
		}
	}
	return kept
}

// checkAndClose ends every test: the log, however compacted, must load to the live
// state, and a closed coordinator must hold no memory and no timer.
func (r *rig) checkAndClose() {
	r.Helper()
	if r.c.closed {
		return
	}
	for _, chance := range []float64{0, 0.5, 0.9, 1} {
		loaded := r.load(compact(r.log, r.rand, chance), nil)
		r.equal("groups after loading", loaded.groupIDs(), r.c.groupIDs())
		r.equal("producers after loading", len(loaded.transactions), len(r.c.transactions))
		for id, live := range r.c.transactions {
			r.equal("a transaction's offsets after loading", loaded.transactions[id].places, live.places)
			r.equal("its serial", loaded.transactions[id].serial, live.serial)
		}
		for id, live := range r.c.groups {
			if got, want := dump(&loaded.groups[id].stored), dump(&live.stored); got != want {
				r.Fatalf("group %q loads from a log compacted by %v as\n%s\nbut is\n%s", id, chance, got, want)
			}
		}
	}
	r.c.Close()
	r.pass(0)
	r.equal("bytes in use after closing", r.budget.Used(), int64(0))
	r.equal("time to the next timer after closing", r.loop.Turn(), netio.Forever)
}

// dump spells out a group, indexes and all. It does not tell nil from empty.
func dump(g *state.Group) string { return string(appendDump(nil, reflect.ValueOf(g))) }

func appendDump(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return append(b, "nil"...)
		}
		return appendDump(b, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			b = appendDump(append(b, " "+v.Type().Field(i).Name+":"...), v.Field(i))
		}
		return append(b, ';')
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return fmt.Appendf(b, "%x", v.Bytes())
		}
		for i := range v.Len() {
			b = append(appendDump(b, v.Index(i)), ',')
		}
		return b
	case reflect.Map:
		var entries []string
		for key, value := range v.Seq2() {
			entries = append(entries, string(appendDump(append(appendDump(nil, key), '='), value)))
		}
		slices.Sort(entries)
		return fmt.Append(b, entries)
	}
	return fmt.Append(b, v)
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) want(what string, got int16, want *kerr.Error) {
	r.Helper()
	if got != code(want) {
		r.Fatalf("%s: got %v, want %v", what, kerr.ErrorForCode(got), kerr.ErrorForCode(code(want)))
	}
}

// unchanged checks that a refused request stores nothing and keeps nothing.
func (r *rig) unchanged(request func()) {
	r.Helper()
	records, used := len(r.log), r.budget.Used()
	request()
	r.equal("records after a refusal", len(r.log), records)
	r.equal("bytes in use after a refusal", r.budget.Used(), used)
}

// A future is an answer that may not have come yet.
type future[R any] struct {
	r       *rig
	arrived bool
	resp    R
}

func ask[R any](r *rig, send func(done func(R))) *future[R] {
	f := &future[R]{r: r}
	send(func(resp R) {
		if f.arrived {
			r.Fatalf("a second answer: %+v", resp)
		}
		f.arrived, f.resp = true, resp
	})
	r.pass(0)
	return f
}

func (f *future[R]) get() R {
	f.r.Helper()
	if !f.arrived {
		f.r.Fatalf("no %T has come", f.resp)
	}
	return f.resp
}

func (f *future[R]) wantParked() {
	f.r.Helper()
	if f.arrived {
		f.r.Fatalf("an early answer: %+v", f.resp)
	}
}
