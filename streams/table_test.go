package streams_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"millrace/streams"
	"millrace/streams/streamstest"
)

func TestGetFollowsUpdatesAndDeletions(t *testing.T) {
	var table streams.Table[string, string]
	r := newRig(t, "", func(a *streams.App) { table = textTable(a, "in") }, streamstest.Partitions("in", 4))
	r.inTurn("in a=1", "in b=2", "in a=3", "in b=~", "in c=", "in =4")
	wantEntry(t, table, "a", "3")
	wantEntry(t, table, "b", "")
	wantEntry(t, table, "", "4")
	if _, found, err := table.Get("c"); !found || err != nil {
		t.Errorf("an empty value was lost: %v, %v", found, err)
	}
}

func TestGetIsNotReadyUntilStarted(t *testing.T) {
	app := streams.New(streams.Config{ID: "app"})
	for _, table := range []streams.Table[string, string]{textTable(app, "in"), {}} {
		if _, _, err := table.Get("k"); !errors.Is(err, streams.ErrNotReady) {
			t.Errorf("got %v", err)
		}
	}
	if got := app.Stats(); got != (streams.Stats{}) {
		t.Errorf("got %+v", got)
	}
}

func TestGetSeesOnlyCommittedState(t *testing.T) {
	var counts streams.Table[string, int64]
	r := newRig(t, "", func(a *streams.App) { counts = textFrom(a, "in").Count("n") })
	var reader sync.WaitGroup
	reader.Go(func() {
		for n := int64(0); n < 400 && !t.Failed(); {
			var err error
			if n, _, err = counts.Get("k"); n%2 != 0 || err != nil || r.app.Stats().Processed%2 != 0 {
				t.Errorf("saw half of a transaction: %d, %v", n, err)
			}
		}
	})
	defer reader.Wait()
	for range 200 {
		r.together("in k=a", "in k=b")
	}
}

// shoutedKeys is a codec that encodes the same keys differently from String.
type shoutedKeys struct{}

func (shoutedKeys) Append(dst []byte, v string) ([]byte, error) {
	return append(dst, strings.ToUpper(v)...), nil
}
func (shoutedKeys) Decode(data []byte) (string, error) { return strings.ToLower(string(data)), nil }

func TestJoinLooksUpWithTheTablesKeyCodec(t *testing.T) {
	r := newRig(t, "", func(a *streams.App) {
		lookedUp(keyedByValue(textFrom(a, "in")), streams.TableFrom(a, "t", shoutedKeys{}, streams.String()), "j").To("out")
	}, streamstest.Partitions("t", 16))
	r.inTurn("t X=1", "t Y=2", "in a=x", "in a=y")
	r.want("out", "x=x+1", "y=y+2")
}
