package differential

import (
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A trait is something special about a request, which the scenario that drew it notes.
type trait string

// The traits that known differences depend on.
const (
	resent         trait = "its member sending it again"
	leftWaiting    trait = "a leave while requests wait"
	rebalancing    trait = "a rebalance under way"
	doubleChange   trait = "a topic change while an assignment is due"
	hastyUpgrade   trait = "an upgrade while partitions may be moving"
	hastyDowngrade trait = "a downgrade while partitions are moving"
	repeatedJoin   trait = "a static member that joins again under its member id"
	nameless       trait = "an epoch and no member id"

	offsetGap      trait = "a gap in its offsets"
	partialBatch   trait = "a partial second batch"
	missingRecord  trait = "a missing record"
	unknownCodec   trait = "an unknown codec"
	garbled        trait = "records that do not inflate"
	appendTimeFlag trait = "the append time flag"
	transactional  trait = "a transactional batch"
	lateStart      trait = "a first sequence other than 0 for an empty partition"
	epochless      trait = "a producer whose last epoch was -1"

	firstAttempt  trait = "no retry yet"
	downgrade     trait = "a lower transaction.version"
	controlFlag   trait = "the control flag"
	afterRefusal  trait = "a higher sequence than a batch that was refused"
	wrongProducer trait = "a transactional id and a producer id that do not go together"
	trimmedOpen   trait = "records deleted from an open transaction"
	recreated     trait = "a topic that was created again within the transaction"
	twoProducers  trait = "batches of two producers"
	zombie        trait = "another epoch than that of the open transaction"
	noProducer    trait = "a transactional batch without a producer id"

	createsTopic trait = "a topic to create"
	collision    trait = "names that differ only in . and _"
	namedTwice   trait = "a topic named twice"
	emptyName    trait = "an empty topic name"
	shareKey     trait = "a share group's key"

	unknownUser        trait = "an unknown user of SCRAM"
	delegationToken    trait = "a delegation token"
	doubledNonce       trait = "librdkafka's doubled nonce"
	shortProof         trait = "a short proof"
	unfinishedLogin    trait = "another request in the middle of a login"
	couldBind          trait = "a client that could bind to the channel"
	mandatoryExtension trait = "a mandatory extension"
	wrongBinding       trait = "another header in the last message than in the first"
	secondGreeting     trait = "versions asked for again before a login"
	otherMechanism     trait = "a second login by another mechanism"
	escapedActor       trait = "a name to act as that has escapes"
	repeatedType       trait = "an entity with two users"
	repeatedEntity     trait = "a refused request that named an entity twice"
	oddCode            trait = "a code that has no meaning there"
	lostSight          trait = "a topic that the member may no longer describe"

	oddCredential   trait = "a credential that no password has made"
	userConnections trait = "a connection rate for a user or a client id"
	looseAddress    trait = "an address that only a resolver can read"
	longAddress     trait = "an address that is not in its shortest form"
	unsafeSetting   trait = "a setting that could lose records or stall a copy"
	lackingKind     trait = "a logger or client metrics"

	dropsMinInSync trait = "no min.insync.replicas for the cluster"
	listEdit       trait = "an append or a subtraction"
	emptyAppend    trait = "nothing to append"
	unknownEdit    trait = "an unknown operation"
	// Each setting that is drawn is noted as name=value.
	unknownSetting trait = noSuchSetting + "=*"
	leastLag       trait = "min.compaction.lag.ms=(1|4|104857*|214748364*|9223372036854775807)"
	topicRule      trait = "log.retention.ms=(0|-2|-3)|log.cleanup.policy=delete,delete"
)

// A knownDifference is a row of the table in docs/compatibility.md.
type knownDifference struct {
	what, why string
	matches   []*match
}

// A match picks out differences. In its patterns * is any text, and | and parentheses give choices.
type match struct {
	request                kmsg.Key
	with                   trait // If set, the request must have it.
	field, kafka, millrace string
	beside                 string // If set, the error code that both gave.
	// parts says that the brokers are left in different states, which ends the sequence.
	parts bool
}

func findKnown(e event, d difference) *match {
	for _, k := range knownDifferences {
		for _, m := range k.matches {
			if m.request.Int16() == e.req.Key() && (m.with == "" || slices.ContainsFunc(e.traits, m.with.fits)) &&
				fits(m.field, d.field) && fits(m.kafka, d.kafka) && fits(m.millrace, d.millrace) && (m.beside == "" || fits(m.beside, d.beside)) {
				return m
			}
		}
	}
	return nil
}

func (t trait) fits(noted trait) bool { return fits(string(t), string(noted)) }

var patterns = map[string]*regexp.Regexp{}

// fits keeps a * from passing a closing bracket, so that a key's pattern cannot reach into its element.
func fits(pattern, text string) bool {
	if patterns[pattern] == nil {
		expr := strings.NewReplacer(`\*`, `[^\]]*`, `\|`, `|`, `\(`, `(`, `\)`, `)`).Replace(regexp.QuoteMeta(pattern))
		patterns[pattern] = regexp.MustCompile("^(?:" + expr + ")$")
	}
	return pattern == anything || patterns[pattern].MatchString(text)
}
