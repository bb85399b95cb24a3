package mirror

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A topic is one that the mirror copies, or would copy but for a fault.
type topic struct {
	Pair
	bytes, records atomic.Int64
	run            atomic.Pointer[run]   // Nil while nothing is copied.
	fault          atomic.Pointer[Fault] // As last reported.

	// The rest is the follower's.
	accepts  bool   // Its next run goes on past what is lost.
	lasting  *Fault // One that cannot be found again, and so stays until someone clears it.
	noted    bool   // The target has the lasting fault.
	promoted bool
	unknown  []string // The settings that have been reported.
}

// A run is a stretch of copying between two topics, neither of which is recreated during it.
type run struct {
	*topic
	sourceID, targetID TopicID
	trimmed            string // TrimmedSetting.
	ctx                context.Context
	stop               context.CancelFunc
	// graveTime is how long the source keeps tombstones and spent markers; negative if it does not compact.
	graveTime atomic.Int64
	raised    atomic.Pointer[Fault] // A lasting fault, on its way to the follower.

	mu         sync.Mutex
	partitions []*partition
}

func (t *topic) halt() {
	if r := t.run.Swap(nil); r != nil {
		r.stop()
	}
}

func (r *run) all() []*partition {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.partitions
}

func (r *run) learnPolicy(source Settings) {
	grave := time.Duration(-1)
	if strings.Contains(source.Values["cleanup.policy"], "compact") {
		millis, _ := strconv.ParseInt(source.Values["delete.retention.ms"], 10, 64) // Zero is the cautious guess.
		grave = time.Duration(min(millis, 1<<40)) * time.Millisecond
	}
	r.graveTime.Store(int64(grave))
}

func (r *run) compacts() bool { return r.graveTime.Load() >= 0 }

// mayHavePurged reports whether a tombstone or marker that was needed at some time can be gone by now.
func (r *run) mayHavePurged(since time.Time) bool {
	grave := time.Duration(r.graveTime.Load())
	return grave >= 0 && time.Since(since) > grave
}

// mayBeginAt reports whether a partition's source began at start already when the copy was made.
func (r *run) mayBeginAt(index int32, start int64) bool {
	return r.trimmed == "*" || slices.ContainsFunc(strings.Split(r.trimmed, ","), func(entry string) bool {
		noted, ours := strings.CutPrefix(entry, fmt.Sprintf("%d:", index))
		began, err := strconv.ParseInt(noted, 10, 64)
		return ours && err == nil && start <= began
	})
}

// verdict is the first partition's fault. Without one, it is sure once every partition has made progress.
func (r *run) verdict() (_ *Fault, sure bool) {
	sure = true
	for _, p := range r.all() {
		state := p.snapshot()
		if state.fault != nil {
			return state.fault, true
		}
		sure = sure && state.steps > 0
	}
	return nil, sure
}
