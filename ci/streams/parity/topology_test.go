package parity

import (
	"strconv"
	"time"

	"millrace/streams"
)

type textStream = streams.Stream[string, string]

// build adds the twin of the case in Reference.java. It calls onRecord for each left record.
func (c *testCase) build(app *streams.App, onRecord func()) {
	text, output := streams.String(), c.topic(goOutput)
	input := streams.From(app, c.topic(string(left)), text, text).Filter(func(_, _ string) bool {
		onRecord()
		return true
	})
	if c.afterTable {
		input = input.Reduce("table", func(_, b string) (string, error) { return b, nil }).Updates()
	}
	switch c.kind {
	case tumbling:
		c.buildWindows(input, streams.Tumbling(millis(c.size)), output)
	case hopping:
		c.buildWindows(input, streams.Hopping(millis(c.size), millis(c.advance)), output)
	case session:
		c.buildWindows(input, streams.Sessions(millis(c.size)), output)
	case tableJoin:
		c.joinTable(input, streams.TableFrom(app, c.topic(string(right)), text, text)).To(output)
	case streamJoin:
		c.joinStream(input, streams.From(app, c.topic(string(right)), text, text)).To(output)
	}
}

func (c *testCase) buildWindows(input textStream, windows streams.Windows, output string) {
	windows = windows.Grace(millis(c.grace))
	if c.final {
		windows = windows.Final()
	}
	windowed := streams.Window(input, windows)
	switch {
	case c.operation == count:
		windowed.Count("step").To(output)
	case c.operation == reduce:
		windowed.Reduce("step", concatenate).To(output)
	case c.kind == session:
		streams.AggregateWindows(windowed, "step", streams.Int64(), add, merge).To(output)
	default:
		streams.AggregateWindows(windowed, "step", streams.Int64(), add, nil).To(output)
	}
}

func (c *testCase) joinTable(input textStream, table streams.Table[string, string]) textStream {
	if c.operation == leftJoin {
		return streams.LeftJoinTable(input, table, "step", streams.String(), pairOrNull)
	}
	return streams.JoinTable(input, table, "step", streams.String(), pair)
}

func (c *testCase) joinStream(input, other textStream) textStream {
	within := streams.Within(millis(c.size)).Grace(millis(c.grace))
	if c.operation == leftJoin {
		return streams.LeftJoin(input, other, "step", within, streams.String(), pairOrNull)
	}
	return streams.Join(input, other, "step", within, streams.String(), pair)
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func concatenate(a, b string) (string, error) { return a + "+" + b, nil }

func add(_, value string, digest int64) (int64, error) {
	n, err := strconv.ParseInt(value, 10, 64)
	return digest*31 + n, err
}

func merge(_ string, a, b int64) (int64, error) { return a*37 + b, nil }

func pair(_, l, r string) (string, error) { return l + "&" + r, nil }

func pairOrNull(key, l string, r *string) (string, error) {
	if r == nil {
		return pair(key, l, "null")
	}
	return pair(key, l, *r)
}
