package load

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	"millrace/ci/node"
)

// BrokerArgs make a few megabytes of load wrap the journal, bypass it, and
// trigger checkpoints and retention.
var BrokerArgs = []string{
	"--set", "journal.bytes=4MiB",
	"--set", "journal.bypass.bytes=64KiB",
	"--set", "checkpoint.bytes=2MiB",
	"--set", "log.retention.check.interval.ms=50",
}

// A Topic is one that the load writes to.
type Topic struct {
	Name       string
	Partitions int
	// RetentionBytes, unless zero, lets the broker drop older records.
	RetentionBytes int64
}

// Mixed is a topic that keeps everything and one that retention trims.
var Mixed = []Topic{{"kept", 6, 0}, {"trimmed", 2, 1 << 20}}

// A Ledger knows what the broker may hold and what it must.
type Ledger struct {
	topics map[string][]*account
}

// An account is the ledger of one partition. Its ends are exclusive.
type account struct {
	Topic
	index int32

	runStarts []int64 // The offset at which each run began to write.
	start     int64   // The log start at the last Verify.
	promised  int64   // The end of what was acknowledged or shown to a consumer.
	sent      int64
}

// NewLedger creates the topics, with segments so small that they roll often.
func NewLedger(n *node.Node, topics ...Topic) *Ledger {
	l := &Ledger{topics: map[string][]*account{}}
	for _, topic := range topics {
		settings := []string{"segment.bytes=1048576"}
		if topic.RetentionBytes > 0 {
			settings = append(settings, fmt.Sprint("retention.bytes=", topic.RetentionBytes))
		}
		n.CreateTopic(topic.Name, topic.Partitions, settings...)
		for index := range int32(topic.Partitions) {
			l.topics[topic.Name] = append(l.topics[topic.Name], &account{Topic: topic, index: index})
		}
	}
	return l
}

func (l *Ledger) accounts(yield func(*account) bool) {
	for _, accounts := range l.topics {
		for _, a := range accounts {
			if !yield(a) {
				return
			}
		}
	}
}

// Trimmed reports whether Verify has seen retention drop any record.
func (l *Ledger) Trimmed() bool {
	for a := range l.accounts {
		if a.start > 0 {
			return true
		}
	}
	return false
}

func (a *account) String() string { return fmt.Sprintf("%s-%d", a.Name, a.index) }

// value is what belongs at an offset. It names its run, because each run writes
// anew at the offsets that the one before sent in vain.
func (a *account) value(offset int64) []byte {
	run := len(a.runStarts) - 1
	for run > 0 && a.runStarts[run] > offset {
		run--
	}
	value := fmt.Appendf(nil, "%v offset %d run %d:", a, offset, run)
	label := fnv.New64a()
	label.Write(value)
	noise := rand.New(rand.NewPCG(label.Sum64(), 0))

	// Most batches are small and go to the journal; one with a large record bypasses it.
	size := noise.IntN(300)
	if noise.IntN(100) == 0 {
		size = 64<<10 + noise.IntN(128<<10)
	}
	for len(value) < size {
		value = binary.LittleEndian.AppendUint64(value, noise.Uint64())
	}
	return value
}

// Bytes is the size of the values that the broker must hold.
func (l *Ledger) Bytes() (sum int64) {
	for a := range l.accounts {
		for offset := a.start; offset < a.promised; offset++ {
			sum += int64(len(a.value(offset)))
		}
	}
	return sum
}
