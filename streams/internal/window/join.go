package window

import (
	"cmp"

	"millrace/streams/internal/state"
)

// A Side is an input of a join.
type Side int

// The sides.
const (
	Left Side = iota
	Right
)

func (s Side) other() Side { return Right - s }

const tableWaiting = 'u'

var (
	tableRecords = [...]byte{Left: 'l', Right: 'r'}
	tableAges    = [...]byte{Left: 'L', Right: 'R'}
)

// A JoinSpec describes a join of records whose times differ by at most Within.
type JoinSpec struct {
	Within, Grace int64
	Outer         bool // Whether left records without a partner make results.
}

// A Record is one that a join keeps. A nil Value stays nil.
type Record struct {
	Key, Value []byte
	Time       int64
	// Attachment comes back with a left record that found no partner.
	Attachment []byte
}

// Join holds both sides of a windowed join. No record is refused: it joins whatever the other side still
// shows, which is what is less than 2·Within + Grace older than that side's own latest record.
//
// A left record that finds no partner waits until stream time passes its time plus Within and Grace.
// If stream time has passed its time plus Within when it comes, it does not wait at all.
//
//	record  | 'l' or 'r' | key length | key | time | serial |  ->  | 0 if null, else 1 | value |
//	its age | 'L' or 'R' | time | serial | key |
//	waiting | 'u' | time | serial | key |                      ->  | attachment |
//
// The clock's progress is | left's latest time | right's | next serial |, as uvarints.
type Join struct {
	spec           JoinSpec
	store          *state.Store
	clock          clock
	latest         [2]int64
	serial         int64 // Tells apart records of one key and time.
	ages           [2]timeline
	waiting        timeline
	page           page
	key, to, value []byte
	partners       []stamp // Of the last Match.
}

// A stamp identifies a record among those of its key.
type stamp struct {
	time, serial int64
}

// OpenJoin resumes from what store holds.
func OpenJoin(store *state.Store, spec JoinSpec) (*Join, error) {
	j := &Join{
		spec: spec, store: store, clock: clock{store: store, shape: []byte{kindJoin}},
		ages:    [2]timeline{newTimeline(tableAges[Left]), newTimeline(tableAges[Right])},
		waiting: newTimeline(tableWaiting),
	}
	return j, j.clock.load(func(r *reader) {
		j.latest[Left], j.latest[Right], j.serial = r.number(), r.number(), r.number()
	})
}

// Flush puts stream time into the store.
func (j *Join) Flush() {
	j.clock.save(appendNumber(appendNumber(appendNumber(nil, j.latest[Left]), j.latest[Right]), j.serial))
}

func (j *Join) streamTime() int64 { return max(j.latest[Left], j.latest[Right]) }

// floor is the earliest time that a side shows. A record is kept for a millisecond more, since it may be waiting.
func (j *Join) floor(side Side) int64 { return j.latest[side] - 2*j.spec.Within - j.spec.Grace + 1 }

// Late reports whether a record at t may have come too late for some partners.
// Of any pair that fails to join, the second to come is late.
func (j *Join) Late(t int64) bool { return t <= j.streamTime()-j.spec.Within-j.spec.Grace }

// Match lends visit the partners of a record, by time and then arrival, until it returns false.
// It reports whether the record is a result by itself already. Nothing may be Due.
func (j *Join) Match(side Side, key []byte, t int64, visit func(Record) bool) (alone bool, err error) {
	other := side.other()
	from, last := max(0, t-j.spec.Within, j.floor(other)), Later(t, j.spec.Within)
	j.partners = j.partners[:0]
	var damage error
	if from <= last {
		j.key = appendRecordKey(j.key[:0], other, key, stamp{from, 0})
		j.to = appendRecordKey(j.to[:0], other, key, stamp{last, -1})
		err = j.store.Scan(j.key, j.to, func(k, v []byte) bool {
			r := reader{rest: k[len(j.key)-stampSize:]}
			at := r.stamp()
			value, err := readNullable(v)
			j.partners, damage = append(j.partners, at), cmp.Or(r.err, err)
			return damage == nil && visit(Record{Key: key, Value: value, Time: at.time})
		})
	}
	return j.Unmatched(side) && last < j.streamTime(), cmp.Or(err, damage)
}

// Unmatched reports whether the record of the last Match is a left one of an outer join, without a partner.
func (j *Join) Unmatched(side Side) bool { return j.spec.Outer && side == Left && len(j.partners) == 0 }

