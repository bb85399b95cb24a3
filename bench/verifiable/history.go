package verifiable

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

// An event is a line of the tool's output.
type event struct {
	Name      string `json:"name"`
	Millis    int64  `json:"timestamp"`
	Partition int    `json:"partition"`
	Offset    int    `json:"offset"`
	Value     string `json:"value"`
	Message   string `json:"message"`
}

// neverSent are the errors of a record that the tool offers while it is closing its producer.
var neverSent = []string{"Producer closed while send in progress", "Cannot perform operation after producer has been closed"}

func (e event) at() time.Time { return time.UnixMilli(e.Millis) }

// A history is what the producer has reported.
type history struct {
	mu        sync.Mutex
	acked     [][]event // By partition and offset.
	failure   error     // The first.
	lastWords string    // The latest line that was no event.
}

func newHistory(partitions int) *history { return &history{acked: make([][]event, partitions)} }

func (h *history) note(line []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var e event
	switch {
	case json.Unmarshal(line, &e) != nil:
		h.lastWords = string(line)
	case h.failure != nil:
	case e.Name == "producer_send_error" && !slices.Contains(neverSent, e.Message):
		h.failure = fmt.Errorf("a record failed: %s", line)
	case e.Name != "producer_send_success":
	case e.Partition < 0 || e.Partition >= len(h.acked) || e.Offset != len(h.acked[e.Partition]):
		h.failure = fmt.Errorf("an acknowledgement skips or repeats an offset: %s", line)
	default:
		h.acked[e.Partition] = append(h.acked[e.Partition], e)
	}
}

// wroteSince is also true after a failure, since nothing more is noted then.
func (h *history) wroteSince(t time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	silent := func(acked []event) bool { return len(acked) == 0 || !acked[len(acked)-1].at().After(t) }
	return h.failure != nil || !slices.ContainsFunc(h.acked, silent)
}

// LongestGap is the longest that any partition went between two acknowledgements, of
// which the second came after t.
func (h *history) LongestGap(t time.Time) (gap time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, acked := range h.acked {
		for i := 1; i < len(acked); i++ {
			if acked[i].at().After(t) {
				gap = max(gap, acked[i].at().Sub(acked[i-1].at()))
			}
		}
	}
	return gap
}

// compare checks a stored record against its acknowledgement.
func (h *history) compare(partition int32, offset int64, value []byte) error {
	acked := h.acked[partition]
	switch {
	case offset >= int64(len(acked)):
		return fmt.Errorf("partition %d has an offset %d, which was never acknowledged", partition, offset)
	case acked[offset].Value != string(value):
		return fmt.Errorf("partition %d has %q at offset %d, where %q was acknowledged", partition, value, offset, acked[offset].Value)
	}
	return nil
}
