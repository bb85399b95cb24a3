package streams_test

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams"
	"millrace/streams/streamstest"
)

func TestTopologies(t *testing.T) {
	upper := func(s textStream) textStream {
		return streams.Map(s, streams.String(), func(_, v string) (string, error) { return strings.ToUpper(v), nil })
	}
	short := func(_, v string) bool { return len(v) < 2 }
	valueIsTime := streams.EventTime(func(_, v string) time.Time {
		ms, _ := strconv.ParseInt(v, 10, 64)
		return time.UnixMilli(ms)
	})
	type list = []string
	for _, c := range []struct {
		name             string
		build            func(*streams.App)
		partitions       map[string]int32
		inTurn, together list
		want             list // In topic out.
	}{
		{
			name:   "nulls and empties stay apart",
			build:  func(a *streams.App) { textFrom(a, "in").Filter(short).To("out") },
			inTurn: list{"in ~=a", "in =a", "in k=~", "in k=", "in k=long", "in ~=~"},
			want:   list{"~=a", "=a", "k=~", "k=", "~=~"},
		},
		{
			name:   "Map replaces a null value and keeps a null key",
			build:  func(a *streams.App) { upper(textFrom(a, "in")).To("out") },
			inTurn: list{"in ~=a@5", "in k=~@3"},
			want:   list{"~=A@5", "k=@3"},
		},
		{
			name:   "Rekey replaces a null key and keeps a null value",
			build:  func(a *streams.App) { keyedByValue(textFrom(a, "in")).To("out") },
			inTurn: list{"in ~=a", "in k=~"},
			want:   list{"a=a", "=~"},
		},
		{
			name: "FlatMap makes none or several",
			build: func(a *streams.App) {
				streams.FlatMap(textFrom(a, "in"), streams.String(), func(_, v string) (list, error) { return strings.Fields(v), nil }).To("out")
			},
			inTurn: list{"in k=", "in k=a b@7"},
			want:   list{"k=a@7", "k=b@7"},
		},
		{
			name: "branches merge again",
			build: func(a *streams.App) {
				yes, no := textFrom(a, "in").Branch(short)
				upper(yes).Merge(no).To("out")
			},
			inTurn: list{"in k=a", "in k=bb"},
			want:   list{"k=A", "k=bb"},
		},
		{
			name: "readers of a stream run in the order added",
			build: func(a *streams.App) {
				in := textFrom(a, "in")
				upper(in).To("out")
				in.Merge(in).To("out")
			},
			inTurn: list{"in k=a"},
			want:   list{"k=A", "k=a", "k=a"},
		},
		{
			name: "a merge takes the earliest, and keeps each topic's order",
			build: func(a *streams.App) {
				textFrom(a, "a").Merge(textFrom(a, "b")).To("out")
			},
			together: list{"a k=a@1", "a k=a@5", "a k=a@2", "b k=b@3", "b k=b@5"},
			want:     list{"k=a@1", "k=b@3", "k=a@5", "k=a@2", "k=b@5"},
		},
		{
			name: "EventTime orders and stamps",
			build: func(a *streams.App) {
				streams.From(a, "a", streams.String(), streams.String(), valueIsTime).Merge(textFrom(a, "b")).To("out")
			},
			together: list{"a k=9@1", "b k=b@3"},
			want:     list{"k=b@3", "k=9@9"},
		},
		{
			name: "a deletion keeps its timestamp",
			build: func(a *streams.App) {
				streams.TableFrom(a, "in", streams.String(), streams.String(), valueIsTime).To("out")
			},
			inTurn: list{"in k=9@1", "in k=~@2"},
			want:   list{"k=9@9", "k=~@2"},
		},
		{
			name:   "Updates leaves out deletions",
			build:  func(a *streams.App) { textTable(a, "in").Updates().To("out") },
			inTurn: list{"in k=a", "in k=~", "in k="},
			want:   list{"k=a", "k="},
		},
		{
			name:       "merged topics may differ in partitions",
			build:      func(a *streams.App) { textFrom(a, "a").Merge(textFrom(a, "b")).To("out") },
			partitions: map[string]int32{"a": 2, "b": 7},
			inTurn:     list{"a x=1", "b x=2", "b y=3", "b z=4"},
			want:       list{"x=1", "x=2", "y=3", "z=4"},
		},
		{
			name: "merged aggregates may differ in partitions",
			build: func(a *streams.App) {
				concatenated(textFrom(a, "a"), "x").Updates().Merge(concatenated(textFrom(a, "b"), "y").Updates()).To("out")
			},
			partitions: map[string]int32{"a": 2, "b": 7},
			inTurn:     list{"a k=1", "b k=2", "a k=3", "b k=4"},
			want:       list{"k=1", "k=2", "k=13", "k=24"},
		},
		{
			name: "rekeyed and plain streams meet in one aggregate",
			build: func(a *streams.App) {
				concatenated(textFrom(a, "a").Merge(keyedByValue(textFrom(a, "b"))), "all").To("out")
			},
			partitions: map[string]int32{"a": 2, "b": 7},
			inTurn:     list{"a k=1@4", "b x=k@2", "b y=k@3"},
			want:       list{"k=1@4", "k=1k@4", "k=1kk@4"},
		},
		{
			name: "a join drops what the table lacks, and only the stream makes results",
			build: func(a *streams.App) {
				streams.JoinTable(textFrom(a, "in"), textTable(a, "t"), "j", streams.String(),
					func(k, v, t string) (string, error) { return k + v + t, nil }).To("out")
			},
			inTurn: list{"in k=1", "t k=a", "in k=2", "t k=", "in k=3", "t k=~", "in k=4"},
			want:   list{"k=k2a", "k=k3"},
		},
		{
			name:     "a join sees the table as of its time, and updates win ties",
			build:    func(a *streams.App) { lookedUp(textFrom(a, "in"), textTable(a, "t"), "j").To("out") },
			together: list{"in k=1@1", "in k=2@2", "in k=3@5", "t k=a@2", "t k=b@4", "t k=c@6"},
			want:     list{"k=1+none@1", "k=2+a@2", "k=3+b@5"},
		},
		{
			name: "a rekeyed stream takes its table's partitions",
			build: func(a *streams.App) {
				lookedUp(keyedByValue(textFrom(a, "in")), textTable(a, "t"), "j").To("out")
			},
			partitions: map[string]int32{"in": 7, "t": 3},
			inTurn:     list{"t x=1", "t y=2", "t z=3", "in ~=x", "in a=y", "in b=z"},
			want:       list{"x=x+1", "y=y+2", "z=z+3"},
		},
		{
			name: "a repartitioned table takes its stream's partitions",
			build: func(a *streams.App) {
				lookedUp(textFrom(a, "in"), keyedByValue(textFrom(a, "t")).Count("n"), "j").To("out")
			},
			partitions: map[string]int32{"in": 3, "t": 7},
			inTurn:     list{"t a=x", "t b=x", "t c=y", "in x=1", "in y=2", "in z=3"},
			want:       list{"x=1+2", "y=2+1", "z=3+none"},
		},
		{
			name: "a stream joins its own aggregate",
			build: func(a *streams.App) {
				in := textFrom(a, "in")
				lookedUp(in, in.Count("n"), "j").To("out")
			},
			inTurn: list{"in k=a", "in k=b"},
			want:   list{"k=a+1", "k=b+2"},
		},
		{
			name: "a stage repartitions into itself",
			build: func(a *streams.App) {
				bosses := textTable(a, "in")
				lookedUp(keyedByValue(bosses.Updates()), bosses, "j").To("out")
			},
			partitions: map[string]int32{"in": 5},
			inTurn:     list{"in bob=ann", "in cy=bob"},
			want:       list{"ann=ann+none", "bob=bob+ann"},
		},
		{
			name: "a topic is both a stream and a table",
			build: func(a *streams.App) {
				lookedUp(textFrom(a, "in"), textTable(a, "in"), "previous").To("out")
			},
			inTurn: list{"in k=a", "in k=b"},
			want:   list{"k=a+none", "k=b+a"},
		},
		{
			name: "a sink is also a source",
			build: func(a *streams.App) {
				keyedByValue(textFrom(a, "in")).To("middle")
				concatenated(textFrom(a, "middle"), "all").To("out")
			},
			partitions: map[string]int32{"in": 2, "middle": 5},
			inTurn:     list{"in a=k", "in b=k"},
			want:       list{"k=k", "k=kk"},
		},
		{
			name: "a loop runs until it ends",
			build: func(a *streams.App) {
				done, more := textFrom(a, "in").Branch(short)
				streams.Map(more, streams.String(), func(_, v string) (string, error) { return v[1:], nil }).To("in")
				done.To("out")
			},
			inTurn: list{"in k=abcd"},
			want:   list{"k=d"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var options []streamstest.Option
			for topic, n := range c.partitions {
				options = append(options, streamstest.Partitions(topic, n))
			}
			r := newRig(t, "", c.build, options...)
			r.inTurn(c.inTurn...)
			r.together(c.together...)
			r.want("out", c.want...)
		})
	}
}

func TestHeadersSurviveRepartitioning(t *testing.T) {
	r := newRig(t, "", func(a *streams.App) { keyedByValue(textFrom(a, "in")).Count("n").To("out") })
	in := parseRecord("in k=v")
	in.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}
	if err := r.Send(in); err != nil {
		t.Fatal(err)
	}
	if got := r.records("out")[0].Headers; !reflect.DeepEqual(got, in.Headers) {
		t.Errorf("got headers %v", got)
	}
	if got := r.app.Stats(); got != (streams.Stats{Processed: 1, Running: 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestSinksPartitionByKeyOrElseByTask(t *testing.T) {
	r := newRig(t, "", func(a *streams.App) { textFrom(a, "in").To("out") },
		streamstest.Partitions("in", 7), streamstest.Partitions("out", 5))
	java := kgo.StickyKeyPartitioner(nil).ForTopic("out")
	for i := range 50 {
		r.inTurn(fmt.Sprintf("in key%d=v", i))
		if out := r.records("out")[0]; int(out.Partition) != java.Partition(out, 5) {
			t.Errorf("%s went to partition %d", out.Key, out.Partition)
		}
	}
	if err := r.Send(&kgo.Record{Topic: "in", Partition: 6}); err != nil {
		t.Fatal(err)
	}
	if got := r.records("out")[0].Partition; got != 1 {
		t.Errorf("a null key from partition 6 went to partition %d of 5", got)
	}
}
