package load

import (
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A batchBody is a batch without its prefix.
type batchBody []byte

// from is the batch from a position that counts the prefix.
func (b batchBody) from(position int) []byte { return b[position-batchPrefixSize:] }

func (b batchBody) wellFormed() bool {
	return len(b) >= batchHeaderSize-batchPrefixSize && b.from(batchMagicAt)[0] == 2
}

func (b batchBody) crcMatches() bool {
	return be.Uint32(b.from(batchCRCAt)) == crc32.Checksum(b.from(batchAttributesAt), castagnoli)
}

// checkBatch checks a batch as closely as the run asks, and counts its records.
func (s *session) checkBatch(partition int32, base int64, batch batchBody) error {
	if !batch.wellFormed() || s.cfg.Check != CheckOffsets && !batch.crcMatches() {
		return faultAt(ErrChanged, partition, base, "its batch has a bad format or checksum")
	}
	count := int(be.Uint32(batch.from(batchCountAt)))
	if offsets := int(be.Uint32(batch.from(batchLastDeltaAt))) + 1; count != offsets {
		return faultAt(countFault(int64(count), int64(offsets)), partition, base, "its batch has not one record for each offset")
	}
	s.records += count
	if s.cfg.Check != CheckContent {
		if err := s.pass(partition, base, count); err != nil {
			return err
		}
		s.counted(count, s.conn.arrived)
		return nil
	}
	records := batch.from(batchHeaderSize)
	if codec := be.Uint16(batch.from(batchAttributesAt)) & codecMask; codec != 0 {
		var err error
		if records, err = s.decompressor.Decompress(records, kgo.CompressionCodecType(codec)); err != nil {
			return faultAt(ErrChanged, partition, base, err.Error())
		}
	}
	return s.checkRecords(partition, base, count, records)
}

func (s *session) checkRecords(partition int32, base int64, count int, records []byte) error {
	for i := range count {
		delta, value, rest, ok := cutRecord(records)
		if !ok {
			return faultAt(ErrChanged, partition, base+int64(i), "it is malformed, or "+notBare)
		}
		due, err := s.check(partition, base+int64(delta), value)
		if err != nil {
			return err
		}
		s.checked.note(due)
		records = rest
	}
	if len(records) > 0 {
		return faultAt(ErrChanged, partition, base, "its batch is longer than its records")
	}
	s.delivered(&s.checked, s.conn.arrived)
	return nil
}
