package state_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"millrace/streams/internal/state"
	"millrace/streams/ondisk"
)

func eachStorage(t *testing.T, test func(t *testing.T, storage state.Storage, durable bool)) {
	t.Run("memory", func(t *testing.T) { test(t, state.Memory(), false) })
	t.Run("disk", func(t *testing.T) { test(t, ondisk.Dir(t.TempDir()), true) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A model is a Store beside the maps that say what it should hold.
type model struct {
	t         *testing.T
	rng       *rand.Rand
	name      string
	partition int32
	store     *state.Store

	committed, current map[string]string
	at                 state.Checkpoint
}

type reader interface {
	Scan(from, to []byte, visit func(key, value []byte) bool) error
}

func (m *model) open(instance state.Instance) {
	b, err := instance.Open(m.name, m.partition)
	must(m.t, err)
	m.store, m.current = state.NewStore(b), maps.Clone(m.committed)
	m.checkAll()
}

func (m *model) forget() {
	m.committed, m.current, m.at = map[string]string{}, map[string]string{}, state.Checkpoint{}
}

// key favours keys that are empty, prefixes of each other, or at the ends of the order.
func (m *model) key() []byte {
	key := make([]byte, m.rng.IntN(6))
	for i := range key {
		key[i] = "\x00\x01a\xff"[m.rng.IntN(4)]
	}
	if m.rng.IntN(50) == 0 {
		key = slices.Concat(key, make([]byte, 130))
	}
	return key
}

func (m *model) put(key []byte) {
	sizes := []int{0, 1, 8, 8, 8, 8, 40, 127, 128, 300, m.rng.IntN(600), m.rng.IntN(1 << m.rng.IntN(18))}
	value := make([]byte, sizes[m.rng.IntN(len(sizes))])
	copy(value, fmt.Sprint(m.rng.Int()))
	m.store.Put(key, value)
	m.current[string(key)] = string(value)
	clear(value)
}

func (m *model) delete(key []byte) {
	m.store.Delete(key)
	delete(m.current, string(key))
}

func (m *model) get(key []byte) {
	got, found, err := m.store.Get(key)
	if want, ok := m.current[string(key)]; err != nil || found != ok || found != (got != nil) || string(got) != want {
		m.t.Fatalf("Get(%q) = %.20q, %v, %v; want %.20q, %v", key, got, found, err, want, ok)
	}
}

func (m *model) query(key []byte) {
	got, found, err := m.store.Backend().Get([]byte("dst"), key)
	if want, ok := m.committed[string(key)]; err != nil || found != ok || string(got) != "dst"+want {
		m.t.Fatalf("the backend's Get(%q) = %.20q, %v, %v; want %.20q, %v", key, got, found, err, want, ok)
	}
}

// scan checks a Scan that stops after limit keys, and calls each at every key.
func (m *model) scan(r reader, holds map[string]string, from, to []byte, limit int, each func(key []byte)) {
	var want, got []string
	for key := range holds {
		if key >= string(from) && (to == nil || key < string(to)) {
			want = append(want, key)
		}
	}
	slices.Sort(want)
	want = want[:min(limit, len(want))]
	must(m.t, r.Scan(from, to, func(key, value []byte) bool {
		if value == nil || string(value) != holds[string(key)] {
			m.t.Fatalf("Scan has %q = %.20q, want %.20q", key, value, holds[string(key)])
		}
		got = append(got, string(key))
		each(key)
		return len(got) < limit
	}))
	if !slices.Equal(got, want) {
		m.t.Fatalf("Scan(%q, %q) visited\n%q, want\n%q", from, to, got, want)
	}
}

func (m *model) scanSome(each func(key []byte)) {
	to := m.key()
	if m.rng.IntN(4) == 0 {
		to = nil
	}
	m.scan(m.store, m.current, m.key(), to, 1+m.rng.IntN(1<<m.rng.IntN(9)), each)
}

func (m *model) checkAll() {
	m.scan(m.store, m.current, nil, nil, len(m.current)+1, m.get)
	m.scan(m.store.Backend(), m.committed, nil, nil, len(m.committed)+1, m.query)
	if at := m.store.Backend().Checkpoint(); at != m.at {
		m.t.Fatalf("the checkpoint is %+v, want %+v", at, m.at)
	}
}

// commit replays the Changes as a restore would, so a wrong changelog shows.
func (m *model) commit() {
	seen := map[string]bool{}
	for _, c := range m.store.Changes() {
		if seen[string(c.Key)] || c.Key == nil {
			m.t.Fatalf("the change of %q is repeated or has a null key", c.Key)
		}
		seen[string(c.Key)] = true
		m.committed[string(c.Key)] = string(c.Value)
		if c.Value == nil {
			delete(m.committed, string(c.Key))
		}
	}
	if !maps.Equal(m.committed, m.current) || (m.store.DirtyBytes() > 0) != (len(seen) > 0) {
		m.t.Fatalf("%d changes of %d bytes do not account for the writes", len(seen), m.store.DirtyBytes())
	}
	m.at = state.Checkpoint{TopicID: [16]byte{15: 1}, Offset: m.at.Offset + int64(len(seen)), Time: time.Unix(0, m.rng.Int64()).UTC()}
	must(m.t, m.store.Commit(m.at))
}

func (m *model) step() {
	switch n := m.rng.IntN(1000); {
	case n < 600:
		m.put(m.key())
	case n < 700:
		m.delete(m.key())
	case n < 850:
		m.get(m.key())
	case n < 930:
		m.query(m.key())
	case n < 960:
		m.scanSome(m.get)
	case n < 965:
		m.scanSome(m.put)
	case n < 975:
		m.scanSome(m.delete)
	case n < 992:
		m.commit()
	case n < 997:
		m.store.Abort()
		m.current = maps.Clone(m.committed)
	default:
		m.checkAll()
	}
}

func TestStoresMatchAModel(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			eachStorage(t, func(t *testing.T, storage state.Storage, durable bool) {
				rng := rand.New(rand.NewPCG(seed, 0))
				// Neighbours, which must not see each other's keys.
				models := []*model{{name: "a"}, {name: "a", partition: 1}, {name: "a\x00"}}
				for _, m := range models {
					m.t, m.rng = t, rng
					m.forget()
				}
				for range 4 {
					runInstance(t, storage, models, durable)
				}
			})
		})
	}
}

