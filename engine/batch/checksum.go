package batch

import "hash/crc32"

// A Checksum follows a batch's CRC over bytes that are written to it, from the end of the
// header on. It needs neither the batch in memory, nor its length field to be right.
type Checksum struct{ want, sum uint32 }

// Checksum starts one. It needs only the header.
func (b Batch) Checksum() *Checksum {
	return &Checksum{uint32(b.int32(atCRC)), uint32(b[:HeaderSize].crc())}
}

func (c *Checksum) Write(p []byte) (int, error) {
	c.sum = crc32.Update(c.sum, castagnoli, p)
	return len(p), nil
}

// Holds reports whether the batch could end here.
func (c *Checksum) Holds() bool { return c.sum == c.want }
