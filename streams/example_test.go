package streams_test

import (
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"millrace/streams"
	"millrace/streams/streamstest"
)

// orExit keeps the examples short.
func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// noonPlus returns a time on the day of the examples.
func noonPlus(seconds int) time.Time { return time.Date(2030, 1, 1, 12, 0, seconds, 0, time.UTC) }

// printAll prints what has been written to a topic since it was last read.
func printAll[V any](d *streamstest.Driver, topic string, codec streams.Codec[V]) {
	records, err := streamstest.NewOutput(d, topic, streams.String(), codec).Read()
	orExit(err)
	for _, r := range records {
		fmt.Println(topic+":", r.Key, r.Value)
	}
}

// A word count. The examples run on the test driver; a program calls app.Run instead.
func Example() {
	app := streams.New(streams.Config{ID: "word-count"})
	lines := streams.From(app, "lines", streams.String(), streams.String())
	words := streams.FlatMap(lines, streams.String(), func(_, line string) ([]string, error) { return strings.Fields(line), nil })
	byWord := streams.Rekey(words, streams.String(), func(_, word string) (string, error) { return word, nil })
	byWord.Count("counts").To("word-counts")

	d, err := streamstest.New(app)
	orExit(err)
	orExit(streamstest.NewInput(d, "lines", streams.String(), streams.String()).Send("", "to be or not to be"))
	printAll(d, "word-counts", streams.Int64())
	// Output:
	// word-counts: to 1
	// word-counts: be 1
	// word-counts: or 1
	// word-counts: not 1
	// word-counts: to 2
	// word-counts: be 2
}

func ExampleStream_Branch() {
	app := streams.New(streams.Config{ID: "screening"})
	payments := streams.From(app, "payments", streams.String(), streams.Int64())
	large, small := payments.Branch(func(_ string, cents int64) bool { return cents >= 100_000 })
	large.To("to-review")
	small.To("approved")

	d, err := streamstest.New(app)
	orExit(err)
	in := streamstest.NewInput(d, "payments", streams.String(), streams.Int64())
	orExit(in.Send("ada", 450))
	orExit(in.Send("bob", 250_000))
	printAll(d, "approved", streams.Int64())
	printAll(d, "to-review", streams.Int64())
	// Output:
	// approved: ada 450
	// to-review: bob 250000
}

// An average for each key, read from the table instead of a topic.
func ExampleAggregate() {
	type rating struct{ Stars, Votes int32 }
	app := streams.New(streams.Config{ID: "ratings"})
	votes := streams.From(app, "votes", streams.String(), streams.Int32())
	ratings := streams.Aggregate(votes, "by-product", streams.JSON[rating](), func(_ string, stars int32, r rating) (rating, error) {
		return rating{r.Stars + stars, r.Votes + 1}, nil
	})

	d, err := streamstest.New(app)
	orExit(err)
	in := streamstest.NewInput(d, "votes", streams.String(), streams.Int32())
	orExit(in.Send("tea", 5))
	orExit(in.Send("tea", 4))
	tea, found, err := ratings.Get("tea")
	orExit(err)
	fmt.Println(found, float64(tea.Stars)/float64(tea.Votes))
	// Output: true 4.5
}

// Views for each minute, with ten seconds for stragglers, and one result when the window closes.
func ExampleWindow() {
	minutes := streams.Tumbling(time.Minute).Grace(10 * time.Second).Final()
	app := streams.New(streams.Config{ID: "traffic"})
	views := streams.From(app, "views", streams.String(), streams.String())
	streams.Window(views, minutes).Count("per-minute").To("views-per-minute")

	d, err := streamstest.New(app)
	orExit(err)
	in := streamstest.NewInput(d, "views", streams.String(), streams.String())
	orExit(in.SendAt("/home", "ada", noonPlus(5)))
	orExit(in.SendAt("/home", "bob", noonPlus(65)))
	orExit(in.SendAt("/home", "cat", noonPlus(50))) // Out of order, but within the grace.
	orExit(in.SendAt("/home", "dan", noonPlus(70))) // Closes the first minute.
	orExit(in.SendAt("/home", "eve", noonPlus(55))) // Late.

	results, err := streamstest.NewOutput(d, "views-per-minute", streams.WindowedKey(streams.String(), minutes), streams.Int64()).Read()
	orExit(err)
	for _, r := range results {
		fmt.Println(r.Key.Key, r.Key.Start.Format(time.TimeOnly), r.Value)
	}
	fmt.Println("late:", app.Stats().Late)
	// Output:
	// /home 12:00:00 2
	// late: 1
}

