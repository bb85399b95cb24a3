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

var shapeKey, progressKey = []byte("\x00shape"), []byte("\x00progress")

// A clock is the rows that say how a step cuts time, and how far its time has come:
//
//	| 0 "shape" |     ->  | kind | what else fixes the meaning of the rows |
//	| 0 "progress" |  ->  as the kind has it
//
// The shape is the first row ever written, and the progress the last of each commit.
type clock struct {
	store    *state.Store
	shape    []byte
	started  bool   // The shape is in the store.
	progress []byte // As it is in the store.
}

// load reads the progress, if there is any.
func (c *clock) load(read func(*reader)) error {
	shape, found, err := c.store.Get(shapeKey)
	switch {
	case err != nil:
		return err
	case !found:
		return c.requireEmpty()
	case !bytes.Equal(shape, c.shape):
		return ErrForeign
	}
	c.started = true
	progress, found, err := c.store.Get(progressKey)
	if !found {
		return err
	}
	c.progress = bytes.Clone(progress)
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

// start comes before a record's writes.
func (c *clock) start() {
	if !c.started {
		c.started = true
		c.store.Put(shapeKey, c.shape)
	}
}

// save writes the progress if it is news. A step that has never had a record writes nothing.
func (c *clock) save(progress []byte) {
	if c.started && !bytes.Equal(progress, c.progress) {
		c.store.Put(progressKey, progress)
		c.progress = progress
	}
}
