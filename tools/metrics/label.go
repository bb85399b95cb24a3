package metrics

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

const maxLabelBytes = 256

// label makes any bytes printable UTF-8 of a bounded length, and keeps different ones apart.
// What cannot be printed is escaped as in Go. A long text ends in \# and its hash, which no escape spells.
func label(text string) string {
	quoted := strconv.Quote(text)
	escaped := quoted[1 : len(quoted)-1]
	if len(escaped) <= maxLabelBytes {
		return escaped
	}
	sum := sha256.Sum256([]byte(text))
	start := strings.TrimRight(strings.ToValidUTF8(escaped[:maxLabelBytes-2-2*16], ""), `\`)
	return fmt.Sprintf(`%s\#%x`, start, sum[:16])
}
