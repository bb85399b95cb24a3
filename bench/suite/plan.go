package suite

import (
	"regexp"
	"slices"

	"millrace/bench/results"
)

// A setup is one way to run a broker.
type setup struct {
	// contenders share the process, and differ in their topics' settings.
	contenders []results.Contender
	flags      []string // Millrace's.
	properties []string // Kafka's.
	filesystem string   // Of a loop image; empty is the disk itself.
	base       bool     // It runs Options.Base.
	site       site
}

// A site is what a cluster's nodes stand on. Steps at different sites need different clusters.
type site int

const (
	plain    site = iota
	distant       // The nodes reach each other through delaying proxies.
	onImages      // Each node has an ext4 image of its own.
	apart         // As plain, but once the clusters there are gone, to save memory.
)

func (s setup) is(c results.Contender) bool { return slices.Contains(s.contenders, c) }
func (s setup) twoSites() bool              { return s.is(results.MirrorMaker) }
func (s setup) counts() bool                { return s.is(results.KafkaStreams) }
func (s setup) kafka() bool                 { return s.is(results.KafkaDefault) || s.is(results.KafkaEager) }

func just(c results.Contender) []results.Contender { return []results.Contender{c} }

// setups puts side by side those that are compared with each other.
var setups = []setup{
	{contenders: just(results.Host)},
	{contenders: []results.Contender{results.KafkaDefault, results.KafkaFsync}},
	{contenders: just(results.KafkaEager), properties: eagerProperties},
	{contenders: just(results.Millrace)},
	{contenders: just(results.Millrace), base: true},
	{contenders: just(results.MillracePortable), flags: []string{"--io", "portable"}},
	{contenders: just(results.MillraceTwoShards), flags: []string{"--shards", "2"}},
	{contenders: just(results.MillraceNoJournal), flags: []string{"--set", "journal.bypass.bytes=1"}},
	{contenders: just(results.MillraceExt4), filesystem: "ext4"},
	{contenders: just(results.MillraceXFS), filesystem: "xfs"},
	{contenders: just(results.MillraceOneFetch), flags: []string{"--set", "replica.fetch.pipeline.depth=1"}},
	{contenders: just(results.MillraceOneLargeFetch), flags: []string{"--set", "replica.fetch.pipeline.depth=1", "--set", "replica.fetch.bytes=1048576"}},
	{contenders: just(results.MillraceSpaced), flags: []string{"--set", "journal.commit.spacing.ms=2"}},
	{contenders: just(results.MillracePatient), flags: []string{"--set", "replica.slow.sync.ms=0"}},
	{contenders: copiers},
	{contenders: counters, flags: []string{"--set", "group.initial.rebalance.delay.ms=0"}},
}

var topicSettings = map[results.Contender]map[string]string{
	results.KafkaFsync: {"flush.messages": "1"},
}

func allContenders() []results.Contender {
	return append(slices.Concat(just(results.Host), everyone, copiers, counters), results.MillraceOneFetch, results.MillraceOneLargeFetch, results.MillracePatient, results.MillraceSpaced, results.KafkaEager)
}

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
	again bool // A later session has the same key.
}

// A keptKey is the same for a session's counterparts in every round.
type keptKey struct {
	first string // Step. A cluster serves all steps at its site.
	site  site
	who   results.Contender
	base  bool
}

func (s session) key() keptKey {
	key := keptKey{site: s.site, who: s.contenders[0], base: s.base}
	if !s.clustered() {
		key.first = s.turns[0].name()
	}
	return key
}

func (s session) clustered() bool { return s.turns[0].scenario.Part().Clustered() }

// needsJava is true of a failover too, for its producer.
func (s session) needsJava() bool {
	return s.kafka() || s.turns[0].restarts() || slices.ContainsFunc(s.turns, func(t turn) bool {
		return t.contender == results.MirrorMaker || t.contender == results.KafkaStreams
	})
}

// keeps is the bytes that outlast the session.
func (s session) keeps() int64 { return s.turns[0].keeps }

// freezes reports whether the broker waits, frozen, for the next round. Kafka does,
// since its compiler needs a long warm-up, and any cluster, since its cgroups are slow to fill.
// The two sites wait with their MirrorMaker, and the counters' broker with its input.
func (s session) freezes() bool {
	return s.kafka() && !s.turns[0].fresh || s.clustered() || s.twoSites() || s.counts()
}

// PartWith returns the first part that has a case which only finds, or else the log part.
func PartWith(only *regexp.Regexp) results.Part {
	for _, part := range []results.Part{results.LogPart, results.GroupPart, results.ClusterPart, results.TransactionPart, results.TenantPart, results.MirrorPart, results.StreamsPart} {
		if slices.ContainsFunc(steps(), func(s step) bool { return s.scenario.Part() == part && only.MatchString(s.name()) }) {
			return part
		}
	}
	return results.LogPart
}

// plan orders the run.
func plan(o *Options) []session {
	chosen := slices.DeleteFunc(steps(), func(s step) bool {
		return s.scenario.Part() != o.Part || o.Only != nil && !o.Only.MatchString(s.name())
	})
	order := planNode
	if o.Part.Clustered() {
		order = planCluster
	}
	all := order(o, chosen)
	for i, s := range all {
		all[i].again = slices.ContainsFunc(all[i+1:], func(later session) bool { return later.key() == s.key() })
	}
	return all
}

// planCluster takes all rounds of one stage before the next. So few clusters wait in
// memory, and no failover restarts a JVM before its speed has been measured.
func planCluster(o *Options, chosen []step) []session {
	var all []session
	for len(chosen) > 0 {
		n := 1
		for n < len(chosen) && chosen[n].site == chosen[0].site && chosen[n].restarts() == chosen[0].restarts() {
			n++
		}
		for round := 1; round <= o.Rounds; round++ {
			all = append(all, sessions(o, round, chosen[:n])...)
		}
		chosen = chosen[n:]
	}
	return all
}

// planNode has the steps that keep their data take all their rounds after the others'
// first, so that a run that is cut short has every row.
func planNode(o *Options, chosen []step) []session {
	var fresh, shared, keeping []step
	for _, s := range chosen {
		switch {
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
		if len(steps) > 0 {
			setup.site = steps[0].site
		}
		if setup.site == onImages {
			setup.filesystem = "ext4"
		}
		if setup.base && o.Base == "" || setup.filesystem != "" && o.NoMounts != nil {
			continue
		}
		s := session{setup: setup, round: round}
		for _, step := range steps {
			for _, c := range alternate(setup.contenders, round) {
				if step.runs(c, round == o.Rounds) && o.wants(c) {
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
