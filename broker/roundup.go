package broker

import (
	"cmp"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// A roundup is the changes of a request that has one answer for each key. A key that comes twice is refused.
type roundup[K comparable] struct {
	controller.Request
	refusals []*metadata.Error
	places   map[K]int

	denial   *metadata.Error // Of the whole request.
	repeated *metadata.Error
}

// add reports whether the key is new, and so has an answer of its own.
func (r *roundup[K]) add(key K, change controller.Change, refusal *metadata.Error) bool {
	if i, seen := r.places[key]; seen {
		r.refusals[i] = cmp.Or(r.refusals[i], r.repeated)
		return false
	}
	if r.places == nil {
		r.places = map[K]int{}
	}
	r.places[key] = len(r.Changes)
	r.Changes, r.refusals = append(r.Changes, change), append(r.refusals, cmp.Or(r.denial, refusal))
	return true
}
