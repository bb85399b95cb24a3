package history

import (
	"errors"
	"slices"
	"testing"
)

var a0, a1, a2, b0, b1 = ID{0, 0}, ID{0, 1}, ID{0, 2}, ID{1, 0}, ID{1, 1}

// sound has two writers whose last records were stored and never acknowledged.
func sound() *Partition {
	p := &Partition{Writers: []Writer{
		{Idempotent: true, Sent: 3, Acks: []Sighting{{a0, 0}, {a1, 2}}},
		{Idempotent: true, Sent: 2, Acks: []Sighting{{b0, 1}}},
	}}
	p.store(a0, b0, a1, a2, b1)
	return p
}

// store gives three replicas these records, and has a consumer and a group read them.
func (p *Partition) store(ids ...ID) {
	var entries []Entry
	var reads []Sighting
	for offset, id := range ids {
		entries, reads = append(entries, Entry{ID: id}), append(reads, Sighting{id, int64(offset)})
	}
	p.Logs = nil
	for node := range int32(3) {
		p.Logs = append(p.Logs, Log{Node: node, Entries: slices.Clone(entries), Bytes: int64(len(ids))})
	}
	p.Readers = []Reader{{Name: "consumer", Reads: reads}, {Name: "group", Group: true, Reads: slices.Clone(reads)}}
}

// trim drops records of one byte from every replica.
func (p *Partition) trim(count, retention int64) {
	p.RetentionBytes = retention
	for i, l := range p.Logs {
		p.Logs[i] = Log{l.Node, count, l.Entries[count:], l.Bytes - count}
	}
}

func (r *Reader) read(id ID, offset int64) { r.Reads = append(r.Reads, Sighting{id, offset}) }

func TestCheckNamesEachKindOfFault(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Partition)
		want   error
	}{
		"nothing wrong":                 {func(*Partition) {}, nil},
		"unacknowledged records gone":   {func(p *Partition) { p.store(a0, b0, a1) }, nil},
		"a group reads again":           {func(p *Partition) { p.Readers[1].read(a2, 3) }, nil},
		"retention":                     {func(p *Partition) { p.trim(2, 3) }, nil},
		"a plain producer's retry":      {func(p *Partition) { p.Writers[1].Idempotent = false; p.store(a0, b0, a1, b1, b0) }, nil},
		"an acknowledged tail gone":     {func(p *Partition) { p.store(a0, b0) }, ErrLost},
		"an acknowledged one replaced":  {func(p *Partition) { p.store(a0, b1, a1) }, ErrLost},
		"acknowledged at no offset":     {func(p *Partition) { p.Writers[1].Acks[0].Offset = -1 }, ErrLost},
		"stored somewhere":              {func(p *Partition) { p.Writers[0].Acks[1].Offset = Somewhere }, nil},
		"somewhere, and trimmed":        {func(p *Partition) { p.trim(2, 3); p.Writers[0].Acks[0].Offset = Somewhere }, nil},
		"somewhere, and gone":           {func(p *Partition) { p.store(a0, b0); p.Writers[0].Acks[1].Offset = Somewhere }, ErrLost},
		"no replica":                    {func(p *Partition) { p.Logs = nil }, ErrLost},
		"a start gone":                  {func(p *Partition) { p.trim(1, 0) }, ErrLost},
		"more gone than retention lets": {func(p *Partition) { p.trim(3, 3) }, ErrLost},
		"a trimmed offset given twice":  {func(p *Partition) { p.trim(2, 3); p.Writers[1].Acks[0].Offset = 0 }, ErrLost},
		"a retry stored twice":          {func(p *Partition) { p.store(a0, b0, a1, a1) }, ErrDuplicated},
		"a consumer reads again":        {func(p *Partition) { p.Readers[0].read(b1, 4) }, ErrDuplicated},
		"stored out of order":           {func(p *Partition) { p.Writers[0].Acks = p.Writers[0].Acks[:1]; p.store(a0, b0, a2, a1) }, ErrReordered},
		"trimmed, and out of order":     {func(p *Partition) { p.trim(3, 2); p.Writers[0].Acks = []Sighting{{a0, 2}, {a1, 0}} }, ErrReordered},
		"a record never sent":           {func(p *Partition) { p.store(a0, b0, a1, ID{0, 3}) }, ErrInvented},
		"a writer that never was":       {func(p *Partition) { p.store(a0, b0, a1, ID{2, 0}) }, ErrInvented},
		"a read tail gone":              {func(p *Partition) { p.store(a0, b0, a1); p.Readers[0].read(a2, 3) }, ErrTakenBack},
		"a read record replaced":        {func(p *Partition) { p.Readers[1].read(b1, 3) }, ErrTakenBack},
		"replaced, and then trimmed":    {func(p *Partition) { p.trim(2, 3); p.Readers[0].Reads[0].ID = b1 }, ErrTakenBack},
		"a consumer skips":              {func(p *Partition) { p.Readers[0].Reads = p.Readers[0].Reads[1:] }, ErrSkipped},
		"a group skips":                 {func(p *Partition) { p.Readers[1].Reads[2] = Sighting{b0, 1} }, ErrSkipped},
		"a consumer stops early":        {func(p *Partition) { p.Readers[0].Reads = p.Readers[0].Reads[:4] }, ErrSkipped},
		"a short replica":               {func(p *Partition) { p.Logs[2].Entries = p.Logs[2].Entries[:4] }, ErrDiverged},
		"a long replica":                {func(p *Partition) { p.Logs[2].Entries = append(p.Logs[2].Entries, Entry{ID: b1}) }, ErrDiverged},
		"a replica with another record": {func(p *Partition) { p.Logs[1].Entries[3].ID = b1 }, ErrDiverged},
		"a replica with another epoch":  {func(p *Partition) { p.Logs[1].Entries[3].LeaderEpoch++ }, ErrDiverged},
		"few acknowledgements":          {func(p *Partition) { p.MinAcks = 2 }, ErrIdle},
		"no acknowledgement":            {func(p *Partition) { p.Writers[1].Acks = nil }, ErrIdle},
	} {
		p := sound()
		tc.change(p)
		if err := p.Check(); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestCheckFindsLostCommits(t *testing.T) {
	for name, tc := range map[string]struct {
		acknowledged, stored Commits
		want                 error
	}{
		"kept":    {Commits{"a": 0}, Commits{"a": 0, "unanswered": 1}, nil},
		"missing": {Commits{"a": 0}, Commits{}, ErrLost},
		"changed": {Commits{"a": 2}, Commits{"a": 1}, ErrLost},
		"none":    {Commits{}, Commits{}, ErrIdle},
	} {
		if err := tc.acknowledged.Check(tc.stored); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}
