package batch

import "hash/crc32"

// A Digest checks the CRC of a batch that is read in pieces.
type Digest struct{ sum, want uint32 }

// NewDigest begins with a batch's header.
func NewDigest(header Batch) Digest {
	return Digest{crc32.Checksum(header[atAttributes:HeaderSize], castagnoli), uint32(header.int32(atCRC))}
}

// Add takes the next bytes after the header.
func (d *Digest) Add(p []byte) { d.sum = crc32.Update(d.sum, castagnoli, p) }

// Intact is Batch.Intact, once all of the batch has been added.
func (d *Digest) Intact() bool { return d.sum == d.want }
