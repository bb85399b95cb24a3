package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func javaGroupsResumeAfterPromotion(t *testing.T, source *site) {
	const topic, partitions = "resume", 3
	source.create(topic, partitions)
	c := newCrew(source)
	plain, teller := c.writer(topic, partitions), c.teller(topic, partitions)
	trade := func() {
		for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
			teller.begin()
			plain.write(5)
			teller.end(outcome)
		}
	}
	trade()
	l := newLink(source, startMillrace(t, 3), topic)
	m := l.start()
	l.awaitCopy(topic)
	mustSay(t, java(t, "write", l.target.seeds, topic), "idempotent refused: ", "transactional refused: ", "mirror promote")

	// The running mirror brings one group's offsets. The other's come at the last moment.
	before := map[string][]string{"classic": readAsGroup(source, topic, "classic", "earliest", 100)}
	l.awaitOffsets(topic + "-classic")
	trade()
	before["consumer"] = readAsGroup(source, topic, "consumer", "earliest", 250)
	trade()
	l.run("promote", "--yes")
	l.mustBeIdentical(topic)

	mustSay(t, java(t, "write", l.target.seeds, topic), "idempotent written", "transactional written")
	want := len(source.committed(topic)) + 2*partitions
	var all []record
	eventually(t, "Java's records", func(context.Context) error {
		if all = l.target.committed(topic); len(all) != want {
			return fmt.Errorf("the target has %d records in place of %d", len(all), want)
		}
		return nil
	})
	for protocol, read := range before {
		// A missing offset is an error, and no reason to begin again.
		read = append(read, readAsGroup(l.target, topic, protocol, "none", len(all)-len(read))...)
		mustEqual(t, "what the "+protocol+" group read at both sites", byPartition(read), lines(all))
	}
	m.Kill()
}

func readAsGroup(s *site, topic, protocol, reset string, atLeast int) []string {
	s.t.Helper()
	return printed(java(s.t, "group", s.seeds, topic, protocol, reset, fmt.Sprint(atLeast)), "record ")
}

// offsets is a group's commits, by topic and partition.
func (s *site) offsets(ctx context.Context, group string) (map[string]int64, error) {
	answers, err := s.admin.FetchOffsets(ctx, group)
	offsets := map[string]int64{}
	for _, o := range answers.Sorted() {
		offsets[fmt.Sprint(o.Topic, "-", o.Partition)] = o.At
	}
	return offsets, errors.Join(err, answers.Error())
}

func (l link) awaitOffsets(group string) {
	l.t.Helper()
	eventually(l.t, "the offsets of "+group, func(ctx context.Context) error {
		want, sourceErr := l.source.offsets(ctx, group)
		got, targetErr := l.target.offsets(ctx, group)
		if err := errors.Join(sourceErr, targetErr); err != nil || len(want) > 0 && maps.Equal(got, want) {
			return err
		}
		return fmt.Errorf("the source has %v, and the target %v", want, got)
	})
}
