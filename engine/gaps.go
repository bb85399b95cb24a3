package engine

import (
	"math"
	"sort"
)

// vouchedGaps is the stretches of a log, past its checkpoint, in which the journal says
// that offsets may be missing. The bytes there were replayed, or synced before it said
// so. Anywhere else a base offset that jumps is torn, since the CRC does not cover it.
type vouchedGaps []stretch

// A stretch is the offsets in [base, next). They are in order, and do not touch.
type stretch struct{ base, next Offset }

// add takes the stretches in the journal's order, in which a voucher may reach back.
func (v *vouchedGaps) add(base, next Offset) {
	n := len(*v)
	for ; n > 0 && (*v)[n-1].next >= base; n-- {
		base, next = min(base, (*v)[n-1].base), max(next, (*v)[n-1].next)
	}
	*v = append((*v)[:n], stretch{base, next})
}

// around reports whether a gap may follow end, and where the batch after it must end at the latest.
func (v vouchedGaps) around(end Offset) (limit Offset, gaps bool) {
	if i := sort.Search(len(v), func(i int) bool { return v[i].next > end }); i < len(v) && v[i].base <= end {
		return v[i].next, true
	}
	return math.MaxInt64, false
}
