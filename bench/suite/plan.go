package suite

import (
	"slices"

	"millrace/bench/results"
)

// A setup is one way to run a broker.
type setup struct {
	// contenders share the process, and differ in their topics' settings.
	contenders []results.Contender
	flags      []string // Millrace's.
	filesystem string   // Of a loop image; empty is the disk itself.
	base       bool     // It runs Options.Base.
}

func (s setup) is(c results.Contender) bool { return slices.Contains(s.contenders, c) }
func (s setup) kafka() bool                 { return s.is(results.KafkaDefault) }

func just(c results.Contender) []results.Contender { return []results.Contender{c} }

// setups puts side by side those that are compared with each other.
var setups = []setup{
	{contenders: just(results.Host)},
	{contenders: []results.Contender{results.KafkaDefault, results.KafkaFsync}},
	{contenders: just(results.Millrace)},
	{contenders: just(results.Millrace), base: true},
	{contenders: just(results.MillracePortable), flags: []string{"--io", "portable"}},
	{contenders: just(results.MillraceTwoShards), flags: []string{"--shards", "2"}},
	{contenders: just(results.MillraceNoJournal), flags: []string{"--set", "journal.bypass.bytes=1"}},
	{contenders: just(results.MillraceExt4), filesystem: "ext4"},
	{contenders: just(results.MillraceXFS), filesystem: "xfs"},
}

var topicSettings = map[results.Contender]map[string]string{
	results.KafkaFsync: {"flush.messages": "1"},
}

func allContenders() []results.Contender { return append(just(results.Host), everyone...) }

// A turn is a step for one contender.
type turn struct {
	step
	contender results.Contender
}

// A session is the turns that one broker serves in a round.
type session struct {
	setup
	round int
	turns []turn
}

// keeps is the bytes that outlast the session.
func (s session) keeps() int64 { return s.turns[0].keeps }

// freezes reports whether the broker waits, frozen, for the next round. Kafka does,
// since its compiler needs a long warm-up.
func (s session) freezes() bool { return s.kafka() && !s.turns[0].fresh }

// plan orders the run. The steps that keep their data take all their rounds after
// the others' first, so that a run that is cut short has every row.
func plan(o *Options) []session {
	var fresh, shared, keeping []step
	for _, s := range steps() {
		switch {
		case s.scenario.Part() != o.Part, o.Only != nil && !o.Only.MatchString(s.name()):
		case s.keeps > 0:
			keeping = append(keeping, s)
		case s.fresh:
			fresh = append(fresh, s)
		default:
			shared = append(shared, s)
		}
	}
	var first, stored, later []session
	for round := 1; round <= o.Rounds; round++ {
		later = slices.Concat(later, sessions(o, round, fresh), sessions(o, round, shared))
		if round == 1 {
			first, later = later, nil
		}
		for _, s := range alternate(keeping, round) {
			stored = append(stored, sessions(o, round, []step{s})...)
		}
	}
	return slices.Concat(first, stored, later)
}

func sessions(o *Options, round int, steps []step) []session {
	var all []session
	for _, setup := range alternate(setups, round) {
		if setup.base && o.Base == "" || setup.filesystem != "" && o.NoMounts != nil {
			continue
		}
		s := session{setup: setup, round: round}
		for _, step := range steps {
			if step.kafkaOnce && setup.kafka() && round < o.Rounds {
				continue
			}
			for _, c := range alternate(setup.contenders, round) {
				if slices.Contains(step.contenders, c) && o.wants(c) {
					s.turns = append(s.turns, turn{step, c})
				}
			}
		}
		if len(s.turns) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// alternate reverses the order in even rounds, so that of any two, each gets to go
// first, while neighbours stay close in time.
func alternate[T any](items []T, round int) []T {
	items = slices.Clone(items)
	if round%2 == 0 {
		slices.Reverse(items)
	}
	return items
}
