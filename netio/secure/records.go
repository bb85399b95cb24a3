package secure

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	headerSize = 5 // A record's kind, version and length.
	// recordsPerFeed is how many records crypto/tls may open before an allowance looks.
	recordsPerFeed = 32
	// A session may have maxEmpty records without data at once. It earns another with each
	// emptyInterval, and with each emptyPerBytes of data.
	maxEmpty      = 64
	emptyInterval = time.Second
	emptyPerBytes = 64 << 10
)

var errEmptyRecords = errors.New("it sends too many TLS records without data, such as updates of its key")

// A recordCounter finds where records end in a connection's bytes.
type recordCounter struct {
	header    [headerSize]byte
	headerLen int
	rest      int // Of the body, once the header is whole.
	whole     int // Records since the count was last taken.
}

// scan passes over p until recordsPerFeed records are whole, and says how far it came.
func (c *recordCounter) scan(p []byte) (n int) {
	for n < len(p) && c.whole < recordsPerFeed {
		if c.headerLen < headerSize {
			more := copy(c.header[c.headerLen:], p[n:])
			if n, c.headerLen = n+more, c.headerLen+more; c.headerLen < headerSize {
				break
			}
			c.rest = int(binary.BigEndian.Uint16(c.header[3:]))
		}
		more := min(c.rest, len(p)-n)
		if n, c.rest = n+more, c.rest-more; c.rest == 0 {
			c.headerLen, c.whole = 0, c.whole+1
		}
	}
	return n
}

func (c *recordCounter) take() (whole int) {
	whole, c.whole = c.whole, 0
	return whole
}

// An allowance bounds the records that carry no data. The owner never sees them, so none
// of its limits applies, and a KeyUpdate costs the loop hundreds of times as much as data
// of its size.
type allowance struct {
	reads, bytes int           // That gave data, since the last check.
	repaid       time.Duration // When the records so far will have been earned.
}

func (a *allowance) read(n int) {
	if n > 0 {
		a.reads, a.bytes = a.reads+1, a.bytes+n
	}
}

// check is told of the records since the last check, all of which have been opened. Each
// with data took at least one read.
func (a *allowance) check(records int, now time.Duration) error {
	owed := max(records-a.reads, 0) - a.bytes/emptyPerBytes
	a.reads, a.bytes = 0, a.bytes%emptyPerBytes
	if a.repaid = max(a.repaid, now) + time.Duration(owed)*emptyInterval; a.repaid-now > maxEmpty*emptyInterval {
		return errEmptyRecords
	}
	return nil
}
