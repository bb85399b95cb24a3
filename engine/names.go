package engine

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// The names in a data directory. docs/storage-format.md says what each holds.
const (
	identityName    = "identity"
	lockName        = "lock"
	reserveName     = "reserve"
	metadataName    = "metadata"
	journalsName    = "journals"
	checkpointsName = "checkpoints"
	logsName        = "logs"

	segmentSuffix = ".log"
	indexSuffix   = ".index"
)

// A LogID names a partition for good: a topic that is created again has a new id.
type LogID struct {
	Topic     [16]byte
	Partition int32
}

func encodeUUID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// logDirName starts with the topic's name only for people to read, so the name
// may be cut to fit, and anything that could lead out of the directory replaced.
func logDirName(id LogID, topic string) string {
	const maxTopic = 200
	topic = strings.NewReplacer("/", "_", "\x00", "_").Replace(topic[:min(len(topic), maxTopic)])
	return fmt.Sprintf("%s-%d-%s", topic, id.Partition, encodeUUID(id.Topic))
}

// segmentStem is the name that a segment and its index share.
func segmentStem(base Offset, id int32) string { return fmt.Sprintf("%020d-%04d", base, id) }

// parseSegmentName accepts exactly the names made of segmentStem and suffix.
func parseSegmentName(name, suffix string) (base Offset, id int32, ok bool) {
	baseText, idText, _ := strings.Cut(strings.TrimSuffix(name, suffix), "-")
	b, baseErr := strconv.ParseInt(baseText, 10, 64)
	i, idErr := strconv.ParseUint(idText, 10, 31)
	base, id = Offset(b), int32(i)
	return base, id, baseErr == nil && idErr == nil && name == segmentStem(base, id)+suffix
}

// journalName holds the size, so that a new size never disturbs a journal that a
// checkpoint still refers to.
func journalName(shard int, size int64) string { return fmt.Sprintf("shard-%d-%d", shard, size) }

func generationName(generation int64) string { return fmt.Sprintf("%010d", generation) }

func checkpointName(shard int) string { return "shard-" + strconv.Itoa(shard) }
