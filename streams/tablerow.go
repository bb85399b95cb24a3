package streams

import (
	"encoding/binary"
	"errors"
)

// A table's state and changelog have one row for each key, and a null for a deletion:
//
//	| key |  ->  | 1 | event time: uvarint | value |
//
// The first byte is the layout's version. Package internal/window describes the rows of windows and joins.
const tableRowVersion = 1

var errNotATableRow = errors.New("a row of its state is not a table's, or is of a newer release; " +
	"if the step was of another kind, give it a new name")

func appendRowHead(dst []byte, time int64) []byte {
	return binary.AppendUvarint(append(dst, tableRowVersion), uint64(time))
}

func splitRow(row []byte) (time int64, value []byte, err error) {
	if len(row) > 0 && row[0] == tableRowVersion {
		if time, n := binary.Uvarint(row[1:]); n > 0 {
			return int64(time), row[1+n:], nil
		}
	}
	return 0, nil, errNotATableRow
}
