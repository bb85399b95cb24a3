package member

import (
	"testing"
	"time"

	"millrace/streams/internal/state"
)

func TestACheckpointIsResumedOnlyIfTheChangelogCanCompleteIt(t *testing.T) {
	changelog := &topic{id: [16]byte{1}, tombstoneLife: 24 * time.Hour}
	now := time.Now()
	recently, longAgo := now.Add(-time.Hour), now.Add(-13*time.Hour)
	for name, c := range map[string]struct {
		id     byte
		offset int64
		time   time.Time
		want   bool
	}{
		"behind":               {1, 15, recently, true},
		"another topic":        {2, 15, recently, false},
		"before the start":     {1, 9, recently, false},
		"past the end":         {1, 21, recently, false},
		"old and behind":       {1, 15, longAgo, false},
		"old but with nothing": {1, 20, longAgo, true},
	} {
		at := state.Checkpoint{TopicID: [16]byte{c.id}, Offset: c.offset, Time: c.time}
		if got := resumable(at, changelog, span{10, 20}, now); got != c.want {
			t.Errorf("%s: resumable is %v", name, got)
		}
	}
}