func runInstance(t *testing.T, storage state.Storage, models []*model, durable bool) {
	instance, err := storage.Open("app")
	must(t, err)
	for _, m := range models {
		m.open(instance)
	}
	for range 2500 {
		for _, m := range models {
			m.step()
		}
	}
	reset := models[models[0].rng.IntN(len(models))]
	reset.store.Abort()
	must(t, reset.store.Backend().Reset())
	reset.forget()
	for _, m := range models {
		m.checkAll()
		must(t, m.store.Backend().Close())
		if !durable {
			m.forget()
		}
	}
	must(t, instance.Close())
}

func TestQueriesSeeWholeCommitsUntilTheStoreCloses(t *testing.T) {
	const keys = 100
	eachStorage(t, func(t *testing.T, storage state.Storage, _ bool) {
		instance, err := storage.Open("app")
		must(t, err)
		b, err := instance.Open("counts", 0)
		must(t, err)
		store := state.NewStore(b)
		commit := func(round int) {
			for key := range byte(keys) {
				store.Put([]byte{key}, []byte(strings.Repeat("x", round)))
			}
			must(t, store.Commit(state.Checkpoint{Offset: int64(round)}))
		}
		commit(0)
		var readers sync.WaitGroup
		for range 2 {
			readers.Go(func() { readUntilClosed(t, b, keys) })
		}
		for round := range 200 {
			commit(round)
		}
		must(t, b.Close())
		must(t, instance.Close())
		readers.Wait()

		_, _, err = b.Get(nil, nil)
		for _, err := range []error{err, b.Apply(nil, state.Checkpoint{}), b.Reset()} {
			if !errors.Is(err, state.ErrClosed) {
				t.Errorf("got %v from a closed backend", err)
			}
		}
	})
}

func readUntilClosed(t *testing.T, b state.Backend, keys int) {
	for {
		var values [][]byte
		err := b.Scan(nil, nil, func(_, value []byte) bool {
			values = append(values, bytes.Clone(value))
			return true
		})
		if errors.Is(err, state.ErrClosed) {
			return
		}
		if err != nil || len(values) != keys || len(slices.CompactFunc(values, bytes.Equal)) != 1 {
			t.Errorf("a scan saw part of a commit: %q, %v", values, err)
			return
		}
	}
}
