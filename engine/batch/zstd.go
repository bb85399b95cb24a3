package batch

import (
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

const (
	// zstdMaxWindow is the most that consumers' libzstd accepts. It costs no
	// memory here, because the output is the window.
	zstdMaxWindow = 128 << 20

	// zstdSlack is room for one block past the limit, so that running out of
	// room is never mistaken for damage.
	zstdSlack = 129 << 10
)

type zstdCodec struct {
	decoder *zstd.Decoder
	encoder *zstd.Encoder
	level   zstd.EncoderLevel // the encoder's
}

func (z *zstdCodec) inflate(dst, src []byte, limit int) (_ []byte, err error) {
	if z.decoder == nil {
		z.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(zstdMaxWindow), zstd.WithDecodeAllCapLimit(true))
		must(err)
	}
	for len(src) > 0 && err == nil {
		var h zstd.Header
		if err := h.Decode(src); err != nil {
			return dst, err
		}
		end := zstdFrameSize(&h, src)
		if end > len(src) {
			return dst, errTruncated
		}
		if !h.Skippable {
			dst, err = z.inflateFrame(dst, &h, src[:end], limit)
		}
		src = src[end:]
	}
	return dst, err
}

// zstdFrameSize returns where the frame at the start of src ends, which may be past src.
func zstdFrameSize(h *zstd.Header, src []byte) int {
	const blockHeaderSize, runLengthBlock, checksumSize = 3, 1, 4
	end := h.HeaderSize
	if h.Skippable {
		return end + int(h.SkippableSize)
	}
	for last := false; !last && end <= len(src); {
		header := littleEndian(src[end:], blockHeaderSize)
		size := header >> 3
		if header>>1&3 == runLengthBlock {
			size = 1
		}
		last, end = header&1 != 0, end+blockHeaderSize+size
	}
	if h.HasCheckSum {
		end += checksumSize
	}
	return end
}

// inflateFrame decodes into the room that dst has, and starts again with more
// only when the frame has really filled it.
func (z *zstdCodec) inflateFrame(dst []byte, h *zstd.Header, frame []byte, limit int) ([]byte, error) {
	start := len(dst)
	if h.HasFCS && h.FrameContentSize > uint64(limit-start) {
		return dst, ErrTooLarge
	}
	dst = grow(dst, 2*zstdSlack, limit+2*zstdSlack)
	if h.HasFCS && h.FrameContentSize > uint64(cap(dst)-start) {
		frame = withoutContentSize(h, frame)
	}
	for {
		room := min(cap(dst)-zstdSlack, limit)
		out, err := z.decoder.DecodeAll(frame, dst[:start:room+zstdSlack])
		switch {
		case len(out) > limit:
			return dst, ErrTooLarge
		case err != nil && len(out) > room:
			dst = grow(dst, min(2*room, limit)+zstdSlack-start, limit+zstdSlack)
		case err != nil:
			return dst, err
		case h.HasFCS && h.FrameContentSize != uint64(len(out)-start):
			return dst, errWrongSize
		case len(out) > cap(dst):
			return out, nil
		default:
			return dst[:len(out)], nil
		}
	}
}

// withoutContentSize copies a frame under a header that declares no size, since
// the decoder will not start on a declared size without room for all of it.
func withoutContentSize(h *zstd.Header, frame []byte) []byte {
	const magicSize, sizeFields, minWindowLog = 4, 0xe0, 10
	const windowAt = magicSize + 1
	descriptor, window, dictionaryAt := frame[magicSize], frame[windowAt], windowAt+1
	if h.SingleSegment {
		window, dictionaryAt = byte(bits.Len64(h.FrameContentSize-1)-minWindowLog)<<3, windowAt
	}
	dictionarySize := 1 << (descriptor & 3) >> 1
	out := append(make([]byte, 0, len(frame)), frame[:magicSize]...)
	out = append(out, descriptor&^sizeFields, window)
	out = append(out, frame[dictionaryAt:dictionaryAt+dictionarySize]...)
	return append(out, frame[h.HeaderSize:]...)
}

func (z *zstdCodec) deflate(dst, src []byte, level int) []byte {
	want := zstd.SpeedDefault
	if level != 0 {
		want = zstd.EncoderLevelFromZstd(level)
	}
	if z.encoder == nil || z.level != want {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(want),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		must(err)
		z.encoder, z.level = encoder, want
	}
	return z.encoder.EncodeAll(src, dst)
}
