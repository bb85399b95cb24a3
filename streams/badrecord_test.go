package streams_test

import (
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
)

var errRefused = errors.New("refused")

func refuseBad(v string) error {
	if strings.Contains(v, "bad") {
		return errRefused
	}
	return nil
}

// A fussyCodec is String, except that its checks may refuse a value.
type fussyCodec struct{ onAppend, onDecode func(string) error }

func (c fussyCodec) Append(dst []byte, v string) (_ []byte, err error) {
	if c.onAppend != nil {
		err = c.onAppend(v)
	}
	return append(dst, v...), err
}

func (c fussyCodec) Decode(data []byte) (_ string, err error) {
	if c.onDecode != nil {
		err = c.onDecode(string(data))
	}
	return string(data), err
}

func headersOf(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

// A badCase is a topology that takes "in ok=ok", and not the record bad.
type badCase struct {
	step, reason string
	bad          string
	build        func(*streams.App)
}

// userFailures has a case for every place that calls a user's code, which calls check.
func userFailures(check func(string) error, reason string) []badCase {
	text := streams.String()
	noDecode, noEncode := fussyCodec{onDecode: check}, fussyCodec{onAppend: check}
	in := func(a *streams.App) textStream { return textFrom(a, "in") }
	checked := func(_, v string) (string, error) { return v, check(v) }
	type app = *streams.App
	return []badCase{
		{"From(in)", "decoding the key: " + reason, "in bad=v", func(a app) { streams.From(a, "in", noDecode, text) }},
		{"From(in)", "decoding the value: " + reason, "in k=bad", func(a app) { streams.From(a, "in", text, noDecode) }},
		{"TableFrom(in)", "decoding the value: " + reason, "in k=bad", func(a app) { streams.TableFrom(a, "in", text, noDecode) }},
		{"To(out)", "encoding the key: " + reason, "in bad=v", func(a app) { streams.From(a, "in", noEncode, text).To("out") }},
		{"To(out)", "encoding the value: " + reason, "in k=bad", func(a app) { streams.From(a, "in", text, noEncode).To("out") }},
		{"n", "encoding the key: " + reason, "in bad=v", func(a app) { streams.From(a, "in", noEncode, text).Count("n") }},
		{"n", "encoding the value: " + reason, "in k=bad", func(a app) { keyedByValue(streams.From(a, "in", text, noEncode)).Count("n") }},
		{"n", "encoding the state: " + reason, "in ok=bad", func(a app) { concatenated(streams.From(a, "in", text, noEncode), "n") }},
		{"j", "decoding the state: " + reason, "in k=bad", func(a app) {
			s := in(a)
			lookedUp(s, streams.Aggregate(s, "n", noDecode, func(_, v, _ string) (string, error) { return v, nil }), "j")
		}},
		{"Map", reason, "in k=bad", func(a app) { streams.Map(in(a), text, checked) }},
		{"Rekey", reason, "in k=bad", func(a app) { streams.Rekey(in(a), text, checked) }},
		{"FlatMap", reason, "in k=bad", func(a app) {
			streams.FlatMap(in(a), text, func(_, v string) ([]string, error) { return nil, check(v) })
		}},
		{"n", reason, "in ok=bad", func(a app) { in(a).Reduce("n", checked) }},
		{"n", reason, "in k=bad", func(a app) {
			streams.Aggregate(in(a), "n", text, func(k, v, _ string) (string, error) { return checked(k, v) })
		}},
		{"j", reason, "in k=bad", func(a app) {
			s := in(a)
			streams.JoinTable(s, s.Count("n"), "j", text, func(k, v string, _ int64) (string, error) { return checked(k, v) })
		}},
		{"j", reason, "in k=bad", func(a app) {
			streams.LeftJoinTable(in(a), textTable(a, "t"), "j", text, func(k, v string, _ *string) (string, error) { return checked(k, v) })
		}},
	}
}

func badCases() []badCase {
	text := streams.String()
	panicOnBad := func(v string) error {
		err := refuseBad(v)
		if err != nil {
			panic("oh no")
		}
		return err
	}
	test := func(_, v string) bool { return panicOnBad(v) == nil }
	timed := func(at func() time.Time) func(*streams.App) {
		return func(a *streams.App) {
			streams.From(a, "in", text, text, streams.EventTime(func(_, v string) time.Time {
				if v == "bad" {
					return at()
				}
				return time.UnixMilli(0)
			}))
		}
	}
	swell := func(_, v string) (string, error) {
		return strings.ReplaceAll(v, "bad", strings.Repeat("x", 1<<20)), nil
	}
	swollen := func(a *streams.App) textStream { return streams.Map(textFrom(a, "in"), text, swell) }
	type app = *streams.App
	cases := append(userFailures(refuseBad, "refused"), userFailures(panicOnBad, "panic at ")...)
	return append(cases, []badCase{
		{"Filter", "oh no", "in k=bad", func(a app) { textFrom(a, "in").Filter(test) }},
		{"Branch", "oh no", "in k=bad", func(a app) { textFrom(a, "in").Branch(test) }},
		{"From(in)", "oh no", "in k=bad", timed(func() time.Time { panic("oh no") })},
		{"From(in)", "0001-01-01", "in k=bad", timed(func() time.Time { return time.Time{} })},
		{"From(in)", "1970 to 2261", "in k=bad", timed(func() time.Time { return time.Unix(1<<62, 0) })},
		{"From(in)", "2262-01-01", "in k=bad", timed(func() time.Time { return time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC) })},
		{"From(in)", "1969-12-31", "in k=v@-1", func(a app) { textFrom(a, "in") }},
		{"n", "no key", "in ~=v", func(a app) { textFrom(a, "in").Count("n") }},
		{"in", "no key", "in ~=v", func(a app) { textTable(a, "in") }},
		{"j", "no key", "in ~=v", func(a app) { lookedUp(textFrom(a, "in"), textTable(a, "t"), "j") }},
		{"n", "no key", "in ~=v", func(a app) { keyedByValue(textFrom(a, "other")).Merge(textFrom(a, "in")).Count("n") }},
		{"To(out)", "too large for topic out", "in k=bad", func(a app) { swollen(a).To("out") }},
		{"n", "too large for topic app-n-changelog", "in k=bad", func(a app) { concatenated(swollen(a), "n") }},
		{"n", "too large for topic app-n-repartition", "in k=bad", func(a app) { keyedByValue(swollen(a)).Count("n") }},
	}...)
}

