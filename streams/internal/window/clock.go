package window

import (
	"bytes"
	"errors"

	"millrace/streams/internal/state"
)

// ErrForeign means that the state was written by a step that cut time differently, or not at all.
var ErrForeign = errors.New("its state was made by another kind of step, or with another window size or advance: " +
	"give the step a new name, so that it starts afresh")

// The kinds of state. A new layout needs a new kind.
const (
	kindFixed = 1 + iota
	kindSessions
	kindJoin
)

var clockKey = []byte("\x00clock")

// A clock is the row that says how far a step's time has come:
//
//	| 0 "clock" |  ->  | kind | what else fixes the meaning of the rows | progress |
type clock struct {
	store *state.Store
	shape []byte // What comes before the progress.
	saved []byte
}

// load reads the progress, unless the state is new.
func (c *clock) load(read func(*reader)) error {
	value, found, err := c.store.Get(clockKey)
	if err != nil {
		return err
	}
	if !found {
		return c.requireEmpty()
	}
	c.saved = bytes.Clone(value)
	progress, ok := bytes.CutPrefix(value, c.shape)
	if !ok {
		return ErrForeign
	}
	r := reader{rest: progress}
	read(&r)
	return r.err
}

func (c *clock) requireEmpty() error {
	empty := true
	err := c.store.Scan(nil, nil, func(_, _ []byte) bool {
		empty = false
		return false
	})
	if !empty {
		return ErrForeign
	}
	return err
}

// save writes the progress if it is news. A step that has never had a record writes nothing.
func (c *clock) save(progress []byte) {
	value := append(bytes.Clone(c.shape), progress...)
	if c.saved == nil && c.store.DirtyBytes() == 0 || bytes.Equal(value, c.saved) {
		return
	}
	c.store.Put(clockKey, value)
	c.saved = value
}
