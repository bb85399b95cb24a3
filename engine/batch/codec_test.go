package batch

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func streamed(w io.WriteCloser, out *bytes.Buffer, data []byte) []byte {
	_, err := w.Write(data)
	must(err)
	must(w.Close())
	return out.Bytes()
}

func lz4Stream(data []byte, options ...lz4.Option) []byte {
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	must(w.Apply(options...))
	return streamed(w, &out, data)
}

func zstdStream(data []byte, options ...zstd.EOption) []byte {
	var out bytes.Buffer
	w, err := zstd.NewWriter(&out, append(options, zstd.WithEncoderConcurrency(1))...)
	must(err)
	return streamed(w, &out, data)
}

func zstdSingleSegment(data []byte) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithSingleSegment(true))
	must(err)
	return w.EncodeAll(data, nil)
}

// dialects returns plain as the clients' libraries variously compress it.
func dialects(plain Batch) map[string]Batch {
	data := []byte(plain[HeaderSize:])
	head, tail := data[:len(data)/2], data[len(data)/2:]
	skippable := []byte{0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 9}
	all := map[string]Batch{
		"raw snappy":          withPayload(plain, Snappy, snappy.Encode(nil, data)),
		"gzip in two members": withPayload(plain, Gzip, new(gzipCodec).deflate(new(gzipCodec).deflate(nil, head, 0), tail, 0)),
		"lz4 in large blocks": withPayload(plain, LZ4, lz4Stream(data)),
		"lz4 with all fields": withPayload(plain, LZ4, lz4Stream(data, lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(data))))),
		"zstd streamed":       withPayload(plain, Zstd, zstdStream(data)),
		"zstd in one segment": withPayload(plain, Zstd, zstdSingleSegment(data)),
		"zstd in frames":      withPayload(plain, Zstd, slices.Concat(zstdStream(head), skippable, zstdSingleSegment(tail))),
	}
	for _, codec := range allCodecs[1:] {
		all[codec.String()] = new(codecs).assemble(slices.Clone(plain[:HeaderSize]), data, codec, 0)
	}
	return all
}

func TestEveryDialectInflatesExactlyToTheLimit(t *testing.T) {
	for _, records := range [][]Record{text(1, 3), text(60, 1000), text(700, 1000), {{Value: noise(400_000)}}} {
		plain := build(None, records...)
		for name, b := range dialects(plain) {
			rules := lenient()
			rules.MaxInflatedBytes = len(plain) - HeaderSize
			if _, f := check(new(Checker), b, rules); f != nil {
				t.Fatalf("%s, %d bytes: %+v", name, len(plain), f)
			}
			wantRecords(t, b, records)
			rules.MaxInflatedBytes--
			wantFault(t, name, b, rules, kerr.MessageTooLarge, -1)
		}
	}
}

func TestCutOrPaddedStreamsAreRefused(t *testing.T) {
	var c Checker
	for name, b := range dialects(build(None, text(3, 40)...)) {
		padded := slices.Concat(b[HeaderSize:], []byte{0})
		for n := range len(padded) + 1 {
			if _, f := c.Full(withPayload(b, b.Codec(), padded[:n]), lenient()); (f == nil) != (n == len(padded)-1) {
				t.Errorf("%s with %d of %d bytes: %+v", name, n, len(padded)-1, f)
			}
		}
	}
}

// Apache Kafka 4.4 compressed the batches in testdata.
func TestReadsWhatJavaWrites(t *testing.T) {
	for _, codec := range allCodecs[1:] {
		b, err := os.ReadFile("testdata/java-" + codec.String() + ".batch")
		if err != nil {
			t.Fatal(err)
		}
		if _, f := check(new(Checker), b, lenient()); f != nil || Batch(b).Codec() != codec {
			t.Fatalf("%v: %+v", codec, f)
		}
		wantRecords(t, b, text(100, 770))
	}
}

func TestFranzGoReadsWhatWeWrite(t *testing.T) {
	data := slices.Concat(noise(100_000), build(None, text(200, 1000)...))
	for _, codec := range allCodecs[1:] {
		for _, level := range []int{-7, 0, 1, 9, 22} {
			b := new(codecs).assemble(make(Batch, HeaderSize), data, codec, level)
			got, err := kgo.DefaultDecompressor().Decompress(b[HeaderSize:], kgo.CompressionCodecType(codec))
			if err != nil || !bytes.Equal(got, data) || len(b) > len(data)/2 {
				t.Errorf("%v level %d: %d bytes inflate to %d of %d: %v", codec, level, len(b), len(got), len(data), err)
			}
		}
	}
}