func TestBadRecordStopsTheApplication(t *testing.T) {
	for _, c := range badCases() {
		t.Run(c.step+" "+c.reason, func(t *testing.T) {
			r := newRig(t, "", c.build)
			r.inTurn("in ok=ok")
			err := r.Send(parseRecord(c.bad))
			if bad, ok := errors.AsType[*streams.RecordError](err); !ok || bad.Step != c.step {
				t.Fatalf("got %v", err)
			}
			wantErrorWith(t, err, "topic in, partition 0, offset 1", c.reason)
			if strings.HasSuffix(c.reason, "refused") && !errors.Is(err, errRefused) {
				t.Errorf("%v does not wrap its cause", err)
			}
			if got := r.app.Stats().Processed; got != 1 {
				t.Errorf("processed %d", got)
			}
		})
	}
}

func TestBadRecordBecomesADeadLetter(t *testing.T) {
	for _, c := range badCases() {
		t.Run(c.step+" "+c.reason, func(t *testing.T) {
			r := newRig(t, "dead", c.build)
			r.inTurn("in ok=ok", c.bad, "in ok=ok")
			letters := r.records("dead")
			if want := strings.TrimSuffix(c.bad, "@-1"); len(letters) != 1 || "in "+formatRecord(letters[0]) != want {
				t.Fatalf("got dead letters %v", letters)
			}
			got := headersOf(letters[0])
			want := map[string]string{
				"streams.topic": "in", "streams.partition": "0", "streams.offset": "1",
				"streams.step": c.step, "streams.error": got["streams.error"],
			}
			if !maps.Equal(got, want) || !strings.Contains(got["streams.error"], c.reason) {
				t.Errorf("got headers %q", got)
			}
			if s := r.app.Stats(); s.Processed != 3 || s.DeadLetters != 1 {
				t.Errorf("got %+v", s)
			}
		})
	}
}

// fragileBetweenCounts has a step that refuses "bad", between two that do not.
func fragileBetweenCounts(a *streams.App) (before, after streams.Table[string, int64], fragile streams.Table[string, string]) {
	words := streams.FlatMap(textFrom(a, "in"), streams.String(), func(_, v string) ([]string, error) { return strings.Fields(v), nil })
	before = words.Count("before")
	words.To("words")
	fragile = streams.Aggregate(words, "fragile", streams.String(), func(_, v, all string) (string, error) { return all + v, refuseBad(v) })
	fragile.To("out")
	return before, words.Count("after"), fragile
}

