package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/streams"
	"millrace/streams/streamstest"
)

func TestWindowedKeysHaveTheBytesOfKafkaStreams(t *testing.T) {
	key := streams.Windowed[string]{Key: "k", Start: time.UnixMilli(0x100).UTC(), End: time.UnixMilli(0x110).UTC()}
	const start, end = "\x00\x00\x00\x00\x00\x00\x01\x00", "\x00\x00\x00\x00\x00\x00\x01\x10"
	for want, windows := range map[string]streams.Windows{
		"k" + start:       streams.Tumbling(16 * time.Millisecond),
		"k" + end + start: streams.Sessions(time.Second),
	} {
		codec := streams.WindowedKey(streams.String(), windows)
		if got, err := codec.Append(nil, key); string(got) != want || err != nil {
			t.Errorf("Append = %q, %v; want %q", got, err, want)
		}
		if got, err := codec.Decode([]byte(want)); got != key || err != nil {
			t.Errorf("Decode(%q) = %v, %v", want, got, err)
		}
		for _, bad := range []string{"", "short", strings.Repeat("\xff", 17)} {
			if got, err := codec.Decode([]byte(bad)); err == nil {
				t.Errorf("Decode(%q) = %v", bad, got)
			}
		}
	}
}

func TestBadWindowsAreMistakes(t *testing.T) {
	type stream = streams.Stream[string, string]
	count := func(w streams.Windows) func(stream) { return func(s stream) { streams.Window(s, w).Count("step") } }
	first := func(_, a, _ string) (string, error) { return a, nil }
	join := func(w streams.JoinWindow) func(stream) {
		return func(s stream) { streams.Join(s, s, "step", w, streams.String(), first) }
	}
	for want, build := range map[string]func(stream){
		"size and advance": count(streams.Windows{}),
		"gap":              count(streams.Sessions(0)),
		"unlike 1.5ms":     count(streams.Tumbling(1500 * time.Microsecond)),
		"unlike -1s":       count(streams.Tumbling(time.Second).Grace(-time.Second)),
		"must not exceed":  count(streams.Hopping(time.Second, time.Minute)),
		"more than 10000":  count(streams.Hopping(10_001*time.Second, time.Second)),
		"keep no record":   join(streams.Within(0)),
		"unlike -2s":       join(streams.Within(-2 * time.Second)),
		"nil function": func(s stream) {
			streams.AggregateWindows(streams.Window(s, streams.Sessions(time.Second)), "step", streams.String(), first, nil)
		},
		"another App": func(s stream) {
			streams.Join(s, stream{}, "step", streams.Within(time.Second), streams.String(), first)
		},
	} {
		app := streams.New(streams.Config{ID: "test"})
		build(streams.From(app, "in", streams.String(), streams.String()))
		if _, err := streamstest.New(app); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARecordMayBeInTenThousandWindows(t *testing.T) {
	app := streams.New(streams.Config{ID: "test"})
	streams.Window(streams.From(app, "in", streams.String(), streams.String()), streams.Hopping(10_000*time.Second, time.Second)).Count("step")
	if _, err := streamstest.New(app); err != nil {
		t.Error(err)
	}
}

func TestRekeyedRecordsMeetInJoinsAndWindows(t *testing.T) {
	text := streams.String()
	app := streams.New(streams.Config{ID: "test"})
	clicks := streams.Rekey(streams.From(app, "clicks", text, text), text, func(_, ad string) (string, error) { return ad, nil })
	joined := streams.Join(clicks, streams.From(app, "ads", text, text), "join", streams.Within(time.Minute), text,
		func(_, _, seller string) (string, error) { return seller, nil })
	joined.To("joined")
	counts := streams.Window(joined, streams.Tumbling(time.Hour)).Count("counts")
	counts.To("counts")
	d, err := streamstest.New(app, streamstest.Partitions("clicks", 2), streamstest.Partitions("ads", 5),
		streamstest.Partitions("joined", 7), streamstest.Partitions("counts", 7))
	if err != nil {
		t.Fatal(err)
	}
	for i := range 30 {
		topic, key, value := "clicks", fmt.Sprint("user", i), fmt.Sprint("ad", i%10)
		if i/10 == 1 {
			topic, key, value = "ads", value, "seller"
		}
		if err := streamstest.NewInput(d, topic, text, text).Send(key, value); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 10 {
		if got, err := counts.Get(fmt.Sprint("ad", i)); err != nil || len(got) != 1 || got[0].Value != 2 {
			t.Errorf("ad %d has %v, %v; want two clicks", i, got, err)
		}
	}
	var partitions [2][]int32
	for i, topic := range []string{"joined", "counts"} {
		records, err := d.Read(topic)
		if err != nil || len(records) != 20 {
			t.Fatalf("%s has %d records, %v", topic, len(records), err)
		}
		for _, r := range records {
			partitions[i] = append(partitions[i], r.Partition)
		}
	}
	if !slices.Equal(partitions[0], partitions[1]) {
		t.Errorf("keys went to partitions %v, but their windows to %v", partitions[0], partitions[1])
	}
}
