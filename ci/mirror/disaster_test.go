package mirror

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// loseSource kills a source that has an open transaction, and records that were never
// copied, which it returns. It promotes the target, and writes there.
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

	l.mustRefuse([]string{"promote", "--yes"}, "--source-gone")
	// A mirror that outlives the source must not get in the way.
	m = l.start()
	mustSay(t, l.run("promote", "--source-gone", "--yes"), topic, "abort")
	promoted := newCrew(l.target)
	promoted.writer(topic, 1).write(3)
	// The target cannot know that the transaction was committed.
	want := slices.Concat(written[:20], written[40:60], promoted.written.all(topic))
	mustEqual(t, "the promoted topic", lines(l.target.committed(topic)), lines(want))
	m.kill()
	return l, written[60:]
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
	saved := filepath.Join(t.TempDir(), "diverged.jsonl")
	primary.ends(topic)
	back.run("failback", "--yes", "--discard", "--save", saved)
	mustBeSaved(t, saved, lost)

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

func mustBeSaved(t *testing.T, path string, records []record) {
	content, err := os.ReadFile(path)
	node.Check(t, err)
	for _, r := range records {
		if r.Value != null && !strings.Contains(string(content), r.Value) {
			t.Fatalf("%s lacks %+v:\n%.1000s", path, r, content)
		}
	}
}
