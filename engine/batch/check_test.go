package batch

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func wantFault(t *testing.T, name string, b Batch, r *Rules, err *kerr.Error, record int32) {
	t.Helper()
	_, quick := check(new(Checker), b, r)
	_, full := new(Checker).Full(b, r)
	for _, f := range []*Fault{quick, full} {
		if f == nil || f.Err != err || f.Record != record || f.Message == "" {
			t.Errorf("%s: got %+v, want %s at record %d", name, f, err.Message, record)
		}
	}
}

func TestBadHeadersGetKafkasErrors(t *testing.T) {
	good := build(None, text(2, 10)...)
	edit := func(at int, value ...byte) Batch {
		b := slices.Clone(good)
		copy(b[at:], value)
		b.putInt32(atCRC, b.crc())
		return b
	}
	for err, cases := range map[*kerr.Error]map[string]Batch{
		kerr.InvalidRecord: {
			"null":               nil,
			"no magic":           good[:14],
			"cut short":          good[:len(good)-1],
			"two batches":        slices.Concat(good, good),
			"magic 1":            edit(atMagic, 1),
			"base offset":        edit(7, 5),
			"no records":         edit(atCount+3, 0),
			"negative count":     edit(atCount, 0x80),
			"count and delta":    edit(atLastOffsetDelta+3, 5),
			"control":            edit(atFlags, controlFlag),
			"id and no sequence": edit(atProducerID, 0),
			"unknown codec":      edit(atFlags, 5),
			"not gzip":           edit(atFlags, byte(Gzip)),
			"not snappy":         edit(atFlags, byte(Snappy)),
			"not lz4":            edit(atFlags, byte(LZ4)),
			"not zstd":           edit(atFlags, byte(Zstd)),
			"after the records":  withPayload(good, None, slices.Concat(good[HeaderSize:], []byte{0})),
		},
		kerr.CorruptMessage: {
			"wrong CRC":       slices.Concat(good[:len(good)-2], []byte{0, 0}),
			"negative length": edit(atLength, 0xff),
			"short length":    edit(atLength+3, good[atLength+3]-1),
			"tiny batch":      edit(atLength+3, 20)[:32],
			"magic 3":         edit(atMagic, 3),
			"magic -1":        edit(atMagic, 0xff),
		},
	} {
		for name, b := range cases {
			wantFault(t, name, b, lenient(), err, -1)
		}
	}
}

// rawRecord frames varints as one record, after its attributes.
func rawRecord(fields ...int64) []byte {
	body := []byte{0}
	for _, v := range fields {
		body = binary.AppendVarint(body, v)
	}
	return appendVarbytes(nil, body)
}

func TestBadRecordsAreNamed(t *testing.T) {
	header := build(None, text(2, 0)...)
	for name, second := range map[string][]byte{
		"missing":               nil,
		"empty":                 {0},
		"negative length":       {1},
		"cut short":             rawRecord(0, 1, -1, -1, 0)[:5],
		"offset gap":            rawRecord(0, 2, -1, -1, 0),
		"offset repeated":       rawRecord(0, 0, -1, -1, 0),
		"no header count":       rawRecord(0, 1, -1, -1),
		"spare byte":            rawRecord(0, 1, -1, -1, 0, 0),
		"key length -2":         rawRecord(0, 1, -2, -1, 0),
		"value length -2":       rawRecord(0, 1, -1, -2, 0),
		"huge key":              rawRecord(0, 1, math.MaxInt32, -1, 0),
		"huge value":            rawRecord(0, 1, -1, math.MaxInt32, 0),
		"negative header count": rawRecord(0, 1, -1, -1, -1),
		"lying header count":    rawRecord(0, 1, -1, -1, math.MaxInt32, 0, 0),
		"null header key":       rawRecord(0, 1, -1, -1, 1, -1, -1),
		"long header value":     rawRecord(0, 1, -1, -1, 1, 0, 1),
		"six-byte varint":       appendVarbytes(nil, []byte{0, 0, 0x82, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0}),
	} {
		for _, codec := range []Codec{None, LZ4} {
			b := new(codecs).assemble(slices.Clone(header[:HeaderSize]), append(rawRecord(0, 0, -1, -1, 0), second...), codec, 0)
			wantFault(t, name, b, lenient(), kerr.InvalidRecord, 1)
		}
	}
}