func TestDeadLetterLeavesOtherStepsTheirEffects(t *testing.T) {
	var before, after streams.Table[string, int64]
	var fragile streams.Table[string, string]
	r := newRig(t, "dead", func(a *streams.App) { before, after, fragile = fragileBetweenCounts(a) })
	r.inTurn("in k=a bad b bad")
	r.want("dead", "k=a bad b bad")
	r.want("out", "k=a", "k=ab")
	wantEntry(t, before, "k", 4)
	wantEntry(t, after, "k", 4)
	wantEntry(t, fragile, "k", "ab")
}

func TestNothingOfAStoppingRecordIsCommitted(t *testing.T) {
	var before streams.Table[string, int64]
	r := newRig(t, "", func(a *streams.App) { before, _, _ = fragileBetweenCounts(a) })
	r.inTurn("in k=a")
	for _, text := range []string{"in k=b bad", "in k=c"} {
		wantErrorWith(t, r.Send(parseRecord(text)), "offset 1: step fragile")
	}
	r.want("words", "k=a")
	wantEntry(t, before, "k", 1)
}

func TestDeadLetterAfterRepartitioningIsTheRepartitionedRecord(t *testing.T) {
	r := newRig(t, "dead", func(a *streams.App) {
		streams.Aggregate(keyedByValue(textFrom(a, "in")), "n", streams.String(), func(_, v, _ string) (string, error) { return v, refuseBad(v) })
	})
	in := parseRecord("in k=bad@9")
	in.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}
	if err := r.Send(in); err != nil {
		t.Fatal(err)
	}
	letter := r.records("dead")[0]
	if h := headersOf(letter); formatRecord(letter) != "bad=bad@9" || h["streams.topic"] != "app-n-repartition" || h["trace"] != "7" {
		t.Errorf("got %s with %q", formatRecord(letter), h)
	}
}

func TestDeadLetterThatDoesNotFitStopsTheApplication(t *testing.T) {
	r := newRig(t, "dead", func(a *streams.App) { streams.From(a, "in", streams.String(), streams.Int64()) })
	wantErrorWith(t, r.Send(parseRecord("in k="+strings.Repeat("x", 1<<20))), "an Int64 is 8 bytes", "too large for topic dead")
}

func failingWith(fail func() error) func(*streams.App) {
	return func(a *streams.App) {
		streams.Map(textFrom(a, "in"), streams.String(), func(_, v string) (string, error) { return v, fail() })
	}
}

func TestDeadLettersErrorIsShortText(t *testing.T) {
	for _, err := range []error{errors.New(strings.Repeat("€", 1<<20)), (*streams.RecordError)(nil)} {
		r := newRig(t, "dead", failingWith(func() error { return err }))
		r.inTurn("in k=v")
		if got := headersOf(r.records("dead")[0])["streams.error"]; got == "" || len(got) > 1024 || !utf8.ValidString(got) {
			t.Errorf("got %q", got)
		}
	}
}

func TestPanicSaysWhereAndWhy(t *testing.T) {
	var none map[string]error
	r := newRig(t, "", failingWith(func() error { none["k"] = nil; return nil }))
	wantErrorWith(t, r.Send(parseRecord("in k=v")), "badrecord_test.go:", "nil map")

	r = newRig(t, "", failingWith(func() error { panic(io.EOF) }))
	if err := r.Send(parseRecord("in k=v")); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestStateThatDoesNotDecodeIsNeverOverwritten(t *testing.T) {
	codec := fussyCodec{onDecode: refuseBad}
	var tables [2]streams.Table[string, string]
	r := newRig(t, "dead", func(a *streams.App) {
		tables[0] = concatenated(streams.Map(textFrom(a, "a"), codec, func(_, v string) (string, error) { return v, nil }), "x")
		tables[1] = streams.Aggregate(textFrom(a, "b"), "y", codec, func(_, v, _ string) (string, error) { return v, nil })
	})
	r.inTurn("a k=bad", "a k=1", "b k=bad", "b k=2")
	r.want("dead", "k=1", "k=2")
	for _, table := range tables {
		if _, found, err := table.Get("k"); found || !errors.Is(err, errRefused) {
			t.Errorf("got %v, %v", found, err)
		}
	}
}
