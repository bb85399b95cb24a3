package cli

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/recordjson"
)

// jsonGrowth is how much longer JSON can make a byte, as in \u0000.
const jsonGrowth = 6

// jsonSlack is room for the names of a line's fields, and for its topic.
const jsonSlack = 4 << 10

// parseJSON makes a record of a line, and refuses here what would otherwise
// fail in flight, when later lines are on their way.
func (r *recordReader) parseJSON(line []byte) (*kgo.Record, error) {
	// Files that were joined keep their marks.
	record, err := recordjson.Parse(bytes.TrimPrefix(line, utf8Mark))
	if err != nil {
		return nil, err
	}
	if record.Key == nil {
		record.Key = r.format.key
	}
	record.Headers = append(record.Headers, r.format.headers...)
	switch size := len(record.Key) + len(record.Value) + headerBytes(record.Headers); {
	case size > r.to.batchBytes-recordOverhead:
		return nil, fmt.Errorf("its record has %d bytes, and %d fit; %s", size, r.to.batchBytes-recordOverhead, raiseLimit)
	case r.to.compacted && record.Key == nil:
		return nil, fmt.Errorf("topic %q is compacted, so every record needs a key", r.to.topic)
	case r.to.byRecord && record.Partition >= r.to.partitions:
		return nil, fmt.Errorf(`%w; add some with "millrace topic alter", or place the records anew with --repartition`, noSuchPartition(r.to.topic, record.Partition, r.to.partitions))
	}
	return record, nil
}
