package faults

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

const (
	users = 40
	items = 100
)

// A feed writes the input. Its seed decides the records, and the test only how many there are.
// Event time advances by a millisecond with each.
type feed struct {
	t      *testing.T
	app    string
	client *kgo.Client
	dice   *rand.Rand
	start  time.Time

	events []*kgo.Record
	ranks  [users]int64
}

func (f *feed) now() time.Time { return f.start.Add(time.Duration(len(f.events)) * time.Millisecond) }

func userName(user int) string { return fmt.Sprint("user-", user) }

// flow writes so many records a second until stop is called.
func (f *feed) flow(rate int) (stop func()) {
	const burst = 5
	ctx, cancel := context.WithCancel(f.t.Context())
	var flowing sync.WaitGroup
	flowing.Go(func() {
		for tick := time.Tick(burst * time.Second / time.Duration(rate)); ctx.Err() == nil; <-tick {
			for range burst {
				f.next()
			}
		}
	})
	stop = func() {
		cancel()
		flowing.Wait()
		f.flush()
	}
	f.t.Cleanup(flowing.Wait)
	return stop
}

func (f *feed) next() {
	user := f.dice.IntN(users)
	e := event{Item: fmt.Sprint("item-", f.dice.IntN(items)), Payment: f.dice.IntN(2) == 0}
	delay := disorder
	switch roll := f.dice.IntN(100); {
	case roll == 0:
		f.write(user, f.now(), fmt.Append(nil, "no JSON ", len(f.events)))
		return
	case roll == 1:
		e.Flaw = noItem
	case roll == 2:
		e.Flaw = noTally
	case roll < 8:
		f.promote(user / 2) // The others' ranks reach a new instance by the changelog alone.
	case roll < 18:
		e.Straggler, delay = true, 3*windowSize
	}
	f.writeEvent(user, f.now().Add(-time.Duration(f.dice.Int64N(int64(delay)))), e)
}

// rankEveryone gives the table a value for each user.
func (f *feed) rankEveryone() {
	for user := range users {
		f.promote(user)
	}
	f.flush()
}

// closeWindows ends the input with an order from each user, so much later that all other windows close.
func (f *feed) closeWindows() {
	at := f.now().Add(time.Minute)
	for user := range users {
		f.writeEvent(user, at, event{Item: "last"})
	}
	f.flush()
}

func (f *feed) promote(user int) {
	f.ranks[user]++
	f.produce(ranks, user, f.now(), binary.BigEndian.AppendUint64(nil, uint64(f.ranks[user])))
}

func (f *feed) writeEvent(user int, at time.Time, e event) {
	e.ID = int64(len(f.events) + 1)
	value, _ := json.Marshal(e) // Every event has an encoding.
	f.write(user, at, value)
}

func (f *feed) write(user int, at time.Time, value []byte) {
	f.events = append(f.events, f.produce(events, user, at, value))
}

func (f *feed) produce(topic string, user int, at time.Time, value []byte) *kgo.Record {
	r := &kgo.Record{Topic: f.app + "-" + topic, Key: []byte(userName(user)), Value: value, Timestamp: at.Truncate(time.Millisecond)}
	f.client.Produce(f.t.Context(), r, func(_ *kgo.Record, err error) {
		if err != nil && f.t.Context().Err() == nil {
			f.t.Errorf("writing to %s: %v", r.Topic, err)
		}
	})
	return r
}

func (f *feed) flush() { node.Check(f.t, f.client.Flush(node.Context(f.t))) }