// Put keeps the record of the last Match, ends its partners' wait, and moves stream time up to it.
func (j *Join) Put(side Side, r Record) error {
	j.clock.start()
	j.latest[side] = max(j.latest[side], r.Time)
	if r.Time >= j.floor(side)-1 {
		j.keep(side, r)
	}
	if side == Left {
		return nil
	}
	for _, partner := range j.partners {
		j.key = appendStampedKey(j.key[:0], tableWaiting, partner, r.Key)
		_, waiting, err := j.store.Get(j.key)
		if err != nil {
			return err
		}
		if waiting {
			j.store.Delete(j.key)
		}
	}
	return nil
}

func (j *Join) keep(side Side, r Record) {
	at := stamp{r.Time, j.serial}
	j.serial++
	j.key, j.value = appendRecordKey(j.key[:0], side, r.Key, at), appendNullable(j.value[:0], r.Value)
	j.store.Put(j.key, j.value)
	j.key = appendStampedKey(j.key[:0], tableAges[side], at, r.Key)
	j.store.Put(j.key, nil)
	j.ages[side].note(j.key)
	if j.Unmatched(side) && r.Time >= j.streamTime()-j.spec.Within {
		j.key = appendStampedKey(j.key[:0], tableWaiting, at, r.Key)
		j.store.Put(j.key, r.Attachment)
		j.waiting.note(j.key)
	}
}

// waitsEnd is the time before which left records have waited long enough.
func (j *Join) waitsEnd() int64 { return j.streamTime() - j.spec.Within - j.spec.Grace }

// expiry is the time before which a side's records are deleted. It moves in steps, to spare scans.
func (j *Join) expiry(side Side) int64 {
	step := (2*j.spec.Within+j.spec.Grace)/16 + 1
	return (j.floor(side) - 1) / step * step
}

// Due reports whether Sweep has work.
func (j *Join) Due() bool {
	return j.Releasing() || j.ages[Left].due(j.expiry(Left)) || j.ages[Right].due(j.expiry(Right))
}

// Releasing reports whether the next Sweep may release records.
func (j *Join) Releasing() bool { return j.waiting.due(j.waitsEnd()) }

// Sweep releases some left records that waited in vain, by time and then arrival, or else deletes some old records.
func (j *Join) Sweep(release func(Record)) error {
	switch {
	case j.Releasing():
		return j.endWaits(release)
	case j.ages[Left].due(j.expiry(Left)):
		return j.expire(Left)
	default:
		return j.expire(Right)
	}
}

func (j *Join) endWaits(release func(Record)) error {
	if err := j.waiting.take(j.store, j.waitsEnd(), &j.page); err != nil {
		return err
	}
	for _, row := range j.page.rows {
		left, found, err := j.waiter(row)
		if err != nil {
			return err
		}
		if found && j.spec.Outer {
			release(left)
		}
		j.store.Delete(row.key)
	}
	return nil
}

// waiter returns the record of a waiting row. Only a torn commit leaves one without.
func (j *Join) waiter(waiting row) (left Record, found bool, err error) {
	r := reader{rest: waiting.key[1:]}
	at := r.stamp()
	j.key = appendRecordKey(j.key[:0], Left, r.rest, at)
	stored, found, err := j.store.Get(j.key)
	if !found {
		return left, false, cmp.Or(r.err, err)
	}
	value, err := readNullable(stored)
	return Record{Key: r.rest, Value: value, Time: at.time, Attachment: waiting.value}, true, err
}

func (j *Join) expire(side Side) error {
	if err := j.ages[side].take(j.store, max(0, j.expiry(side)), &j.page); err != nil {
		return err
	}
	for _, age := range j.page.rows {
		r := reader{rest: age.key[1:]}
		at := r.stamp()
		if r.err != nil {
			return r.err
		}
		j.key = appendRecordKey(j.key[:0], side, r.rest, at)
		j.store.Delete(j.key)
		j.store.Delete(age.key)
	}
	return nil
}

const stampSize = 16

func (r *reader) stamp() stamp { return stamp{r.time(), r.time()} }

func appendStamp(dst []byte, at stamp) []byte { return appendTime(appendTime(dst, at.time), at.serial) }

func appendRecordKey(dst []byte, side Side, key []byte, at stamp) []byte {
	return appendStamp(appendKeyed(dst, tableRecords[side], key), at)
}

func appendStampedKey(dst []byte, table byte, at stamp, key []byte) []byte {
	return append(appendStamp(append(dst, table), at), key...)
}

func appendNullable(dst, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	return append(append(dst, 1), value...)
}

func readNullable(stored []byte) ([]byte, error) {
	r := reader{rest: stored}
	if r.byte() == 0 {
		return nil, r.err
	}
	return r.rest, nil
}
