package suite

import (
	"context"
	"slices"

	"millrace/bench/load"
	"millrace/bench/members"
	"millrace/bench/results"
)

// A measurement fills in a trial's sample.
type measurement func(context.Context, *trial) error

// A step is one case of a scenario.
type step struct {
	scenario   results.Scenario
	variant    results.Variant
	contenders []results.Contender
	measure    measurement

	site site
	// once are the contenders that take the step only in the last round, to save time.
	once []results.Contender
	// fresh gives the step a new broker, without a warm-up.
	fresh bool
	flags []string // More of Millrace's, for that broker.
	// keeps is the bytes that stay stored from round to round. Such a step has a
	// broker to itself, and starts and stops it.
	keeps int64
}

func (s step) name() string {
	if s.variant == results.Only {
		return string(s.scenario)
	}
	return string(s.scenario) + "/" + string(s.variant)
}

func (s step) restarts() bool { return s.scenario == results.Failover }

func (s step) runs(c results.Contender, lastRound bool) bool {
	return slices.Contains(s.contenders, c) && (lastRound || !slices.Contains(s.once, c))
}

// Who runs a step.
var (
	alone    = []results.Contender{results.Millrace}
	pair     = []results.Contender{results.Millrace, results.KafkaDefault}
	trio     = []results.Contender{results.Millrace, results.KafkaDefault, results.KafkaFsync}
	storage  = slices.Concat(trio, []results.Contender{results.MillraceExt4, results.MillraceXFS})
	everyone = slices.Concat(storage, []results.Contender{results.MillracePortable, results.MillraceTwoShards, results.MillraceNoJournal})

	copiers  = []results.Contender{results.MirrorMaker, results.MillraceMirror}
	counters = []results.Contender{results.KafkaStreams, results.MillraceStreams}

	latencyRivals  = slices.Concat(pair, just(results.MillraceSpaced))
	distantRivals  = []results.Contender{results.Millrace, results.MillraceOneFetch, results.MillraceOneLargeFetch, results.KafkaDefault}
	slowDiskRivals = []results.Contender{results.Millrace, results.MillracePatient}
)

// steps lists everything that is measured, in the order that a broker meets it.
func steps() []step {
	var all []step
	add := func(s results.Scenario, v results.Variant, who []results.Contender, m measurement) {
		all = append(all, step{scenario: s, variant: v, contenders: who, measure: m})
	}
	add(results.Limits, results.Only, []results.Contender{results.Host}, limits)
	for _, rate := range results.LoadRates {
		add(results.Load, results.Count(rate), pair, atRate(rate))
	}
	add(results.Million, results.Lean, everyone, million(load.Lean))
	add(results.Million, results.Franz, pair, million(load.Franz))
	for _, partitions := range results.PartitionCounts {
		who := trio
		if partitions == 100 {
			who = everyone
		}
		add(results.SmallBatches, results.Count(partitions), who, smallBatches(partitions))
	}
	add(results.Bulk, results.Only, storage, bulk)
	add(results.Single, results.Only, trio, single)
	add(results.FanOut, results.Only, pair, fanOut)
	add(results.ColdReader, results.Only, pair, coldReader)
	add(results.Burst, results.Only, pair, burst)
	add(results.Codecs, results.Uncompressed, pair, codecs("none", "producer"))
	for _, codec := range results.CodecNames {
		add(results.Codecs, results.ByClient(codec), pair, codecs(load.Compression(codec), "producer"))
		add(results.Codecs, results.ByBroker(codec), pair, codecs("none", codec))
	}
	add(results.Wide, results.Only, alone, wide)
	all = append(all, step{scenario: results.Compaction, contenders: pair, measure: compaction, once: just(results.KafkaDefault)})
	add(results.Groups, results.Classic, trio, groups(members.Classic))
	add(results.Groups, results.Consumer, pair, groups(members.Consumer))
	all = append(all,
		step{scenario: results.Start, contenders: pair, measure: start, fresh: true},
		storedStep(results.Stored1GB, 1e9), storedStep(results.Stored30GB, 30e9))
	return slices.Concat(all, clusterSteps(), transactionSteps(pair, plain), transactionSteps(just(results.KafkaEager), apart),
		tlsSteps(), neighbourSteps(), quotaSteps(), mirrorSteps(), streamsSteps())
}

func clusterSteps() []step {
	failover := func(v results.Variant, f fault) step {
		return step{scenario: results.Failover, variant: v, contenders: pair, measure: f.measure, once: just(results.KafkaDefault)}
	}
	return []step{
		{scenario: results.ClusterSmallBatches, contenders: trio, measure: clusterSmallBatches, once: just(results.KafkaFsync)},
		{scenario: results.ClusterLatency, contenders: latencyRivals, measure: clusterLatency},
		{scenario: results.ClusterBulk, contenders: pair, measure: clusterBulk, once: pair},
		failover(results.KillLeader, fault{}),
		failover(results.KillController, fault{controller: true}),
		failover(results.SilentLeader, fault{silent: true}),
		{scenario: results.Distance, contenders: distantRivals, site: distant, measure: distance, once: distantRivals[2:]},
		{scenario: results.SlowDisk, contenders: slowDiskRivals, site: onImages, measure: slowDisk, once: just(results.MillracePatient)},
	}
}

func storedStep(v results.Variant, size int64) step {
	return step{scenario: results.Stored, variant: v, contenders: alone, measure: stored(size), keeps: size}
}
