package auth

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"millrace/netio"
	"millrace/netio/simio"
)

func hostNumber(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
}

func sourceNumber(i int) Source { return SourceOf(hostNumber(i)) }

// simulated returns a loop that runs only while the world does.
func simulated(t *testing.T) (*simio.World, *netio.Loop) {
	world := simio.NewWorld(simio.Config{Seed: 1})
	t.Cleanup(world.Close)
	return world, must(world.NewMachine(hostNumber(1)).Boot().NewLoop(netio.LoopConfig{Name: "auth"}))
}

func TestOneHostIsOneSource(t *testing.T) {
	for host, source := range map[string]string{"10.0.0.1": "10.0.0.1", "::ffff:10.0.0.1": "10.0.0.1", "2001:db8::1:2:3:4": "2001:db8::/64"} {
		want(t, host, SourceOf(netip.MustParseAddr(host)).String(), source)
	}
}

func TestDelaysGrowForTheGuesserAloneAndAreForgotten(t *testing.T) {
	f, guesser := Failures{Base: 100 * time.Millisecond}, sourceNumber(1)
	for i, millis := range []int{100, 100, 100, 100, 200, 400, 800, 1600, 3200, 3200} {
		want(t, fmt.Sprint("failure ", i), f.Delay(0, guesser, "alice", true), time.Duration(millis)*time.Millisecond)
	}
	want(t, "alice from elsewhere", f.Delay(0, sourceNumber(2), "alice", false), 0)
	want(t, "bob from the same address", f.Delay(0, guesser, "bob", false), 0)
	want(t, "a right guess", f.Delay(0, guesser, "alice", false), 3200*time.Millisecond)
	want(t, "the login after that", f.Delay(0, guesser, "alice", false), 0)
	want(t, "a failure a minute later", f.Delay(generationLength, guesser, "bob", true), 3200*time.Millisecond)
	want(t, "a failure after two quiet minutes", f.Delay(3*generationLength, guesser, "bob", true), f.Base)
}

func TestFailuresAreBoundedInDelayAndMemory(t *testing.T) {
	f, longest := Failures{Base: time.Second}, time.Duration(0)
	for i := range 3 * generationEntries {
		longest = max(longest, f.Delay(0, sourceNumber(1), fmt.Sprint(i), true))
	}
	want(t, "the longest delay", longest, longestDelay)
	want(t, "too much is remembered", len(f.recent)+len(f.older) > 2*(generationEntries+1), false)
}

func TestFullLobbyEvictsTheOldestOfTheLargestParty(t *testing.T) {
	lobby := Lobby[string]{Limit: 3}
	var evictions []string
	for _, c := range []string{"a1", "b1", "b2", "b3", "c1", "d1"} {
		if evicted, full := lobby.Enter(c, sourceNumber(int(c[0]))); full {
			evictions = append(evictions, evicted)
		}
	}
	want(t, "the evictions", fmt.Sprint(evictions), "[b1 b2 a1]")
	for _, c := range []string{"a1", "b3", "c1", "d1"} {
		lobby.Leave(c)
	}
	want(t, "what is left", len(lobby.guests)+len(lobby.parties), 0)
}

func TestSourcesTakeTurnsAtTheHasher(t *testing.T) {
	world, loop := simulated(t)
	h, users := NewHasher(loop), directoryOf("alice", "pencil")
	var done []int
	add := func(source int) (*Hashing, bool) {
		x := &Hashing{Exchange: NewExchange(Plain, sameRandom), Source: sourceNumber(source)}
		x.Done = func() {
			wantErr(t, "the login", x.Exchange.Result.Err, nil)
			done = append(done, source)
		}
		want(t, "the step on the loop", x.Exchange.Step(users, []byte("\x00alice\x00pencil")), Unhashed)
		return x, h.Add(x)
	}
	running, _ := add(3)
	flood := 0
	for _, ok := add(1); ok; _, ok = add(1) {
		flood++
	}
	want(t, "the flood's share", flood, maxWaiting/2)
	waiting, _ := add(3)
	_, ok := add(2)
	want(t, "another source has room", ok, true)
	h.Cancel(running)
	h.Cancel(waiting)

	world.RunUntil(func() bool { return h.hashed == nil }, time.Minute)
	want(t, "passwords checked", len(done), flood+1)
	want(t, "the other source's place", slices.Index(done, 2), 1)
	want(t, "what is left", len(h.turns)+len(h.bySource)+h.waiting, 0)
}