func lz4Frames(flags byte, blocks ...byte) []byte {
	descriptor := []byte{flags, 7 << 4}
	return slices.Concat([]byte{4, 0x22, 0x4d, 0x18}, descriptor, []byte{lz4HeaderChecksum(descriptor)}, blocks, make([]byte, 4))
}

func TestStreamsThatConsumersCannotReadAreRefused(t *testing.T) {
	repeat := []byte{9, 0, 'a', 1, 1, 1, 0} // a literal, a copy, and S2's "copy again"
	if got, err := s2.Decode(nil, repeat); err != nil || len(got) != 9 {
		t.Fatalf("the S2 sample decodes to %q, %v", got, err)
	}
	badSum := lz4Stream([]byte("hello"))
	badSum[len(badSum)-1]++
	for name, tc := range map[string]struct {
		codec  Codec
		stream []byte
	}{
		"S2":                    {Snappy, repeat},
		"legacy lz4":            {LZ4, lz4Stream([]byte("hello"), lz4.LegacyOption(true))},
		"linked lz4 blocks":     {LZ4, lz4Frames(0x40)},
		"two lz4 frames":        {LZ4, slices.Concat(lz4Frames(lz4Required), lz4Frames(lz4Required))},
		"lz4 ending in a match": {LZ4, lz4Frames(lz4Required, 5, 0, 0, 0, 0x10, 'a', 1, 0, 0)},
		"lz4 checksum":          {LZ4, badSum},
		"256 MiB zstd window":   {Zstd, []byte{0x28, 0xb5, 0x2f, 0xfd, 0, 18 << 3, 9, 0, 0, 'a'}},
	} {
		if _, err := new(codecs).inflate(tc.codec, tc.stream, 1<<20); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestDeclaredSizesTakeNoMemory(t *testing.T) {
	const claim = 100 << 20
	zstdMagic, block := []byte{0x28, 0xb5, 0x2f, 0xfd}, append([]byte{0x41, 0x9c, 0}, noise(5000)...)
	for name, tc := range map[string]struct {
		codec  Codec
		stream []byte
		valid  bool
	}{
		"snappy length":     {Snappy, append(binary.AppendUvarint(nil, claim), 0, 'a'), false},
		"lz4 block size":    {LZ4, lz4Frames(lz4Required, 2, 0, 0, 0, 0x10, 'a'), true},
		"zstd window":       {Zstd, slices.Concat(zstdMagic, []byte{0, 17 << 3}, block), true},
		"zstd content size": {Zstd, slices.Concat(zstdMagic, binary.LittleEndian.AppendUint32([]byte{0xa0}, claim), block), false},
	} {
		var err error
		n := allocated(func() { _, err = new(codecs).inflate(tc.codec, tc.stream, 2*claim) })
		if n > 1<<20 || (err == nil) != tc.valid {
			t.Errorf("%s: took %d bytes, with error %v", name, n, err)
		}
	}
}

func TestBombsStopAtTheLimitAndLeaveNothingBehind(t *testing.T) {
	for _, codec := range allCodecs[1:] {
		var c Checker
		b, rules := build(codec, Record{Value: make([]byte, 12<<20)}), lenient()
		rules.MaxInflatedBytes = 1 << 20
		var f *Fault
		if n := allocated(func() { _, f = check(&c, b, rules) }); n > 6<<20 || f == nil || f.Err != kerr.MessageTooLarge {
			t.Errorf("%v: took %d bytes, with %+v", codec, n, f)
		}
		rules.MaxInflatedBytes = 16 << 20
		if _, f = check(&c, b, rules); f != nil || cap(c.codecs.scratch) > keptScratchBytes {
			t.Errorf("%v: keeps %d bytes, with %+v", codec, cap(c.codecs.scratch), f)
		}
	}
}

func TestManyTinyFramesNearTheLimitCopyLittle(t *testing.T) {
	const large, tiny = 1 << 20, 2000
	for _, codec := range []Codec{Gzip, Zstd} {
		var c codecs
		compress := func(n int) []byte { return c.assemble(make(Batch, HeaderSize), make([]byte, n), codec, 0)[HeaderSize:] }
		stream := append(compress(large), bytes.Repeat(compress(1), tiny)...)
		var out []byte
		if n := allocated(func() { out, _ = c.inflate(codec, stream, large+tiny) }); n > 8*large || len(out) != large+tiny {
			t.Errorf("%v: took %d bytes to inflate %d", codec, n, len(out))
		}
	}
}
