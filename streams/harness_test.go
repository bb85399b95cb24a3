package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/streamstest"
)

type textStream = streams.Stream[string, string]

func textFrom(app *streams.App, topic string) textStream {
	return streams.From(app, topic, streams.String(), streams.String())
}

func textTable(app *streams.App, topic string) streams.Table[string, string] {
	return streams.TableFrom(app, topic, streams.String(), streams.String())
}

func keyedByValue(s textStream) textStream {
	return streams.Rekey(s, streams.String(), func(_, v string) (string, error) { return v, nil })
}

func concatenated(s textStream, name string) streams.Table[string, string] {
	return s.Reduce(name, func(a, b string) (string, error) { return a + b, nil })
}

func lookedUp[T any](s textStream, table streams.Table[string, T], name string) textStream {
	return streams.LeftJoinTable(s, table, name, streams.String(), func(_, v string, t *T) (string, error) {
		if t == nil {
			return v + "+none", nil
		}
		return fmt.Sprint(v, "+", *t), nil
	})
}

// A rig drives a topology with records written as "topic key=value@millis", where ~ is null and the time is optional.
type rig struct {
	*streamstest.Driver
	t   *testing.T
	app *streams.App
}

func newRig(t *testing.T, deadLetters string, build func(*streams.App), options ...streamstest.Option) rig {
	t.Helper()
	app := streams.New(streams.Config{ID: "app", DeadLetters: deadLetters})
	build(app)
	d, err := streamstest.New(app, options...)
	if err != nil {
		t.Fatal(err)
	}
	return rig{d, t, app}
}

func parseRecord(text string) *kgo.Record {
	nullable := func(s string) []byte {
		if s == "~" {
			return nil
		}
		return []byte(s)
	}
	topic, text, _ := strings.Cut(text, " ")
	text, at, timed := strings.Cut(text, "@")
	key, value, _ := strings.Cut(text, "=")
	r := &kgo.Record{Topic: topic, Key: nullable(key), Value: nullable(value)}
	if timed {
		d, err := time.ParseDuration(at + "ms")
		if err != nil {
			panic(err)
		}
		r.Timestamp = time.UnixMilli(d.Milliseconds())
	}
	return r
}

func formatRecord(r *kgo.Record) string {
	nullable := func(b []byte) string {
		if b == nil {
			return "~"
		}
		return string(b)
	}
	text := nullable(r.Key) + "=" + nullable(r.Value)
	if ms := r.Timestamp.UnixMilli(); ms != 0 {
		text += fmt.Sprint("@", ms)
	}
	return text
}

// together sends records that are all waiting when processing starts.
func (r rig) together(records ...string) {
	r.t.Helper()
	var parsed []*kgo.Record
	for _, text := range records {
		parsed = append(parsed, parseRecord(text))
	}
	if err := r.Send(parsed...); err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) inTurn(records ...string) {
	r.t.Helper()
	for _, text := range records {
		r.together(text)
	}
}

func (r rig) records(topic string) []*kgo.Record {
	r.t.Helper()
	records, err := r.Read(topic)
	if err != nil {
		r.t.Fatal(err)
	}
	return records
}

func (r rig) texts(topic string) (texts []string) {
	r.t.Helper()
	for _, record := range r.records(topic) {
		texts = append(texts, formatRecord(record))
	}
	return texts
}

func (r rig) want(topic string, want ...string) {
	r.t.Helper()
	if got := r.texts(topic); !slices.Equal(got, want) {
		r.t.Errorf("topic %s got %q, want %q", topic, got, want)
	}
}

// wantEntry checks a table's value for a key; the zero value stands for none.
func wantEntry[V comparable](t *testing.T, table streams.Table[string, V], key string, want V) {
	t.Helper()
	var none V
	if got, found, err := table.Get(key); got != want || found != (want != none) || err != nil {
		t.Errorf("Get(%q) = %v, %v, %v; want %v", key, got, found, err, want)
	}
}
