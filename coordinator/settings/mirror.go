package settings

import (
	"encoding/base64"
	"fmt"
	"math"
	"strings"
)

// The topic settings in which a mirror keeps its state.
const (
	MirrorSourceName  = "mirror.source"
	MirrorStateName   = "mirror.state"
	MirrorFaultName   = "mirror.fault"
	MirrorTrimmedName = "mirror.trimmed"
)

// Mirroring lists them.
var Mirroring = []string{MirrorSourceName, MirrorStateName, MirrorFaultName, MirrorTrimmedName}

// A MirrorState is a value of mirror.state. It says who may write to a topic.
type MirrorState string

// The states, in the order in which a promotion passes them.
const (
	Following   MirrorState = "following" // Only a mirror.
	Sealed      MirrorState = "sealed"    // Only a promotion.
	NotMirrored MirrorState = ""          // Only producers.
)

// A copied offset has one of these in the place of its leader epoch, and is committed only
// while its topic is in that state. So a mirror's late commit cannot undo a promotion's.
const (
	WhileFollowing int32 = math.MinInt32 + iota
	WhileSealed
)

// CommitCondition is the state that an offset's leader epoch asks for, if it asks for one.
func CommitCondition(leaderEpoch int32) (_ MirrorState, ok bool) {
	switch leaderEpoch {
	case WhileFollowing:
		return Following, true
	case WhileSealed:
		return Sealed, true
	}
	return NotMirrored, false
}

// MirrorState is the state of the topic whose own settings v holds.
func (v Values) MirrorState() MirrorState { return MirrorState(v[MirrorStateName]) }

// A MirrorSource is a value of mirror.source: the topic that another is, or was, a copy of.
type MirrorSource struct {
	ClusterID string
	TopicID   [16]byte // Zero if the source has no topic ids.
	Topic     string
}

const (
	mirrorSourcePattern = `(.{0,255})/([\w-]{22})/([\w.-]{1,249})`
	mirrorSourceShape   = "CLUSTER-ID/TOPIC-ID/TOPIC"
)

var mirrorSourceParts = matchingWhole(mirrorSourcePattern)

// String is the setting's value.
func (s MirrorSource) String() string {
	return strings.Join([]string{s.ClusterID, base64.RawURLEncoding.EncodeToString(s.TopicID[:]), s.Topic}, "/")
}

// ParseMirrorSource is the inverse of String.
func ParseMirrorSource(value string) (MirrorSource, error) {
	parts := mirrorSourceParts().FindStringSubmatch(value)
	if parts == nil {
		return MirrorSource{}, fmt.Errorf("%s is %.80q, and not %s", MirrorSourceName, value, mirrorSourceShape)
	}
	id, _ := base64.RawURLEncoding.DecodeString(parts[2]) // The pattern allows only 16 bytes' worth.
	return MirrorSource{parts[1], [16]byte(id), parts[3]}, nil
}

var mirrorDefinitions = []Definition{
	text(MirrorStateName, "").like(string(Following+"|"+Sealed+"|"), "following, sealed or empty").hide().
		does("Set by `millrace mirror`. Unless it is empty, producers are refused. Described only once set."),
	text(MirrorSourceName, "").like(mirrorSourcePattern+"|", mirrorSourceShape+", or empty").hide().
		does("Set by `millrace mirror`: the topic that this one is, or was, a copy of. Described only once set."),
	text(MirrorFaultName, "").hide().
		does("Set by `millrace mirror`: what has gone wrong with the copy. Described only once set."),
	text(MirrorTrimmedName, "").hide().
		does("Set by `millrace mirror`: the source's starts above 0 when the copy was made, as partition:offset, or * if they are too many. A copy that would begin later has a fault. Described only once set."),
}
