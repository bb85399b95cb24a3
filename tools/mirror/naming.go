package mirror

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"millrace/coordinator/settings"
)

// The topic settings in which the target keeps what a mirror knows.
const (
	SourceSetting = settings.MirrorSourceName // An Origin.
	StateSetting  = settings.MirrorStateName  // Following, Sealed, or empty for an ordinary topic.
	FaultSetting  = settings.MirrorFaultName  // A Fault.
	// TrimmedSetting lists, as partition:offset, the source's starts above 0 when the copy was made; * is any.
	TrimmedSetting = settings.MirrorTrimmedName

	Following = string(settings.Following)
	Sealed    = string(settings.Sealed)
)

var sitePattern = regexp.MustCompile(`^[a-zA-Z0-9-][a-zA-Z0-9_-]{0,63}$`)

// A Prefix is the name of the source's site. The empty one leaves names as they are.
type Prefix string

// Check refuses a prefix that could not begin a topic's name, or be told from the rest of it.
func (p Prefix) Check() error {
	if p != "" && !sitePattern.MatchString(string(p)) {
		return fmt.Errorf("%.80q is not a site's name: use up to 64 letters, digits, - and _, with no dot and no _ first", string(p))
	}
	return nil
}

// Target is the name of a source topic's copy.
func (p Prefix) Target(source string) string {
	if p == "" {
		return source
	}
	return string(p) + "." + source
}

// Pattern compiles an expression that must match the whole of a name.
func Pattern(expression string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(expression); err != nil { // Alone, so that "a)|(b" cannot undo the anchors.
		return nil, err
	}
	return regexp.Compile(`^(?:` + expression + `)$`)
}

// Internal reports whether a topic is some broker's own, and so is never mirrored.
func Internal(topic string) bool { return strings.HasPrefix(topic, "__") }

// A TopicID tells a topic from an earlier one of its name. It is zero if the cluster has none.
type TopicID [16]byte

func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// An Origin says what a topic is a copy of.
type Origin struct {
	Cluster string
	ID      TopicID
	Topic   string
}

// String is the value of SourceSetting: CLUSTER/ID/TOPIC.
func (o Origin) String() string {
	return settings.MirrorSource{ClusterID: o.Cluster, TopicID: o.ID, Topic: o.Topic}.String()
}

// ParseOrigin reads what String wrote.
func ParseOrigin(text string) (Origin, bool) {
	source, err := settings.ParseMirrorSource(text)
	return Origin{source.ClusterID, source.TopicID, source.Topic}, err == nil
}
