package streams

import (
	"errors"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

// A lookup reads a key from one committed partition, and reports whether it was there.
type lookup func(state.Backend) (found bool, err error)

// search calls look until it finds the key. It returns nil without a find only if the key is nowhere.
// Any goroutine may call it.
func (s *store) search(partitionKey []byte, look lookup) error {
	if s == nil {
		return ErrNotReady
	}
	host := s.step.owner().host.Load()
	if host == nil {
		return ErrNotReady
	}
	err := (*host).View(s.Name, func(shelves []task.Shelf) error {
		home := task.Partition(partitionKey, int32(len(shelves)))
		if s.step.hashed {
			return searchShelves(shelves[home:home+1], 0, look)
		}
		return searchShelves(shelves, int(home), look)
	})
	if errors.Is(err, state.ErrClosed) {
		return ErrNotReady
	}
	return err
}

// searchShelves starts at the likeliest. A shelf that it cannot read may hold the key,
// and one of this instance's own counts for more, since no other can answer for it.
func searchShelves(shelves []task.Shelf, first int, look lookup) (unread error) {
	for i := range shelves {
		switch shelf := shelves[(first+i)%len(shelves)]; {
		case shelf.Backend != nil:
			if found, err := look(shelf.Backend); found || err != nil {
				return err
			}
		case shelf.Here:
			unread = ErrNotReady
		case unread == nil:
			unread = ErrElsewhere
		}
	}
	return unread
}
