package batch

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

const now = 1_700_000_000_000

var allCodecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

func lenient() *Rules {
	return &Rules{
		MaxBytes: 1 << 20, MaxInflatedBytes: 8 << 20, Codec: Keep, AllowZstd: true,
		Now: now, MaxBefore: math.MaxInt64, MaxAfter: math.MaxInt64,
	}
}

func build(codec Codec, records ...Record) Batch {
	w := Builder{Codec: codec}
	for _, r := range records {
		w.Add(r)
	}
	return w.Build()
}

// text makes n compressible records of the given size, a millisecond apart.
func text(n, size int) []Record {
	records := make([]Record, n)
	for i := range records {
		value := bytes.Repeat(fmt.Appendf(nil, "record %03d ", i), size/11+1)[:size]
		records[i] = Record{Offset: Offset(i), Timestamp: now + int64(i), Value: value}
	}
	return records
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// withPayload returns b's header around other bytes, which it claims are in codec.
func withPayload(b Batch, codec Codec, payload []byte) Batch {
	b = slices.Concat(b[:HeaderSize], payload)
	b[atFlags] = b[atFlags]&^codecMask | byte(codec)
	b.seal()
	return b
}

// check does as the broker does.
func check(c *Checker, b Batch, r *Rules) (Batch, *Fault) {
	if done, f := c.Quick(b, r); done {
		return b, f
	}
	return c.Full(b, r)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func wantRecords(t failer, b Batch, want []Record) {
	t.Helper()
	var got []Record
	for r, err := range new(Checker).Records(b, math.MaxInt32) {
		if err != nil {
			t.Fatalf("record %d: %v", len(got), err)
		}
		got = append(got, r)
	}
	if !b.Intact() || !reflect.DeepEqual(got, want) {
		t.Fatalf("intact %v, with %d records that are not the %d wanted", b.Intact(), len(got), len(want))
	}
}

func drawRecords(t *rapid.T) []Record {
	field := rapid.OneOf(
		rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 0, 20),
		rapid.Map(rapid.IntRange(0, 70_000), noise),
		rapid.Map(rapid.IntRange(0, 70_000), func(n int) []byte { return make([]byte, n) }),
	)
	records := make([]Record, rapid.IntRange(1, 4).Draw(t, "count"))
	for i := range records {
		r := &records[i]
		*r = Record{Offset: Offset(i), Timestamp: rapid.Int64Min(-1).Draw(t, "time"), Key: field.Draw(t, "key"), Value: field.Draw(t, "value")}
		for range rapid.IntRange(0, 2).Draw(t, "headers") {
			r.Headers = append(r.Headers, Header{rapid.String().Draw(t, "name"), field.Draw(t, "header")})
		}
	}
	return records
}

func TestRecordsSurviveEveryPairOfCodecs(t *testing.T) {
	var c Checker
	rapid.Check(t, func(t *rapid.T) {
		records, rules := drawRecords(t), lenient()
		rules.MaxBytes = 2 << 20
		rules.Codec = rapid.SampledFrom(allCodecs).Draw(t, "to")
		rules.Level = rapid.SampledFrom([]int{0, 1, 4, 9}).Draw(t, "level")
		out, f := check(&c, build(rapid.SampledFrom(allCodecs).Draw(t, "from"), records...), rules)
		if f != nil || out.Codec() != rules.Codec {
			t.Fatalf("refused, or left in another codec: %+v", f)
		}
		wantRecords(t, out, records)
	})
}

func TestHeaderAgreesWithKmsg(t *testing.T) {
	w := Builder{Codec: LZ4, Control: true, Producer: &Producer{ID: 7, Epoch: 8, BaseSequence: 9, Transactional: true}}
	for _, r := range text(3, 10) {
		w.Add(r)
	}
	whole := w.Build()
	whole.Place(100, 5)
	whole.Stamp(now + 50)

	b := whole[:HeaderSize]
	want := kmsg.RecordBatch{
		FirstOffset: 100, Length: int32(len(whole) - 12), PartitionLeaderEpoch: 5, Magic: 2, CRC: whole.crc(),
		Attributes: 0x3b, LastOffsetDelta: 2, FirstTimestamp: now, MaxTimestamp: now + 50,
		ProducerID: 7, ProducerEpoch: 8, FirstSequence: 9, NumRecords: 3, Records: whole[HeaderSize:],
	}
	if !bytes.Equal(want.AppendTo(nil), whole) {
		t.Errorf("built %x, want %x", whole, want.AppendTo(nil))
	}
	got := fmt.Sprint(b.Size(), b.BaseOffset(), b.NextOffset(), b.Count(), b.LeaderEpoch(), b.Codec(), b.FirstTimestamp(),
		b.MaxTimestamp(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.Transactional(), b.Control(), b.AppendTime())
	if want := fmt.Sprint(len(whole), 100, 103, 3, 5, LZ4, now, now+50, 7, 8, 9, true, true, true); got != want {
		t.Errorf("accessors give %s, want %s", got, want)
	}
}

func TestIntactNoticesEveryFlippedBitAndCut(t *testing.T) {
	good := build(None, text(2, 10)...)
	for bit := range 8 * len(good) {
		b, at := slices.Clone(good), bit/8
		b[at] ^= 1 << (bit % 8)
		if placed := at < atLength || at >= atLeaderEpoch && at < atMagic; b.Intact() != placed {
			t.Errorf("with byte %d damaged, Intact is %v", at, !placed)
		}
		if cut := good[:at]; cut.Intact() || Plausible(cut) != (at >= HeaderSize) {
			t.Errorf("cut to %d bytes, Intact is %v and Plausible %v", at, cut.Intact(), Plausible(cut))
		}
	}
}

func TestFindTime(t *testing.T) {
	for _, tc := range []struct {
		stamp, ts      int64
		from, offset   Offset
		foundTimestamp int64 // 0: none
	}{
		{ts: 0, from: 0, offset: 100, foundTimestamp: 10},
		{ts: 15, from: 0, offset: 101, foundTimestamp: 30},
		{ts: 15, from: 102, offset: 102, foundTimestamp: 20},
		{ts: 30, from: 101, offset: 101, foundTimestamp: 30},
		{ts: 25, from: 102},
		{ts: 31},
		{ts: 0, from: 103},
		{stamp: 50, ts: 40, from: 101, offset: 101, foundTimestamp: 50},
		{stamp: 5, ts: 6},
	} {
		for _, codec := range allCodecs {
			b := build(codec, Record{Timestamp: 10}, Record{Timestamp: 30}, Record{Timestamp: 20})
			b.Place(100, 0)
			if tc.stamp != 0 {
				b.Stamp(tc.stamp)
			}
			offset, ts, found, err := new(Checker).FindTime(b, tc.ts, tc.from, 1<<20)
			if err != nil || offset != tc.offset || ts != tc.foundTimestamp || found != (ts != 0) {
				t.Errorf("%v %+v: got %d, %d, %v, %v", codec, tc, offset, ts, found, err)
			}
		}
	}
}
