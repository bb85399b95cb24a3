package streams_test

import (
	"log/slog"
	"strings"
	"testing"

	"millrace/streams"
	"millrace/streams/streamstest"
)

func wantErrorWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestBuildingMistakes(t *testing.T) {
	text := streams.String()
	same := func(_, v string) (string, error) { return v, nil }
	foreign := func() *streams.App { return streams.New(streams.Config{ID: "other"}) }
	type app = *streams.App
	for _, c := range []struct {
		want  string
		build func(app, textStream)
	}{
		{`From(a b): "a b" is not a valid name`, func(a app, _ textStream) { textFrom(a, "a b") }},
		{`TableFrom(..): ".." is not`, func(a app, _ textStream) { textTable(a, "..") }},
		{`To(): "" is not`, func(_ app, s textStream) { s.To("") }},
		{`"../x" is not`, func(_ app, s textStream) { s.Count("../x") }},
		{`"x\n" is not`, func(_ app, s textStream) { s.Count("x\n") }},
		{"longer than 249", func(_ app, s textStream) { s.Count(strings.Repeat("x", 240)) }},
		{`two steps are named "n"`, func(_ app, s textStream) { lookedUp(s, s.Count("n"), "n") }},
		{"share the table", func(a app, _ textStream) { textTable(a, "t"); textTable(a, "t") }},
		{"app-n-changelog belongs to a step", func(_ app, s textStream) { s.Count("n").To("app-n-changelog") }},
		{"app-n-repartition belongs to a step", func(a app, s textStream) { textFrom(a, "app-n-repartition"); keyedByValue(s).Count("n") }},
		{"app-n-repartition belongs to a step", func(a app, s textStream) { keyedByValue(s).Count("n"); textFrom(a, "app-n-repartition") }},
		{"both Config.DeadLetters and a source", func(a app, _ textStream) { textFrom(a, "dead") }},

		{"From(x) was given a nil", func(a app, _ textStream) { streams.From[string, string](a, "x", nil, text) }},
		{"TableFrom(x) was given a nil", func(a app, _ textStream) { streams.TableFrom[string, string](a, "x", text, nil) }},
		{"EventTime was given a nil", func(a app, _ textStream) { streams.From(a, "x", text, text, streams.EventTime[string, string](nil)) }},
		{"Map was given a nil", func(_ app, s textStream) { streams.Map(s, text, nil) }},
		{"Map was given a nil", func(_ app, s textStream) { streams.Map(s, nil, same) }},
		{"FlatMap was given a nil", func(_ app, s textStream) { streams.FlatMap(s, text, nil) }},
		{"Rekey was given a nil", func(_ app, s textStream) { streams.Rekey(s, nil, same).Count("n") }},
		{"Filter was given a nil", func(_ app, s textStream) { s.Filter(nil) }},
		{"Branch was given a nil", func(_ app, s textStream) { s.Branch(nil) }},
		{"Reduce n was given a nil", func(_ app, s textStream) { s.Reduce("n", nil) }},
		{"Aggregate n was given a nil", func(_ app, s textStream) { streams.Aggregate(s, "n", text, nil) }},
		{"JoinTable j was given a nil", func(_ app, s textStream) { streams.JoinTable(s, s.Count("n"), "j", text, nil) }},
		{"LeftJoinTable j was given a nil", func(_ app, s textStream) { streams.LeftJoinTable(s, s.Count("n"), "j", text, nil) }},

		{"another App", func(_ app, s textStream) { s.Merge(textFrom(foreign(), "x")) }},
		{"another App", func(_ app, s textStream) { textFrom(foreign(), "x").Merge(s) }},
		{"another App", func(_ app, s textStream) { lookedUp(keyedByValue(s), textTable(foreign(), "x"), "j") }},
		{"is zero", func(_ app, s textStream) { textStream{}.Merge(s).Count("n").To("out") }},
		{"is zero", func(_ app, s textStream) { s.Merge(textFrom(nil, "x")) }},
		{"is zero", func(_ app, s textStream) { lookedUp(s, streams.Table[string, string]{}, "j") }},
		{"is zero", func(_ app, s textStream) { lookedUp(keyedByValue(textStream{}), s.Count("n"), "j") }},
	} {
		t.Run(c.want, func(t *testing.T) {
			a := streams.New(streams.Config{ID: "app", DeadLetters: "dead"})
			c.build(a, textFrom(a, "in"))
			_, err := streamstest.New(a)
			wantErrorWith(t, err, c.want)
		})
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	_, err := streamstest.New(streams.New(streams.Config{DeadLetters: "a/b", CommitInterval: -1}))
	wantErrorWith(t, err, "Config.ID", "Config.DeadLetters", "must not be negative", "reads nothing")
	_, err = streamstest.New(new(streams.App))
	wantErrorWith(t, err, "Config.ID")
}

func TestTopicsThatShareStateMustBePartitionedAlike(t *testing.T) {
	for _, build := range []func(*streams.App){
		func(a *streams.App) { lookedUp(textFrom(a, "a"), textTable(a, "b"), "j") },
		func(a *streams.App) { lookedUp(textFrom(a, "a"), textFrom(a, "b").Count("n"), "j") },
		func(a *streams.App) { textFrom(a, "a").Merge(textFrom(a, "b")).Count("n") },
	} {
		app := streams.New(streams.Config{ID: "app"})
		build(app)
		_, err := streamstest.New(app, streamstest.Partitions("a", 3), streamstest.Partitions("b", 6))
		wantErrorWith(t, err, "a has 3", "b has 6", "Rekey")
	}
}

func TestAStartedAppIsFixed(t *testing.T) {
	var log strings.Builder
	app := streams.New(streams.Config{ID: "app", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	in := textFrom(app, "in")
	in.To("out")
	d, err := streamstest.New(app)
	if err != nil {
		t.Fatal(err)
	}
	_, err = streamstest.New(app)
	wantErrorWith(t, err, "only once")

	in.Count("n")
	textFrom(app, "in").To("out")
	if !strings.Contains(log.String(), "added after Run") {
		t.Errorf("logged %q", &log)
	}
	r := rig{d, t, app}
	r.Restart()
	r.inTurn("in k=v")
	r.want("out", "k=v")
}
