package streamstest_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/streamstest"
)

var text = streams.String()

func copier(to string) *streams.App {
	app := streams.New(streams.Config{ID: "copy"})
	streams.TableFrom(app, "in", text, text).To(to)
	return app
}

func start(t *testing.T, app *streams.App) *streamstest.Driver {
	t.Helper()
	d, err := streamstest.New(app)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestTypedRecordsComeOutOnceWithTheirTimes(t *testing.T) {
	d := start(t, copier("out"))
	in, out := streamstest.NewInput(d, "in", text, text), streamstest.NewOutput(d, "out", text, text)
	epoch, noon := time.UnixMilli(0).UTC(), time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, err := range []error{
		in.Send("a", ""), in.SendAt("b", "2", noon.Add(time.Microsecond)), in.SendAt("c", "3", noon.Add(-time.Hour)), in.Delete("a"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	want := []streamstest.Record[string, string]{
		{Key: "a", Time: epoch},
		{Key: "b", Value: "2", Time: noon},
		{Key: "c", Value: "3", Time: noon.Add(-time.Hour)},
		{Key: "a", Null: true, Time: noon},
	}
	for _, want := range [][]streamstest.Record[string, string]{want, nil} {
		if got, err := out.Read(); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestMisuseIsExplained(t *testing.T) {
	d := start(t, copier("out"))
	if err := streamstest.NewInput(d, "in", text, text).Send("k", "v"); err != nil {
		t.Fatal(err)
	}
	floats := streams.JSON[float64]()
	for want, err := range map[string]error{
		"the App is nil":              errorOf(streamstest.New(nil)),
		"neither a source nor a sink": errorOf(streamstest.New(copier("out"), streamstest.Partitions("typo", 2))),
		"at least one partition":      errorOf(streamstest.New(copier("out"), streamstest.Partitions("in", 0))),
		`does not read topic "out"`:   d.Send(&kgo.Record{Topic: "out"}),
		"has no partition 1":          d.Send(&kgo.Record{Topic: "in", Partition: 1}),
		"a record is nil":             d.Send(nil),
		`does not write topic "in"`:   errorOf(d.Read("in")),
		"encoding a key":              streamstest.NewInput(d, "in", floats, text).Send(math.NaN(), ""),
		"encoding a value":            streamstest.NewInput(d, "in", text, floats).Send("", math.NaN()),
		"decoding topic out":          errorOf(streamstest.NewOutput(d, "out", text, floats).Read()),
		"loop forever":                streamstest.NewInput(start(t, copier("in")), "in", text, text).Send("k", "v"),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }
