package streams_test

import (
	"testing"
	"time"

	"millrace/streams"
)

func TestMapMakesNullsThatOutliveARepartition(t *testing.T) {
	text := streams.Nullable(streams.String())
	r := newRig(t, "", func(app *streams.App) {
		mapped := streams.Map(textFrom(app, "in"), text, func(_, v string) (*string, error) {
			if v == "gone" {
				return nil, nil
			}
			return &v, nil
		})
		mapped.To("out")
		rekeyed := streams.Rekey(mapped, streams.String(), func(string, *string) (string, error) { return "nulls", nil })
		streams.Aggregate(rekeyed, "marks", streams.String(), func(_ string, v *string, marks string) (string, error) {
			return marks + map[bool]string{true: "y", false: "n"}[v == nil], nil
		}).To("marks")
	})
	r.inTurn("in a=1", "in a=gone", "in a=")
	r.want("out", "a=1", "a=~", "a=")
	r.want("marks", "nulls=n", "nulls=ny", "nulls=nyn")
}

func TestNullableReadsTombstonesButKeepsNoneAsState(t *testing.T) {
	number := streams.Nullable(streams.JSON[int]())
	r := newRig(t, "dead", func(app *streams.App) {
		in := streams.From(app, "in", streams.String(), number)
		in.To("copy")
		in.Reduce("last", func(_, v *int) (*int, error) { return v, nil }).To("last")
	})
	r.inTurn("in a=1", "in a=~")
	r.want("copy", "a=1", "a=~")
	r.want("last", "a=1")
	if dead := r.records("dead"); len(dead) != 1 || dead[0].Value != nil {
		t.Errorf("the dead letters are %v, want the null", dead)
	}
}

func TestJoinsTellNullsFromEmptyValuesAndMakeThem(t *testing.T) {
	text := streams.Nullable(streams.String())
	r := newRig(t, "", func(app *streams.App) {
		left := streams.From(app, "left", streams.String(), text)
		streams.Join(left, textFrom(app, "right"), "pairs", streams.Within(time.Second), text, func(_ string, l *string, _ string) (*string, error) {
			return l, nil
		}).To("out")
	})
	r.inTurn("left a=~", "left b=")
	r.Restart()
	r.inTurn("right a=1", "right b=2")
	r.want("out", "a=~", "b=")
}
