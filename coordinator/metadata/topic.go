package metadata

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

// A TopicID tells a topic from every other, even one that had the same name.
type TopicID [16]byte

// String spells id as Kafka's tools do.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// A Topic never changes: a record that alters it puts a new *Topic in the image,
// so comparing pointers finds what differs between two images.
type Topic struct {
	Name       string
	ID         TopicID
	Partitions []Partition
	// Settings holds those given for this topic alone.
	Settings settings.Values

	metricName string
}

// Partition returns the partition with an index, or the refusal for one that t lacks.
func (t *Topic) Partition(index int32) (*Partition, *Error) {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil, Errorf(kerr.UnknownTopicOrPartition, "topic %q has no partition %d", t.Name, index)
	}
	return &t.Partitions[index], nil
}

// ReplicationFactor is the number of replicas that a new partition of t gets: as
// many as the first has, or is being reassigned to.
func (t *Topic) ReplicationFactor() int { return len(t.Partitions[0].Target()) }

// MaxNameLength is the longest topic name.
const MaxNameLength = 249

// CheckName returns why no topic can have a name, or nil.
func CheckName(name string) *Error {
	switch {
	case name == "" || name == "." || name == "..":
		return Errorf(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > MaxNameLength:
		return Errorf(kerr.InvalidTopicException, "a topic name has at most %d characters, not %d", MaxNameLength, len(name))
	case strings.ContainsFunc(name, illegalInName):
		return Errorf(kerr.InvalidTopicException, "topic name %q may hold only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func illegalInName(r rune) bool {
	legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
	return !legal
}

const (
	// OffsetsTopic holds the records of the group coordinators.
	OffsetsTopic = "__consumer_offsets"
	// TransactionsTopic holds those of the transaction coordinators.
	TransactionsTopic = "__transaction_state"
)

// Internal reports whether Kafka keeps a topic name for the broker's own use.
func Internal(name string) bool { return slices.Contains(internalNames, name) }

var internalNames = []string{OffsetsTopic, TransactionsTopic, "__share_group_state", "__cluster_metadata"}

// metricName is how Kafka's metrics spell a topic. No two topics may share one.
func metricName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// CheckNewName returns why a topic with a name cannot be added to m, or nil.
func (m *Image) CheckNewName(name string) *Error {
	if err := CheckName(name); err != nil {
		return err
	}
	switch other, taken := m.byMetric.Get(&Topic{metricName: metricName(name)}); {
	case !taken:
		return nil
	case other.Name == name:
		return Errorf(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name) // Scripts match Kafka's words.
	default: // The other may be a topic that the asker is not allowed to know of.
		return Errorf(kerr.InvalidTopicException, "topic %q collides with an existing one: '.' and '_' count as the same", name)
	}
}
