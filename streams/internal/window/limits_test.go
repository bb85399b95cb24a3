package window

import (
	"errors"
	"math"
	"testing"

	"millrace/streams/internal/state"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newStore() *state.Store { return state.NewStore(state.NewMemory()) }

func TestWindowsAtTheEndOfTime(t *testing.T) {
	const last = math.MaxInt64
	key, store, spec := []byte("k"), newStore(), Spec{Size: 3, Advance: 1, Grace: 1, Final: true}
	f := must(OpenFixed(store, spec))
	f.Advance(last)
	first, open, closed := f.Windows(last)
	if first != last-2 || open != 3 || closed != 0 {
		t.Fatalf("Windows = %d, %d, %d", first, open, closed)
	}
	if _, open, closed := f.Windows(0); open != 0 || closed != 1 {
		t.Fatalf("time 0 is in %d open and %d closed windows", open, closed)
	}
	f.Put(Result{Key: key, Span: Span{Start: last}, Time: last})
	if err := store.Commit(state.Checkpoint{}); err != nil {
		t.Fatal(err)
	}
	if got := must(QueryFixed(store.Backend(), spec, key)); len(got) != 1 || got[0].Span != (Span{last, last}) {
		t.Fatalf("got %+v", got)
	}
}

func TestSessionsAndJoinsAtTheEndOfTime(t *testing.T) {
	const last = math.MaxInt64
	key := []byte("k")
	s := must(OpenSessions(newStore(), Spec{Gap: 10}))
	s.Put(key, must(s.Find(key, last)), nil)
	if m := must(s.Find(key, last-10)); m.Span != (Span{last - 10, last}) || len(m.Parts) != 1 {
		t.Fatalf("got %+v", m)
	}

	j, partners := must(OpenJoin(newStore(), JoinSpec{Within: 10})), 0
	if err := j.Put(Right, Record{Key: key, Time: last}); err != nil {
		t.Fatal(err)
	}
	must(j.Match(Left, key, last-1, func(Record) bool {
		partners++
		return true
	}))
	if partners != 1 {
		t.Fatalf("%d partners", partners)
	}
}

func TestDamagedRowsAreErrors(t *testing.T) {
	early := "\x00\x00\x00\x00\x00\x00\x00\x01"
	for _, row := range []string{"w\x01", "w" + early + "k", "t" + early, "x" + early, "u" + early, "L" + early} {
		store := newStore()
		f, s := must(OpenFixed(store, Spec{Size: 1, Advance: 1, Final: true})), must(OpenSessions(store, Spec{Gap: 1}))
		j := must(OpenJoin(store, JoinSpec{Within: 1}))
		store.Put([]byte(row), nil)
		f.Advance(100)
		s.Advance(100)
		j.latest[Left] = 100
		var err error
		for range 2 {
			err = errors.Join(err, f.Sweep(func(Result) {}), s.Sweep(func(Result) {}), j.Sweep(func(Record) {}))
		}
		if !errors.Is(err, errDamaged) {
			t.Errorf("row %q: %v", row, err)
		}
	}
}