// Visits, by the time that each click names.
func ExampleSessions() {
	type click struct{ At time.Time }
	app := streams.New(streams.Config{ID: "visits"})
	clicks := streams.From(app, "clicks", streams.String(), streams.JSON[click](),
		streams.EventTime(func(_ string, c click) time.Time { return c.At }))
	visits := streams.Window(clicks, streams.Sessions(30*time.Second).Retain(time.Hour)).Count("clicks-per-visit")

	d, err := streamstest.New(app)
	orExit(err)
	in := streamstest.NewInput(d, "clicks", streams.String(), streams.JSON[click]())
	for _, second := range []int{0, 20, 45, 300} {
		orExit(in.Send("ada", click{noonPlus(second)}))
	}
	sessions, err := visits.Get("ada")
	orExit(err)
	for _, s := range sessions {
		fmt.Println(s.Start.Format(time.TimeOnly), "to", s.End.Format(time.TimeOnly), s.Value)
	}
	// Output:
	// 12:00:00 to 12:00:45 3
	// 12:05:00 to 12:05:00 1
}

func ExampleJoinTable() {
	app := streams.New(streams.Config{ID: "till"})
	prices := streams.TableFrom(app, "prices", streams.String(), streams.Int64())
	sales := streams.From(app, "sales", streams.String(), streams.Int64())
	streams.JoinTable(sales, prices, "priced", streams.Int64(), func(_ string, quantity, price int64) (int64, error) {
		return quantity * price, nil
	}).To("takings")

	d, err := streamstest.New(app)
	orExit(err)
	price := streamstest.NewInput(d, "prices", streams.String(), streams.Int64())
	sale := streamstest.NewInput(d, "sales", streams.String(), streams.Int64())
	orExit(price.Send("tea", 300))
	orExit(sale.Send("tea", 2))
	orExit(price.Send("tea", 350))
	orExit(sale.Send("tea", 2))
	printAll(d, "takings", streams.Int64())
	// Output:
	// takings: tea 600
	// takings: tea 700
}

// Orders with their payments, or without if none comes within a minute.
func ExampleLeftJoin() {
	app := streams.New(streams.Config{ID: "billing"})
	orders := streams.From(app, "orders", streams.String(), streams.String())
	payments := streams.From(app, "payments", streams.String(), streams.String())
	streams.LeftJoin(orders, payments, "paid", streams.Within(time.Minute), streams.String(), func(_, item string, means *string) (string, error) {
		if means == nil {
			return item + ", unpaid", nil
		}
		return item + ", by " + *means, nil
	}).To("settled")

	d, err := streamstest.New(app)
	orExit(err)
	order := streamstest.NewInput(d, "orders", streams.String(), streams.String())
	payment := streamstest.NewInput(d, "payments", streams.String(), streams.String())
	orExit(order.SendAt("order-1", "tea", noonPlus(0)))
	orExit(order.SendAt("order-2", "jam", noonPlus(10)))
	orExit(payment.SendAt("order-2", "card", noonPlus(30)))
	orExit(order.SendAt("order-3", "oats", noonPlus(120))) // Moves time past order-1's window.
	printAll(d, "settled", streams.String())
	// Output:
	// settled: order-2 jam, by card
	// settled: order-1 tea, unpaid
}

func ExampleRecordError() {
	app := streams.New(streams.Config{ID: "meters"})
	readings := streams.From(app, "readings", streams.String(), streams.String())
	streams.Map(readings, streams.JSON[int](), func(_, text string) (int, error) { return strconv.Atoi(text) }).To("numbers")

	d, err := streamstest.New(app)
	orExit(err)
	in := streamstest.NewInput(d, "readings", streams.String(), streams.String())
	orExit(in.Send("attic", "12"))
	if bad, ok := errors.AsType[*streams.RecordError](in.Send("attic", "twelve")); ok {
		fmt.Println(bad.Topic, bad.Partition, bad.Offset, bad.Step, errors.Is(bad, strconv.ErrSyntax))
	}
	// Output: readings 0 1 Map true
}

func ExampleConfig_deadLetters() {
	app := streams.New(streams.Config{ID: "meters", DeadLetters: "rejected"})
	readings := streams.From(app, "readings", streams.String(), streams.String())
	streams.Map(readings, streams.JSON[int](), func(_, text string) (int, error) { return strconv.Atoi(text) }).To("numbers")

	d, err := streamstest.New(app)
	orExit(err)
	in := streamstest.NewInput(d, "readings", streams.String(), streams.String())
	orExit(in.Send("attic", "twelve"))
	orExit(in.Send("attic", "13"))
	printAll(d, "numbers", streams.JSON[int]())
	letters, err := d.Read("rejected")
	orExit(err)
	for _, letter := range letters {
		fmt.Printf("rejected: %s %s\n", letter.Key, letter.Value)
		for _, h := range letter.Headers {
			fmt.Printf("%s=%s\n", h.Key, h.Value)
		}
	}
	// Output:
	// numbers: attic 13
	// rejected: attic twelve
	// streams.topic=readings
	// streams.partition=0
	// streams.offset=0
	// streams.step=Map
	// streams.error=strconv.Atoi: parsing "twelve": invalid syntax
}
