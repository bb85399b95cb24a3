package planted

// producerBugs break the rules of idempotence, and of what a consumer may see.
var producerBugs = []bug{
	{
		name: "remembering four batches of a producer", file: "engine/producers.go",
		right: "len(p.batches) - rememberedBatches;", with: "len(p.batches) - rememberedBatches + 1;",
		test: "engine.TestSequenceRules", symptom: `first copy at -1`,
	},
	{
		name: "forgetting producers with their batches", file: "engine/retention.go",
		right: "l.Trim(start)",
		with:  "l.Trim(start); l.producers.forget(func(p *producer) bool { return len(p.batches) > 0 && p.batches[len(p.batches)-1].Next <= l.start })",
		test:  "tools/sim.TestRetryGetsTheFirstOffset", symptom: `at both offset`,
	},
	{
		name: "telling a new replica of no producers", file: "replication/follower.go",
		right: "log.AdoptProducers(p.payload)", with: "nil",
		test: "tools/sim.TestNewReplicaKnowsProducersWhoseBatchesAreGone", symptom: `at both offset`,
	},
	{
		name: "storing a retry again", file: "replication/intake.go",
		right: "if first != nil {", with: "if false {",
		test: "tools/sim.TestRetryAfterAFailoverGetsTheFirstOffsetOnceItIsCommitted", symptom: `its offset: got 2`,
	},
	{
		name: "answering a retry before the first copy is committed", file: "replication/intake.go",
		right: "in.place(p, *first)", with: "in.place(p, *first); p.end = 0",
		test: "tools/sim.TestRetryAfterAFailoverGetsTheFirstOffsetOnceItIsCommitted", symptom: `answered too soon`,
	},
	{
		name: "calling a truncated batch a duplicate", file: "engine/truncation.go",
		right: "l.producers.truncate(l.end, s.orphans)", with: "",
		test: "tools/sim.TestProducerStateFollowsATruncation", symptom: `lost the (acknowledged|consumed) record`,
	},
	{
		name: "letting a second batch be a partition's first", file: "engine/producers.go",
		right: "return expectSequence(b, 0)\n\t}\n\treturn nil", with: "return nil\n\t}\n\treturn nil",
		test: "tools/sim.TestNeverWrittenPartitionAcceptsOnlySequenceZero", symptom: `want OUT_OF_ORDER_SEQUENCE_NUMBER`,
	},
	{
		name: "giving an error an offset", file: "replication/produce.go",
		right: "p.Fault, p.BaseOffset, p.AppendTime, p.LogStart = f, -1, -1, -1",
		with:  "p.Fault, p.AppendTime, p.LogStart = f, -1, -1",
		test:  "tools/sim.TestMisaddressedProduceGetsAnErrorAndOffsetMinusOne", symptom: `want -1`,
	},
	{
		name: "serving the record at the last stable offset", file: "replication/fetch.go",
		right: "return r.stableEnd", with: "return min(r.stableEnd+1, r.highWatermark)",
		test: "tools/sim.TestOpenTransactionHoldsReadersBackUntilItsMarkerWakesThem", symptom: `beyond its last stable offset`,
	},
	{
		name: "listing recent aborts by their ends", file: "engine/read_committed.go",
		right: "slices.SortFunc(list, func(a, b Aborted) int { return cmp.Compare(a.First, b.First) })", with: "",
		test: "engine.TestTransactionsFollowTheirModelThroughCrashesAndStops", symptom: `unsorted`,
	},
	{
		name: "listing stored aborts by their ends", file: "engine/abort_search.go",
		right: "slices.SortFunc(w.aborts, func(a, b abort) int { return cmp.Compare(a.first, b.first) })", with: "",
		test: "engine.TestTransactionsFollowTheirModelThroughCrashesAndStops", symptom: `unsorted`,
	},
	{
		name: "serving records whose aborts are not loaded", file: "engine/read_committed.go",
		right: "if s.aborts.cold > from {", with: "if s.aborts.cold > from && false {",
		test: "engine.TestTransactionsFollowTheirModelThroughCrashesAndStops", symptom: `a reader of .* gets`,
	},
	{
		name: "dropping a tombstone before its horizon", file: "engine/compaction_pass.go",
		right: " && horizon <= p.nowMillis", with: "",
		test: "tools/sim.TestTombstoneOutlastsThePassesBeforeItsHorizon", symptom: `lost the (acknowledged|consumed) record`,
	},
	{
		name: "dropping a tombstone that a replica has not compacted", file: "engine/compaction_pass.go",
		right: " || r.Offset >= p.settled", with: "",
		test: "tools/sim.TestTombstoneWaitsForAStoppedReplica", symptom: `records left|to hold just`,
	},
	{
		name: "dropping a marker before its horizon", file: "engine/compaction_transactions.go",
		right: "case horizon > p.nowMillis:", with: "case false:",
		test: "engine.TestAMarkerOutlastsThePassesBeforeItsHorizon", symptom: `after another pass`,
	},
	{
		name: "dropping a marker that a replica has not compacted", file: "engine/compaction_transactions.go",
		right: "case b.BaseOffset() >= p.settled:", with: "case false:",
		test: "engine.TestAMarkerGoesAfterItsBatchesItsHorizonAndEveryReplica", symptom: `while a replica lags|once it has passed one`,
	},
}
