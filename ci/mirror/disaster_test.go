package mirror

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// loseSource kills a source before its last records and a transaction's commit are copied.
// It promotes the target, writes there, and returns what consumers have lost.
func loseSource(t *testing.T, source *site, topic string) (l link, lost []record) {
	source.create(topic, 1)
	c := newCrew(source)
	plain, open := c.writer(topic, 1), c.teller(topic, 1)
	plain.write(2)
	open.begin()
	plain.write(2)
	l = newLink(source, startMillrace(t, 3), topic)
	m := l.start()
	l.mustBeIdentical(topic)
	m.kill()
	open.end(kgo.TryCommit)
	plain.write(2)
	written := c.written.all(topic)
	source.killAll()

	l.mustRefuse([]string{"promote", "--yes", "--timeout", "2s"}, "--source-gone")
	// A mirror that outlives the source must not get in the way.
	m = l.start()
	mustSay(t, l.run("promote", "--source-gone", "--yes"), topic, "ABORTED")
	promoted := newCrew(l.target)
	promoted.writer(topic, 1).write(3)
	// The target cannot know that the transaction was committed.
	want := slices.Concat(written[:20], written[40:60], promoted.written.all(topic))
	mustEqual(t, "the promoted topic", lines(l.target.committed(topic)), lines(want))
	m.kill()
	return l, slices.Concat(written[20:40], written[60:])
}

func failsOverAndBack(t *testing.T, primary *site) {
	const topic = "disaster"
	forth, lost := loseSource(t, primary, topic)
	standby := forth.target
	primary.launchAll()
	diverged := primary.read(topic)[0].uncommitted.records

	back := newLink(standby, primary, topic)
	back.mustRefuse([]string{"failback", "--yes"}, topic, "--discard")
	mustEqual(t, "the old primary's records", primary.read(topic)[0].uncommitted.records, diverged)

	// One replica hears of the rewind only later.
	late := primary.brokers[0]
	late.Kill()
	saved := t.TempDir()
	primary.ends(topic)
	back.run("failback", "--yes", "--discard", "--save", saved)
	mustBeSaved(t, filepath.Join(saved, "*", topic+".jsonl"), lost)

	c := newCrew(standby)
	c.writer(topic, 1).write(3)
	m := back.start()
	back.mustBeIdentical(topic)
	late.Launch()
	primary.settle()
	// Whichever replica leads has the new history.
	for _, b := range primary.brokers {
		b.Kill()
		back.mustBeIdentical(topic)
		b.Launch()
		primary.settle()
	}
	back.run("promote", "--yes")
	m.Kill()
	newCrew(primary).writer(topic, 1).write(1)
}

func mustBeSaved(t *testing.T, pattern string, records []record) {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, paths, err)
	}
	content, err := os.ReadFile(paths[0])
	node.Check(t, err)
	var got, want []string
	for line := range bytes.Lines(content) {
		var saved struct {
			Offset int64
			Key    string
			Value  *string
		}
		node.Check(t, json.Unmarshal(line, &saved))
		got = append(got, fmt.Sprintln(saved.Offset, saved.Key, *cmp.Or(saved.Value, new(null))))
	}
	for _, r := range records {
		want = append(want, fmt.Sprintln(r.Offset, r.Key, r.Value))
	}
	mustEqual(t, "the saved records", got, want)
}