func TestRulesRefuse(t *testing.T) {
	records := text(3, 1000)
	records[0].Key = []byte{}
	b := build(Zstd, records...)
	for name, tc := range map[string]struct {
		change func(*Rules)
		err    *kerr.Error
		record int32
	}{
		"size":              {func(r *Rules) { r.MaxBytes = len(b) - 1 }, kerr.MessageTooLarge, -1},
		"recompressed size": {func(r *Rules) { r.MaxBytes, r.Codec = len(b), None }, kerr.MessageTooLarge, -1},
		"old Produce":       {func(r *Rules) { r.AllowZstd = false }, kerr.UnsupportedCompressionType, -1},
		"no key":            {func(r *Rules) { r.RequireKey = true }, kerr.InvalidRecord, 1},
		"too late":          {func(r *Rules) { r.MaxAfter = 1 }, kerr.InvalidTimestamp, 2},
		"too early":         {func(r *Rules) { r.Now, r.MaxBefore = now+5, 4 }, kerr.InvalidTimestamp, 0},
	} {
		r := lenient()
		tc.change(r)
		wantFault(t, name, b, r, tc.err, tc.record)
	}
	r := lenient()
	r.AppendTime = true
	b.Stamp(now)
	wantFault(t, "a producer's append time", b, r, kerr.InvalidTimestamp, -1)
}

func TestTimestampLimitsSpare(t *testing.T) {
	for name, tc := range map[string]struct {
		timestamp  int64
		appendTime bool
	}{"the earliest": {now - 5, false}, "the latest": {now + 7, false}, "none": {-1, false}, "one to be replaced": {1, true}} {
		r := lenient()
		r.MaxBefore, r.MaxAfter, r.AppendTime = 5, 7, tc.appendTime
		if _, f := check(new(Checker), build(None, Record{Timestamp: tc.timestamp}), r); f != nil {
			t.Errorf("%s: %+v", name, f)
		}
	}
}

func TestHeaderTimesAreCorrectedInPlace(t *testing.T) {
	for _, codec := range allCodecs {
		want := build(codec, text(3, 10)...)
		unset, stamped := slices.Clone(want), slices.Clone(want)
		unset.putInt64(atMaxTimestamp, -1)
		unset.seal()
		stamped.Stamp(now + 2)
		for _, b := range []Batch{unset, stamped} {
			if done, f := new(Checker).Quick(b, lenient()); !done || f != nil || !bytes.Equal(b, want) {
				t.Errorf("%v: done %v, fault %+v, batch %x, want %x", codec, done, f, b, want)
			}
		}
	}
}

func TestQuickLeavesLargeWorkToFull(t *testing.T) {
	rules := lenient()
	rules.MaxBytes = 8 << 20
	large := []Batch{build(None, text(3, 1<<20)...)}
	for _, codec := range allCodecs[1:] {
		large = append(large, build(codec, text(70, 1000)...), build(codec, Record{Value: noise(70_000)}))
	}
	for _, b := range large {
		var c Checker
		if done, f := c.Quick(b, rules); done || f != nil {
			t.Errorf("%v: Quick is done %v, with %+v", b.Codec(), done, f)
		}
		if out, f := c.Full(b, rules); f != nil || &out[0] != &b[0] {
			t.Errorf("%v: Full copied or refused the batch: %+v", b.Codec(), f)
		}
	}
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestSteadyChecksAllocateNothing(t *testing.T) {
	for _, codec := range allCodecs {
		if codec == Zstd && raceDetector() {
			continue // The decoder keeps its tables in a sync.Pool, which then drops them at random.
		}
		for _, count := range []int{100, 5000} {
			var c Checker
			b, rules := build(codec, text(count, 100)...), lenient()
			allocs := testing.AllocsPerRun(10, func() {
				_, f := check(&c, b, rules)
				if _, _, found, _ := c.FindTime(b, now+50, 0, 1<<20); f != nil || !found {
					t.Fatalf("fault %+v, found %v", f, found)
				}
				b.Place(0, 1)
			})
			if allocs != 0 {
				t.Errorf("%v, %d records: %v allocations", codec, count, allocs)
			}
		}
	}
}

func TestSteadyRecompressionAllocatesNothing(t *testing.T) {
	if raceDetector() {
		t.Skip("the encoders keep their tables in a sync.Pool, which then drops them at random")
	}
	for _, codec := range allCodecs[1:] {
		var c Checker
		b, rules := build(None, text(500, 100)...), lenient()
		rules.Codec = codec
		allocs := testing.AllocsPerRun(10, func() {
			if out, f := c.Full(b, rules); f != nil || out.Codec() != codec {
				t.Fatalf("%v: %+v", codec, f)
			}
		})
		if allocs > map[Codec]float64{Zstd: 1}[codec] { // That library makes one of its own.
			t.Errorf("%v: %v allocations", codec, allocs)
		}
	}
}

func BenchmarkQuick(b *testing.B) {
	const count = 500
	for _, codec := range allCodecs {
		b.Run(codec.String(), func(b *testing.B) {
			var c Checker
			batch, rules := build(codec, text(count, 100)...), lenient()
			b.SetBytes(count * 100)
			b.ReportAllocs()
			for b.Loop() {
				if done, f := c.Quick(batch, rules); !done || f != nil {
					b.Fatal(done, f)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/record")
		})
	}
}
