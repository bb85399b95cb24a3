package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/ci/history"
)

// Finish stops the clients of a healed cluster, reads every replica, and fails the test
// unless the history is sound. Each writer must have had minAcks records acknowledged
// in each partition. It returns a summary.
func (tr *Traffic) Finish(minAcks int) string {
	tr.t.Helper()
	tr.AwaitProgress()
	tr.writing.stop()
	tr.await("the last acknowledgements", tr.unanswered)
	tr.cluster.AwaitSettled()
	tr.readReplicas()
	// A fault in the logs may keep the readers from the end, and is the better explanation.
	for p, h := range tr.partitions {
		h.MinAcks = minAcks
		tr.judge(p, &history.Partition{RetentionBytes: h.RetentionBytes, MinAcks: minAcks, Writers: h.Writers, Logs: h.Logs})
	}
	if tr.t.Failed() {
		tr.t.FailNow()
	}

	admin := kadm.NewClient(tr.cluster.Client())
	defer admin.Close()
	tr.await("the consumers to reach the end", tr.unread)
	tr.cluster.Eventually("the group to commit the end", func(ctx context.Context) error { return tr.uncommitted(ctx, admin) })
	tr.reading.stop()
	for p, h := range tr.partitions {
		tr.judge(p, h)
	}
	if err := tr.bookmarks.Check(tr.storedBookmarks(admin)); err != nil {
		tr.t.Error(err)
	}
	return tr.summary()
}

func (tr *Traffic) judge(p place, h *history.Partition) {
	tr.t.Helper()
	if err := h.Check(); err != nil {
		tr.t.Errorf("%v: %v", p, err)
	}
}

func (tr *Traffic) unanswered() error {
	for _, w := range tr.writers {
		for p, l := range w.lanes {
			if l.waiting > 0 {
				return fmt.Errorf("%v waits for %d records of %v", w, l.waiting, p)
			}
		}
	}
	return nil
}

func (tr *Traffic) unread() error {
	for p, h := range tr.partitions {
		last := h.Logs[0].End() - 1
		for _, r := range h.Readers {
			if !slices.ContainsFunc(r.Reads, func(s history.Sighting) bool { return s.Offset >= last }) {
				return fmt.Errorf("%s has read %d records of %v, but not offset %d", r.Name, len(r.Reads), p, last)
			}
		}
	}
	return nil
}

func (tr *Traffic) uncommitted(ctx context.Context, admin *kadm.Client) error {
	offsets, err := admin.FetchOffsets(ctx, tr.Prefix()+group)
	if err := errors.Join(err, offsets.Error()); err != nil {
		return err
	}
	for p, h := range tr.partitions {
		if commit, _ := offsets.Lookup(p.topic, p.index); commit.At != h.Logs[0].End() {
			return fmt.Errorf("%v ends at %d, and the commit is %d", p, h.Logs[0].End(), commit.At)
		}
	}
	return nil
}

func (tr *Traffic) storedBookmarks(admin *kadm.Client) history.Commits {
	stored, p := history.Commits{}, tr.places[0]
	for groups := range slices.Chunk(slices.Collect(maps.Keys(tr.bookmarks)), 100) {
		tr.cluster.Eventually("the commits", func(ctx context.Context) error {
			answers := admin.FetchManyOffsets(ctx, groups...)
			for name, answer := range answers {
				if commit, ok := answer.Fetched.Lookup(p.topic, p.index); ok {
					stored[name] = commit.At
				}
			}
			return answers.Error()
		})
	}
	return stored
}

// FollowerReads is how many records the rack's consumer got from a follower.
func (tr *Traffic) FollowerReads() int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.followerReads
}

func (tr *Traffic) summary() string {
	var acks []string
	for _, w := range tr.writers {
		count := 0
		for _, p := range tr.places {
			count += len(w.history(p).Acks)
		}
		acks = append(acks, fmt.Sprint(count, " of ", w.client))
	}
	var reads, replicas, copies int
	for _, h := range tr.partitions {
		for _, r := range h.Readers {
			reads += len(r.Reads)
		}
		for _, log := range h.Logs {
			replicas, copies = replicas+1, copies+len(log.Entries)
		}
	}
	return fmt.Sprintf("records acknowledged: %s\nrecords read: %d, of which %d from a follower\n"+
		"records compared: %d in %d replicas\ncommits acknowledged: %d of the group, %d single",
		strings.Join(acks, ", "), reads, tr.followerReads, copies, replicas, tr.groupCommits, len(tr.bookmarks))
}
