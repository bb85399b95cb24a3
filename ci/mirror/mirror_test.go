package mirror

import (
	"flag"
	"testing"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the records and the order of the kills")
	rounds = flag.Int("rounds", 1, "how often each storm deals every kind of kill")
)

// A story begins with a source. Those of one test share it, one after another.
type story struct {
	name string
	tell func(t *testing.T, source *site)
}

var (
	copying    = story{"CopiesExactlyThroughKills", copiesExactlyThroughKills}
	resuming   = story{"JavaGroupsResumeAfterPromotion", javaGroupsResumeAfterPromotion}
	isolating  = story{"BadTopicsStopAlone", badTopicsStopAlone}
	abandoning = story{"PromotesWhenTheSourceIsGone", func(t *testing.T, source *site) { loseSource(t, source, "gone") }}
	returning  = story{"FailsOverAndBack", failsOverAndBack}
)

func TestFromApacheKafka(t *testing.T) {
	t.Parallel()
	tell(t, startKafka(t), copying, resuming, isolating, abandoning)
}

func TestFromMillrace(t *testing.T) {
	t.Parallel()
	tell(t, startMillrace(t, 3), copying, resuming, isolating, returning)
}

func tell(t *testing.T, source *site, stories ...story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) { s.tell(t, source.in(t)) })
	}
}
