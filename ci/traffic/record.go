package traffic

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	"millrace/ci/history"
)

// A place is a partition of a topic.
type place struct {
	topic string
	index int32
}

func (p place) String() string { return fmt.Sprintf("%s-%d", p.topic, p.index) }

// noise is text that compresses badly.
var noise = func() []byte {
	text, dice := make([]byte, 256<<10), rand.New(rand.NewPCG(1, 1))
	for i := range text {
		text[i] = byte('0' + dice.IntN(64))
	}
	return text
}()

// value is a line of text that names the record, and follows from that name.
func (p place) value(id history.ID) []byte {
	value := fmt.Appendf(nil, "%d %d %v ", id.Writer, id.Sequence, p)
	name := fnv.New64a()
	name.Write(value)
	dice := rand.New(rand.NewPCG(name.Sum64(), 0))

	// Most batches are small and go to the journal; one with a large record bypasses it.
	size := dice.IntN(200)
	if dice.IntN(1000) == 0 {
		size = 64<<10 + dice.IntN(64<<10)
	}
	return append(value, noise[dice.IntN(len(noise)-size):][:size]...)
}

// identify names the record that has this value, byte for byte.
func (p place) identify(value []byte) (id history.ID, err error) {
	if _, err := fmt.Fscan(bytes.NewReader(value), &id.Writer, &id.Sequence); err != nil || !bytes.Equal(value, p.value(id)) {
		return id, fmt.Errorf("%v holds %.60q (%d bytes), which nobody wrote there", p, value, len(value))
	}
	return id, nil
}
