package differential

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	seeds     = flag.Int("seeds", usualRun, "how many seeds each scenario is played with")
	firstSeed = flag.Int("seed", 1, "the first seed")
)

const (
	// A run of usualRun seeds has every request both denied and served under some rights.
	usualRun = 8
	// A run of longRun seeds meets every known difference.
	longRun = 100
)

type scenario struct {
	name string
	play func(*sequence)
}

var scenarios = []scenario{
	{"cluster", playCluster},
	{"topics", playTopics},
	{"settings", playSettings},
	{"operations", playOperations},
	{"records", playRecords},
	{"producers", playProducers},
	{"sessions", playFetchSessions},
	{"offsets", playOffsets},
	{"classic", playClassic},
	{"consumer", playConsumer},
	{"migration", playMigration},
	{"full", playFullGroups},
	{"uniform", playUniform},
	{"regex", playRegex},
	{"transactions", playTransactions},
	{"pending", playTransactionalOffsets},
	{"timeouts", playTimeouts},
	{"acls", playACLs},
	{"credentials", playCredentials},
	{"quotas", playQuotas},
	{"edges", playEdges},
	{"logins", playLogins},
	{"decisions", playDecisions},
	{"denied-admin", playDeniedAdmin},
	{"denied-records", playDeniedRecords},
	{"denied-groups", playDeniedGroups},
	{"denied-transactions", playDeniedTransactions},
}

type apiVersion struct {
	key     kmsg.Key
	version int16
}

// A harness is the two brokers, and a tally of what was tried on them.
type harness struct {
	reference, subject *broker
	played, parted     int
	sent               map[apiVersion]int
	tried              map[trial]int
	met                map[*match]int
}

func TestAnswersMatchKafka(t *testing.T) {
	h := &harness{sent: map[apiVersion]int{}, tried: map[trial]int{}, met: map[*match]int{}}
	h.subject, h.reference = connect(t, "Millrace", startMillrace(t)), connect(t, "Kafka", startKafka(t))
	h.subject.enforceACLs()
	for _, b := range []*broker{h.reference, h.subject} {
		b.awaitCoordinators()
		for _, m := range scramMechanisms {
			b.must(b.control[0], enrolment(m, "alice", "bob"))
		}
	}

	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, sc := range scenarios {
			t.Run(fmt.Sprintf("%s-%d", sc.name, seed), func(t *testing.T) {
				if err := h.play(t, sc, seed, nil); err != nil {
					t.Errorf("%v\nTo repeat: make differential SEEDS=1 ARGS='-seed %d -run /%s'", err, seed, sc.name)
				}
			})
		}
	}
	if whole := h.played == *seeds*len(scenarios); whole && *seeds > 1 {
		h.checkTally(t)
		h.checkTrials(t)
	}
	t.Run("tampering", h.testTampering)
	if *seeds >= longRun || *exhaust {
		t.Run("exhaustion", h.testExhaustion)
	}
}

// play runs one sequence. tamper, if set, may change Millrace's answers.
func (h *harness) play(t *testing.T, sc scenario, seed int, tamper func(kmsg.Response)) (err error) {
	h.played++
	h.reference.t, h.subject.t = t, t
	s := &sequence{
		harness: h, dice: newDice(sc.name, seed), prefix: fmt.Sprintf("%s%d-", namePrefix, h.played),
		kafka: &side{aliases: aliases{broker: h.reference}}, millrace: &side{aliases: aliases{broker: h.subject}, tamper: tamper},
	}
	defer s.cleanUp()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			panic(cause)
		case error:
			if errors.Is(cause, errParted) {
				h.parted++
			} else {
				err = fmt.Errorf("scenario %s, seed %d: %w", sc.name, seed, cause)
			}
		default:
			panic(cause)
		}
	}()
	s.followMetadata()
	sc.play(s)
	return nil
}

// cleanUp undoes what would change later sequences, or slow them.
func (s *sequence) cleanUp() {
	for _, p := range s.parked {
		p.kafka.close()
		p.millrace.close()
	}
	for _, d := range s.sides() {
		d.close()
		for _, id := range s.transactionalIDs {
			d.broker.abandon(id)
		}
		names := slices.Collect(maps.Keys(d.learnTopics(s.prefix)))
		d.broker.ask(&kmsg.DeleteTopicsRequest{Version: 1, TimeoutMillis: longMillis, TopicNames: names})
		d.broker.ask(&kmsg.DeleteGroupsRequest{Groups: []string{""}}) // The one group whose name has no prefix.
		d.broker.resetSettings()
		d.broker.resetQuotas()
		d.broker.setRules()
	}
}

func (h *harness) checkTally(t *testing.T) {
	requests := 0
	for _, key := range slices.Sorted(maps.Keys(h.subject.versions)) {
		if key > kmsg.MaxKey { // Kafka has no such request.
			continue
		}
		for v := h.subject.versions[key].MinVersion; v <= h.subject.versions[key].MaxVersion; v++ {
			if requests += h.sent[apiVersion{key, v}]; h.sent[apiVersion{key, v}] == 0 {
				t.Errorf("%s v%d is advertised, but no scenario sent it", key.Name(), v)
			}
		}
	}
	t.Logf("compared %d requests in %d sequences, of which %d ended early at a known difference", requests, h.played, h.parted)
	for _, k := range knownDifferences {
		for _, m := range k.matches {
			if h.met[m] == 0 && *seeds >= longRun {
				t.Errorf("a known difference no longer occurs: %+v (%s)", *m, k.what)
			}
		}
	}
}
