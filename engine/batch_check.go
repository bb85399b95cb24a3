package engine

import "millrace/engine/batch"

// A batchCheck checks a segment's batches as their bytes go by, in pieces of any size.
type batchCheck struct {
	start  Offset // Damage to the records below it harms nobody.
	epochs epochHistory
	synced bool // The segment has no more than scan covers.

	scan   scanner  // At the first batch that has yet to pass.
	read   Position // How far into that batch the pieces have come.
	header [batch.HeaderSize]byte
	digest batch.Digest
}

// add checks the next piece. Its error is damage.
func (c *batchCheck) add(p []byte) (err error) {
	for len(p) > 0 && err == nil {
		p, err = c.take(p)
	}
	return err
}

// take checks the front of p, up to the end of a header or a batch, and returns the rest.
func (c *batchCheck) take(p []byte) (rest []byte, err error) {
	var n int
	h := batch.Batch(c.header[:])
	if c.read < batch.HeaderSize {
		n = copy(h[c.read:], p)
		err = c.checkHeader(c.read + Position(n))
	} else {
		n = min(len(p), h.Size()-int(c.read))
		c.digest.Add(p[:n])
	}
	if c.read += Position(n); err != nil || c.read < batch.HeaderSize || int(c.read) < h.Size() {
		return p[n:], err
	}
	if !c.digest.Intact() && h.NextOffset() > c.start {
		return nil, c.scan.damage("bad checksum")
	}
	if c.scan.pos+c.read == c.scan.size && c.synced && h.NextOffset() != c.scan.limit {
		return nil, c.scan.damage("batch out of sequence")
	}
	c.scan.pos, c.scan.next, c.read = c.scan.pos+c.read, h.NextOffset(), 0
	return p[n:], nil
}

// checkHeader waits until it has the whole header. It covers the fields that the CRC omits.
func (c *batchCheck) checkHeader(have Position) error {
	if have < batch.HeaderSize {
		if c.scan.pos+have == c.scan.size {
			return c.scan.damage("incomplete batch")
		}
		return nil
	}
	c.scan.buf, c.scan.bufPos = c.header[:], c.scan.pos
	h, err := c.scan.header()
	if err != nil {
		return err
	}
	if end := h.NextOffset(); end > c.start && h.LeaderEpoch() != c.epochs.below(end).latest() {
		return c.scan.damage("wrong leader epoch")
	}
	c.digest = batch.NewDigest(h)
	return nil
}
