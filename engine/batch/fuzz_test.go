package batch

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzBatch checks that Quick and Full agree, and that franz-go reads whatever they pass.
func FuzzBatch(f *testing.F) {
	records := text(3, 30)
	records[1].Key, records[1].Headers = []byte("key"), []Header{{"a", nil}, {"", []byte("b")}}
	plain := build(None, records...)
	f.Add([]byte(plain), uint8(0))
	for _, b := range dialects(plain) {
		f.Add([]byte(b), uint8(len(b)))
	}
	for _, codec := range allCodecs[1:] {
		f.Add([]byte(build(codec, Record{Value: make([]byte, 70_000)})), uint8(0))
	}
	var c Checker
	f.Fuzz(func(t *testing.T, data []byte, target uint8) {
		rules := lenient()
		rules.MaxInflatedBytes, rules.Codec = 512<<10, Codec(target%6)+Keep
		b := Batch(slices.Clone(data))
		if done, fault := c.Quick(b, rules); done && fault == nil && !b.Intact() {
			t.Fatal("passed a batch that is not intact")
		}
		if len(b) < HeaderSize {
			return
		}
		b.seal()
		wantBothWalksToAgree(t, b[HeaderSize:])
		_, _, _, _ = c.FindTime(b, b.FirstTimestamp(), 1, rules.MaxInflatedBytes) // must not panic
		done, quick := c.Quick(slices.Clone(b), rules)
		out, full := c.Full(b, rules)
		if done && (quick == nil) != (full == nil) {
			t.Fatalf("Quick says %+v, and Full %+v", quick, full)
		}
		if full == nil {
			want := readWithFranzGo(t, b)
			wantRecords(t, b, want)
			wantRecords(t, out, want)
			wantRecords(t, b, readWithFranzGo(t, out))
		}
	})
}

func readWithFranzGo(t failer, b Batch) (records []Record) {
	data, err := kgo.DefaultDecompressor().Decompress(b[HeaderSize:], kgo.CompressionCodecType(b.Codec()))
	if err != nil {
		t.Fatalf("franz-go cannot inflate %v: %v", b.Codec(), err)
	}
	for len(data) > 0 {
		_, end := varbytes(data, 0)
		var in kmsg.Record
		if err := in.ReadFrom(data[:end]); err != nil {
			t.Fatalf("franz-go cannot read record %d: %v", len(records), err)
		}
		r := Record{Offset: b.BaseOffset() + Offset(in.OffsetDelta), Timestamp: b.FirstTimestamp() + in.TimestampDelta64, Key: in.Key, Value: in.Value}
		if b.AppendTime() {
			r.Timestamp = b.MaxTimestamp()
		}
		for _, h := range in.Headers {
			r.Headers = append(r.Headers, Header{h.Key, h.Value})
		}
		records, data = append(records, r), data[end:]
	}
	return records
}

func wantBothWalksToAgree(t *testing.T, data []byte) {
	fast, slow := cursor{data: data}, cursor{data: data}
	for ok := true; ok; {
		if ok = fast.next(); ok != slow.nextSlowly() || !reflect.DeepEqual(fast, slow) {
			t.Fatalf("next is at %+v, and nextSlowly at %+v", fast, slow)
		}
	}
}
