package streams_test

import (
	"testing"

	"millrace/streams"
)

func TestAggregatesKeepTheirKeysLatestTime(t *testing.T) {
	r := newRig(t, "", func(a *streams.App) {
		in := textFrom(a, "in")
		concatenated(in, "reduced").To("reduced")
		streams.Aggregate(in, "last", streams.String(), func(_, v, _ string) (string, error) { return v, nil }).To("last")
		textTable(a, "in").To("table")
	})
	r.inTurn("in k=a@9", "in j=b@3")
	r.Restart()
	r.inTurn("in k=c@5", "in k=d@10")
	r.want("reduced", "k=a@9", "j=b@3", "k=ac@9", "k=acd@10")
	r.want("last", "k=a@9", "j=b@3", "k=c@9", "k=d@10")
	r.want("table", "k=a@9", "j=b@3", "k=c@5", "k=d@10")
}
