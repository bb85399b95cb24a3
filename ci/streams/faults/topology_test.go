package faults

import (
	"errors"
	"fmt"
	"time"

	"millrace/streams"
)

// Topics, each after the application's id and a dash.
const (
	events = "events" // By user.
	ranks  = "ranks"  // A table by user, whose values only grow.

	counts      = "counts"   // By item, the number of events so far.
	tallies     = "tallies"  // By item, the sum of their ids.
	totals      = "totals"   // By user and closed window, the sum of the ids.
	visits      = "visits"   // By user and closed session, likewise.
	payments    = "payments" // By user, an order's id and a payment's, or "unpaid".
	ranked      = "ranked"   // By user, an event's id and the user's rank.
	deadLetters = "dead-letters"
)

var outputs = []string{counts, tallies, totals, visits, payments, ranked, deadLetters}

const (
	windowSize = 200 * time.Millisecond
	sessionGap = 60 * time.Millisecond
	payWithin  = 40 * time.Millisecond
	grace      = 50 * time.Millisecond
	// disorder is less than all of those, so only a straggler is late, or an order that does not wait for its payment.
	disorder = 30 * time.Millisecond
)

type event struct {
	ID        int64
	Item      string
	Payment   bool `json:",omitempty"` // Otherwise it is an order.
	Straggler bool `json:",omitempty"`
	Flaw      flaw `json:",omitempty"`
}

// A flaw makes one step fail.
type flaw string

const (
	noItem  flaw = "no item"  // Before the repartition topic.
	noTally flaw = "no tally" // After it, with a panic.
)

func newApp(cfg streams.Config) *streams.App {
	topic := func(name string) string { return cfg.ID + "-" + name }
	cfg.DeadLetters = topic(deadLetters)
	app := streams.New(cfg)
	all := streams.From(app, topic(events), streams.String(), streams.JSON[event]())

	byItem := streams.Rekey(all, streams.String(), itemOf)
	byItem.Count(counts).To(topic(counts))
	streams.Aggregate(byItem, tallies, streams.Int64(), tally).To(topic(tallies))

	windows := streams.Window(all, streams.Tumbling(windowSize).Grace(grace).Final())
	streams.AggregateWindows(windows, totals, streams.Int64(), addID, nil).To(topic(totals))

	punctual := all.Filter(func(_ string, e event) bool { return !e.Straggler })
	sessions := streams.Window(punctual, streams.Sessions(sessionGap).Grace(grace).Final())
	streams.AggregateWindows(sessions, visits, streams.Int64(), addID, addSums).To(topic(visits))

	// Both sides come from one topic, or what is late would depend on which of two was fetched first.
	paid, ordered := punctual.Branch(func(_ string, e event) bool { return e.Payment })
	streams.LeftJoin(ordered, paid, payments, streams.Within(payWithin).Grace(grace), streams.String(), settle).To(topic(payments))

	table := streams.TableFrom(app, topic(ranks), streams.String(), streams.Int64())
	streams.JoinTable(all, table, ranked, streams.String(), withRank).To(topic(ranked))
	return app
}

func itemOf(_ string, e event) (string, error) {
	if e.Flaw == noItem {
		return "", errors.New(string(e.Flaw))
	}
	return e.Item, nil
}

func tally(item string, e event, sum int64) (int64, error) {
	if e.Flaw == noTally {
		panic(e.Flaw)
	}
	return addID(item, e, sum)
}

func addID(_ string, e event, sum int64) (int64, error) { return sum + e.ID, nil }

func addSums(_ string, a, b int64) (int64, error) { return a + b, nil }

func settle(_ string, order event, payment *event) (string, error) {
	if payment == nil {
		return fmt.Sprint(order.ID, " unpaid"), nil
	}
	return fmt.Sprint(order.ID, payment.ID), nil
}

func withRank(_ string, e event, rank int64) (string, error) { return fmt.Sprint(e.ID, rank), nil }
