package verifiable

import (
	"fmt"
	"testing"
	"time"
)

func (h *history) ack(partition, offset int, millis int64) {
	h.note(fmt.Appendf(nil, `{"timestamp":%d,"name":"producer_send_success","key":"0","value":"v%d","offset":%[2]d,"topic":"t","partition":%d}`,
		millis, offset, partition))
}

func TestOnePartitionsGapIsNotHiddenByAnothersWrites(t *testing.T) {
	h := newHistory(2)
	h.ack(0, 0, 0)
	h.ack(0, 1, 9000) // A gap from before the time in question.
	for i := range 40 {
		h.ack(1, i, 9000+int64(i)*100)
	}
	killed := time.UnixMilli(9050)
	if h.wroteSince(killed) {
		t.Error("a silent partition counts as written")
	}
	h.ack(0, 2, 11500)
	if gap := h.LongestGap(killed); gap != 2500*time.Millisecond || !h.wroteSince(killed) || h.failure != nil {
		t.Errorf("the gap is %v (%v)", gap, h.failure)
	}
}

func TestFailedAndMisplacedRecordsAreCaught(t *testing.T) {
	for name, report := range map[string]func(*history){
		"an error":          func(h *history) { h.note([]byte(`{"name":"producer_send_error","message":"expired"}`)) },
		"a repeated offset": func(h *history) { h.ack(0, 0, 2) },
		"a skipped offset":  func(h *history) { h.ack(0, 2, 2) },
		"another partition": func(h *history) { h.ack(1, 0, 2) },
	} {
		h := newHistory(1)
		h.ack(0, 0, 1)
		if report(h); h.failure == nil {
			t.Errorf("%s passes", name)
		}
	}
	h := newHistory(1)
	h.ack(0, 0, 1)
	if h.compare(0, 0, []byte("v0")) != nil || h.compare(0, 0, []byte("v1")) == nil || h.compare(0, 1, []byte("v1")) == nil {
		t.Error("stored records are not held to their acknowledgements")
	}
}
