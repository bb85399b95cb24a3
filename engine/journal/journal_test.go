package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"millrace/engine/batch"
	"millrace/engine/format"
	"millrace/netio"
)

// A disk is a journal file in memory, and the cursors of the commits written to it.
type disk struct {
	bytes   []byte
	head    Cursor
	commits []Cursor
}

func newDisk(salt int64) *disk {
	return &disk{bytes: make([]byte, MinSize), head: Cursor{Size: MinSize, Salt: salt, Seq: 1}}
}

// commit writes one entry per payload. An entry's Base is its commit's sequence.
func (d *disk) commit(payloads ...[]byte) {
	var c Commit
	c.Reset(d.head, make([]byte, d.head.MaxCommit()))
	for i, p := range payloads {
		c.Add(Entry{Partition: int32(i), Base: batch.Offset(d.head.Seq)}, [][]byte{p[:len(p)/2], p[len(p)/2:]})
	}
	blocks := c.Seal()
	copy(d.bytes[d.head.Pos():], blocks)
	d.commits, d.head = append(d.commits, d.head), d.head.Advance(len(blocks))
}

func (d *disk) replay(tail Cursor) (found []Found, torn bool, err error) {
	torn, err = Replay(bytes.NewReader(d.bytes), tail, func(f Found) error {
		f.Payload = slices.Clone(f.Payload)
		found = append(found, f)
		return nil
	})
	return found, torn, err
}

func TestReplayReturnsExactlyTheCommitsFromTheTailOverManyLaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	d, tail := newDisk(7), 0
	var payloads [][]byte
	for range 500 {
		payload := bytes.Repeat([]byte{byte(random.Int())}, random.IntN(d.head.MaxCommit()-200))
		for tail < len(d.commits) && d.head.Room(d.commits[tail]) < len(payload)+commitHeaderSize+entryHeaderSize {
			tail++
		}
		d.commit(payload)
		payloads = append(payloads, payload)

		found, torn, err := d.replay(d.commits[tail])
		same := slices.EqualFunc(found, payloads[tail:], func(f Found, p []byte) bool { return bytes.Equal(f.Payload, p) })
		if err != nil || torn || !same {
			t.Fatalf("after commit %d: replayed %d of %d entries, torn %v, err %v", d.head.Seq-1, len(found), len(payloads[tail:]), torn, err)
		}
	}
	if laps := d.head.At / d.head.Capacity(); laps < 10 {
		t.Fatalf("only %d laps", laps)
	}
}

func TestANewSaltRetiresEveryCommit(t *testing.T) {
	d := newDisk(7)
	d.commit([]byte("old"))
	d.commit([]byte("older"))
	if found, torn, err := d.replay(newDisk(8).head); len(found) > 0 || torn || err != nil {
		t.Fatalf("replayed %d entries, torn %v, err %v", len(found), torn, err)
	}
}

func TestAnyLostSectorDiscardsTheLastCommitAndNoOther(t *testing.T) {
	const sector = 512
	for lost := range 12 {
		d := newDisk(7)
		d.commit([]byte("acknowledged"))
		d.commit(bytes.Repeat([]byte("a"), 3000), bytes.Repeat([]byte("b"), 3000))
		clear(d.bytes[d.commits[1].Pos()+int64(lost*sector):][:sector])
		found, torn, err := d.replay(d.commits[0])
		if err != nil || len(found) != 1 || torn != (lost > 0) {
			t.Fatalf("sector %d: replayed %d entries, torn %v, err %v", lost, len(found), torn, err)
		}
	}
}

func TestEveryFlippedByteOfADurableCommitIsDamage(t *testing.T) {
	payload := []byte("payload")
	for at := range commitHeaderSize + 2*(entryHeaderSize+len(payload)) {
		d := newDisk(7)
		d.commit(payload, payload)
		d.commit(payload)
		d.bytes[d.commits[0].Pos()+int64(at)] ^= 1
		found, _, err := d.replay(d.commits[0])

		entry, within := (at-commitHeaderSize)/(entryHeaderSize+len(payload)), (at-commitHeaderSize)%(entryHeaderSize+len(payload))
		if at < commitHeaderSize || within < entryHeaderSize {
			if !errors.Is(err, format.ErrDamaged) {
				t.Fatalf("header byte %d: err %v", at, err)
			}
		} else if err != nil || len(found) != 3 || !found[entry].Damaged || found[1-entry].Damaged || found[2].Damaged {
			t.Fatalf("payload byte %d: found %+v, err %v", at, found, err)
		}
	}
}

func TestDamageIsFoundAcrossTheEndOfALap(t *testing.T) {
	d := newDisk(7)
	for d.head.At < d.head.Capacity() {
		d.commit([]byte("x"))
	}
	last := d.commits[len(d.commits)-1]
	d.commit([]byte("in the next lap"))
	clear(d.bytes[last.Pos():][:netio.BlockSize])
	if _, _, err := d.replay(last); !errors.Is(err, format.ErrDamaged) {
		t.Fatalf("err %v", err)
	}
}

// mendChecksums lets the fuzzer's bytes past the checks that random bytes never pass.
func mendChecksums(commit []byte, at Cursor) {
	binary.BigEndian.PutUint64(commit[saltAt:], uint64(at.Salt))
	putChecksum(commit[:commitHeaderSize], 0)
	for rest := commit[commitHeaderSize:]; len(rest) >= entryHeaderSize; {
		length := int(binary.BigEndian.Uint32(rest[8:]))
		fits := length <= len(rest)-entryHeaderSize
		if fits && length%2 == 0 {
			binary.BigEndian.PutUint32(rest[4:], format.Checksum(seed(commit), rest[entryHeaderSize:][:length]))
		}
		putChecksum(rest[:entryHeaderSize], seed(commit))
		if !fits {
			return
		}
		rest = rest[entryHeaderSize+length:]
	}
}

func FuzzJournal(f *testing.F) {
	d := newDisk(7)
	d.commit([]byte("ab"), []byte("odd"), nil)
	d.commit([]byte("second"))
	first, second := d.bytes[netio.BlockSize:][:256], d.bytes[2*netio.BlockSize:][:128]
	f.Add(first, second, true)
	f.Add(first, []byte{}, false)
	f.Fuzz(func(t *testing.T, first, second []byte, mend bool) {
		d := newDisk(7)
		for i, commit := range [][]byte{first, second} {
			block := d.bytes[(i+1)*netio.BlockSize:][:netio.BlockSize]
			if copy(block, commit); mend {
				mendChecksums(block, d.head)
			}
		}
		found, _, err := d.replay(d.head)
		if err != nil && !errors.Is(err, format.ErrDamaged) {
			t.Fatalf("an error that is not damage: %v", err)
		}
		total := 0
		for _, e := range found {
			if total += entryHeaderSize + len(e.Payload); total > MinSize || e.Damaged && e.Payload != nil || !bytes.Contains(d.bytes, e.Payload) {
				t.Fatalf("an entry that is not in the file: %+v", e)
			}
		}
	})
}
