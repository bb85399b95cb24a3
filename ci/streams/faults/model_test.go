package faults

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A ledger is a topic's values by key, as text.
type ledger map[string][]string

func (l ledger) add(key, value string) { l[key] = append(l[key], value) }

func (l ledger) size() (n int) {
	for _, values := range l {
		n += len(values)
	}
	return n
}

// A model is what the topology must make of an input, worked out with all of it at hand.
type model struct {
	topics map[string]ledger
	late   int64
}

// A fact is an event with what its record says.
type fact struct {
	event
	user      string
	partition int32
	at        time.Time
}

// newModel takes acknowledged records, in the order of their writing, and the table's last values.
func newModel(records []*kgo.Record, lastRanks [users]int64) *model {
	m := &model{topics: make(map[string]ledger)}
	for _, topic := range outputs {
		m.topics[topic] = make(ledger)
	}
	var facts []fact
	punctual := make(map[string][]fact)
	for _, r := range records {
		f := fact{user: string(r.Key), partition: r.Partition, at: r.Timestamp}
		if json.Unmarshal(r.Value, &f.event) != nil {
			m.topics[deadLetters].add(f.user, string(r.Value))
			continue
		}
		m.byItem(f, string(r.Value))
		m.topics[ranked].add(f.user, fmt.Sprint(f.ID))
		if facts = append(facts, f); !f.Straggler {
			punctual[f.user] = append(punctual[f.user], f)
		}
	}
	m.totals(facts)
	for user, history := range punctual {
		// The last is from closeWindows, and nothing closes its windows.
		history = history[:len(history)-1]
		slices.SortFunc(history, func(a, b fact) int { return a.at.Compare(b.at) })
		m.visits(user, history)
		m.payments(user, history)
	}
	for user, rank := range lastRanks {
		m.topics[ranked].add(userName(user), lastRank(rank))
	}
	return m
}

func (m *model) byItem(f fact, raw string) {
	if f.Flaw == noItem {
		m.topics[deadLetters].add(f.user, raw)
		return
	}
	m.topics[counts].add(f.Item, fmt.Sprint(len(m.topics[counts][f.Item])+1))
	if f.Flaw == noTally {
		m.topics[deadLetters].add(f.Item, raw)
		return
	}
	m.topics[tallies].add(f.Item, fmt.Sprint(f.ID))
}

func (m *model) totals(facts []fact) {
	type window struct {
		user      string
		partition int32
		start     int64
	}
	sums, streamTime := make(map[window]int64), make(map[int32]int64)
	closed := func(w window) bool { return w.start+(windowSize+grace).Milliseconds() <= streamTime[w.partition] }
	for _, f := range facts {
		at := f.at.UnixMilli()
		streamTime[f.partition] = max(streamTime[f.partition], at)
		if w := (window{f.user, f.partition, at - at%windowSize.Milliseconds()}); closed(w) {
			m.late++
		} else {
			sums[w] += f.ID
		}
	}
	for w, sum := range sums {
		if closed(w) {
			m.topics[totals].add(windowedKey(w.user, w.start), fmt.Sprint(sum))
		}
	}
}

// visits takes one user's events in the order of time.
func (m *model) visits(user string, history []fact) {
	var start time.Time
	var sum int64
	for i, f := range history {
		start, sum = cmp.Or(start, f.at), sum+f.ID
		if i+1 == len(history) || history[i+1].at.Sub(f.at) > sessionGap {
			m.topics[visits].add(windowedKey(user, f.at.UnixMilli(), start.UnixMilli()), fmt.Sprint(sum))
			start, sum = time.Time{}, 0
		}
	}
}

// payments takes the same.
func (m *model) payments(user string, history []fact) {
	from := func(t time.Time) int {
		i, _ := slices.BinarySearchFunc(history, t, func(f fact, t time.Time) int { return f.at.Compare(t) })
		return i
	}
	for _, order := range history {
		if order.Payment {
			continue
		}
		paid := false
		for _, near := range history[from(order.at.Add(-payWithin)):from(order.at.Add(payWithin+1))] {
			if near.Payment {
				m.topics[payments].add(user, fmt.Sprint(order.ID, near.ID))
				paid = true
			}
		}
		if !paid {
			m.topics[payments].add(user, fmt.Sprint(order.ID, " unpaid"))
		}
	}
}

// windowedKey is Kafka Streams' format: a window's start follows the key, or a session's end and start.
func windowedKey(key string, times ...int64) string {
	b := []byte(key)
	for _, t := range times {
		b = binary.BigEndian.AppendUint64(b, uint64(t))
	}
	return string(b)
}

func lastRank(rank int64) string { return fmt.Sprint("ends at rank ", rank) }
