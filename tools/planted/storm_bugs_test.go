package planted

const (
	storm     = "tools/sim.TestClusterLosesNothingInAStorm"
	bankStorm = "tools/sim.TestTransactionsStayWholeInAStorm"

	lostRecords = `lost the (acknowledged|consumed) record|lost what was consumed|took its (end|latest offset) back`
	twoLogs     = lostRecords + `|at both offset|moved .* from offset|differs between`
	twoFates    = `both committed and aborted|never asked to commit|aborted without cause|out of balance`
)

// stormBugs show that the checks of the simulator's random clusters can fail.
var stormBugs = []bug{
	{
		name: "acknowledging before the follower's sync", file: "replication/follower.go",
		right: "report{log.DurableEnd(), ", with: "report{log.End(), ",
		test: storm, symptom: lostRecords,
	},
	{
		name: "skipping truncation", file: "replication/leader.go",
		right: "epoch == at.Epoch && end >= at.Offset", with: "log.End() >= at.Offset",
		test: storm, symptom: twoLogs,
	},
	{
		name: "not counting a joiner", file: "replication/leader.go",
		right: "f.InSync || f.joining || f.closing", with: "f.InSync",
		test: storm, symptom: lostRecords,
	},
	{
		name: "committing below the minimum", file: "replication/leader.go",
		right: "if r.BelowMinInSync() { // Those that have left", with: "if false { // Those that have left",
		test: storm, symptom: lostRecords,
	},
	{
		name: "electing a wiped replica", file: "coordinator/metadata/replica.go",
		right: "p.withHome(b.ID, home.Dir, true)", with: "p.withHome(b.ID, DirID{}, false)",
		test: storm, symptom: lostRecords,
	},
	{
		name: "electing a replica that left a full ISR", file: "coordinator/metadata/settle.go",
		right: "p.Eligible = nil", with: "_ = p",
		test: storm, symptom: lostRecords,
	},
	{
		name: "leading twice in one epoch", file: "coordinator/metadata/replica.go",
		right: "p.LeaderEpoch++", with: "_ = p",
		test: storm, symptom: twoLogs,
	},
	{
		name: "keeping producer state through a truncation", file: "engine/truncation.go",
		right: "l.producers.truncate(l.end, s.orphans)", with: "",
		test: storm, symptom: twoLogs + `|refused a good batch`,
	},
	{
		name: "telling a new leader's latest offset at once", file: "replication/offsets.go",
		right: "case r.highWatermark < r.leader.epochStart:", with: "case false:",
		test: storm, symptom: `took its latest offset back`,
	},
	{
		name: "dropping tombstones that a replica lacks", file: "replication/upkeep.go",
		right: "r.compactedElsewhere()", with: "r.highWatermark",
		test: storm, symptom: `brought .* back|differs between`,
	},
	{
		name: "sending markers before the outcome is committed", file: "coordinator/txn/markers.go",
		right: "a.c.host.Committed(d.start)", with: "d.start(nil)",
		test: bankStorm, symptom: twoFates + `|a hanging transaction`,
	},
	{
		name: "calling a transaction stable before its marker is committed", file: "engine/transactions.go",
		right: "if t.endings.len() > 0 { // Whatever", with: "if false { // Whatever",
		test: bankStorm, symptom: `passed the open|took its last stable offset back`,
	},
	{
		name: "keeping a transaction closed when its marker is truncated", file: "engine/transactions.go",
		right: "append(open, t.open.list()...)", with: "append(open[:0], t.open.list()...)",
		test: bankStorm, symptom: twoFates + `|passed the open`,
	},
	{
		name: "compacting beyond the last stable offset", file: "replication/upkeep.go",
		right: "AllowCompaction(r.stableEnd, ", with: "AllowCompaction(r.highWatermark, ",
		test: bankStorm, symptom: `the last of its key|differs between`,
	},
}
