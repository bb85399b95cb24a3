package differential

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A trial is a kind of request that a user sent, and what Kafka made of it.
type trial struct {
	key    kmsg.Key
	rights rights
	denied bool // In whole or in part.
}

// unguarded are the requests that need no right.
var unguarded = []kmsg.Key{kmsg.ApiVersions, kmsg.DescribeCluster, kmsg.SASLHandshake, kmsg.SASLAuthenticate}

// denies reports whether any error code in an answer is a denial.
func (t tree) denies() bool {
	return t.name == ".ErrorCode" && strings.HasSuffix(t.text, "_AUTHORIZATION_FAILED") || slices.ContainsFunc(t.parts, tree.denies)
}

func (s *sequence) countTrial(e event, denied bool) {
	if e.rights == "" {
		return
	}
	s.tried[trial{kmsg.Key(e.req.Key()), e.rights, denied}]++
	if denied {
		s.denials++
	}
}

// askForList is for a request that is never refused. It counts as denied if a superuser is told more.
func (s *sequence) askForList(req kmsg.Request) {
	s.askAsSuperuser(req)
	whole := s.lastAnswer()
	if s.ask(req); s.lastAnswer().String() != whole.String() {
		s.countTrial(event{req: req, rights: s.rights}, true)
	}
}

// checkTrials fails unless the rules made a difference to every request that needs a right.
func (h *harness) checkTrials(t *testing.T) {
	wanted := []trial{{rights: noRights, denied: true}, {rights: allRights}, {rights: someRights, denied: true}, {rights: someRights}}
	for _, key := range slices.Sorted(maps.Keys(h.subject.versions)) {
		if key > kmsg.MaxKey { // Kafka has no such request. The broker's own table of rights covers it.
			continue
		}
		for _, want := range wanted {
			if want.key = key; h.tried[want] == 0 && !slices.Contains(unguarded, key) && *seeds >= usualRun {
				t.Errorf("%s is advertised, but was never %s to a user with %s", key.Name(), map[bool]string{true: "denied", false: "served"}[want.denied], want.rights)
			}
		}
	}
	sent, denied := 0, 0
	for tried, n := range h.tried {
		if sent += n; tried.denied {
			denied += n
		}
	}
	t.Logf("users sent %d requests under rules, of which %d were denied in whole or in part", sent, denied)
}
