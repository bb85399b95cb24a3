package planted

// diskBugs break the rules of storage that can fail, fill, tear and forget.
var diskBugs = []bug{
	{
		name: "leaving a commit in the cache", file: "engine/group_commit.go",
		right: "netio.Write, netio.Durable, g.file", with: "netio.Write, 0, g.file",
		test: "tools/sim.TestNothingIsAcknowledgedOrServedBeforeItsSync", symptom: `acknowledged while the sync stalls`,
	},
	{
		name: "leaving a new segment's name in the cache", file: "engine/preparer.go",
		right: "return fsys.SyncDir(p.log.dir)", with: "return nil",
		test: "tools/sim.TestPowerCutAtEveryStepLosesNothing", symptom: `KAFKA_STORAGE_ERROR|lost the (acknowledged|consumed) record`,
	},
	{
		name: "leaving a rename in the cache", file: "netio/files.go",
		right: "return fsys.SyncDir(filepath.Dir(path))", with: "return nil",
		test: "tools/sim.TestPowerCutAtEveryStepLosesNothing", symptom: `cannot list the offsets|lost the (acknowledged|consumed) record`,
	},
	{
		name: "leaving a new directory's name in the cache", file: "netio/files.go",
		right: "return fsys.SyncDir(parent)", with: "return nil",
		test: "tools/sim.TestPowerCutAtEveryStepLosesNothing", symptom: `KAFKA_STORAGE_ERROR|lost the (acknowledged|consumed) record`,
	},
	{
		name: "syncing a segment again after a failure", file: "engine/segment_file.go",
		right: `store.dir.fail("syncing a segment of "+f.log.String(), err)`, with: "",
		test: "tools/sim.TestOneEIOEndsAllAcknowledgements", symptom: `the broker to notice`,
	},
	{
		name: "committing on after a failed commit", file: "engine/group_commit.go",
		right: `g.store.dir.fail("writing the journal", err)`, with: "",
		test: "tools/sim.TestOneEIOEndsAllAcknowledgements", symptom: `the broker to notice`,
	},
	{
		name: "trusting the cache that a failed sync left clean", file: "engine/log_recovery.go",
		right: "if b.NextOffset() > l.durable {", with: "if false {",
		test: "tools/sim.TestOneEIOEndsAllAcknowledgements", symptom: `KAFKA_STORAGE_ERROR|lost the (acknowledged|consumed) record`,
	},
	{
		name: "counting what recovery read as durable", file: "engine/log_recovery.go",
		right: "return f.Sync()", with: "return nil",
		test: "tools/sim.TestWhatIsConsumedAfterAKillSurvivesAPowerCut", symptom: `KAFKA_STORAGE_ERROR|lost the (acknowledged|consumed) record|corrupt batch`,
	},
	{
		name: "taking damage for a torn write", file: "engine/log_recovery.go",
		right: "if l.end < l.durable {", with: "if false {",
		test: "tools/sim.TestDamageBelowTheDurableEndTakesOnlyItsPartitionOffline", symptom: `got <nil>, want KAFKA_STORAGE_ERROR`,
	},
	{
		name: "taking a damaged commit for a torn one", file: "engine/journal/replay.go",
		right: "err != nil || !durable {", with: "err != nil || !durable || true {",
		test: "engine/journal.TestEveryFlippedByteOfADurableCommitIsDamage", symptom: `err <nil>`,
	},
	{
		name: "taking a torn write for damage", file: "engine/log_recovery.go",
		right: "if l.end < l.durable {", with: "if l.end < l.durable || fault != nil {",
		test: "tools/sim.TestTornTailStaysGone", symptom: `the cut is logged`,
	},
	{
		name: "never repairing a damaged replica", file: "replication/standing.go",
		right: "case !r.hasLog() || s.trustsLeader() && !r.audit.awaited():", with: "case !r.hasLog():",
		test: "tools/sim.TestDamagedReplicaIsRepairedFromAHealthyOne", symptom: `gave up waiting for node . to serve`,
	},
	{
		name: "giving up a damaged log that is the only copy", file: "replication/standing.go",
		right: "case !r.anotherLeads():", with: "case !r.anotherLeads(): return Forget",
		also: []patch{{"coordinator/metadata/replica.go", " && lost && p.Leader != NoLeader:", " && lost:"}},
		test: "tools/sim.TestOnlyCopyKeepsItsFilesUntilAnElectionIsForced", symptom: `changed or removed`,
	},
	{
		name: "serving a batch that the scrubber found rotten", file: "engine/blemish.go",
		right: "l.scrubbing.blemish != nil && c.in(s)", with: "false && c.in(s)",
		test: "tools/sim.TestOnlyCopyWithABlemishServesAllElseAndKeepsItsFiles", symptom: `got corrupt batch`,
	},
	{
		name: "keeping what lies past the recovered end", file: "engine/log_recovery.go",
		right: "f.Truncate(int64(s.size))", with: "error(nil)",
		test: "engine.TestWholeBatchBehindATornOneStaysGone", symptom: `holds .* \[2,3\)`,
	},
	{
		name: "leaving recovery's cut in the cache", file: "engine/log_recovery.go",
		right: "if err := f.Truncate(int64(s.size)); err != nil {",
		with:  "if err := errors.Join(f.Sync(), f.Truncate(int64(s.size))); true {",
		test:  "engine.TestWholeBatchBehindATornOneStaysGone", symptom: `holds .* \[2,3\)`,
	},
	{
		name: "trusting a base offset that no checksum covers", file: "engine/log_recovery.go",
		right: "l.vouched.around(l.end)", with: "1<<62, true",
		test: "engine.TestRecoveryEndsAtABatchThatCannotComeNext", symptom: `holds .* \[9,10\)`,
	},
	{
		name: "trusting a leader epoch that no checksum covers", file: "engine/log_recovery.go",
		right: "if b.LeaderEpoch() < l.epochs.latest() {", with: "if false {",
		test: "engine.TestRecoveryEndsAtABatchThatCannotComeNext", symptom: `holds .*e4`,
	},
	{
		name: "shortening a file that sendfile may still read", file: "engine/removal.go",
		right: "if s.lent > s.size {", with: "if false {",
		test: "engine.TestBytesInARangeOutliveTheirTruncation", symptom: `EOF|bytes changed`,
	},
	{
		name: "replaying the journal of an earlier run", file: "engine/generation.go",
		right: "r.sys.Random(salt[:])", with: "",
		test: "engine.TestJournalOfAnEarlierRunIsNotReplayed", symptom: `is offline|holds`,
	},
	{
		name: "replaying what a truncation dropped", file: "engine/checkpoint.go",
		right: "tail: s.commits.head,", with: "tail: s.commits.tail,",
		test: "engine.TestReplayDoesNotReviveTruncatedBytesUnderAnotherShardCount", symptom: `is offline|holds`,
	},
	{
		name: "formatting an empty mount point", file: "engine/storage.go",
		right: "case !s.fresh:", with: "case false:",
		test: "tools/sim.TestEmptyDataDirectoryIsNotFormatted", symptom: `files in the mount point`,
	},
	{
		name: "deleting a log that the metadata does not know", file: "replication/shelves.go",
		right: "\t\t\ts.add(l)\n",
		with:  "\t\t\ts.add(l)\nm.loop.After(&netio.Timer{Fire: func() { if m.replicas[l.ID()] == nil { m.Unassign(l.ID()) } }}, tick)\n",
		test:  "tools/sim.TestLogOfATopicThatTheMetadataLacksIsKept", symptom: `changed or removed`,
	},
	{
		name: "deleting an unknown file", file: "engine/log_recovery.go",
		right: "case !ok || listed[n] || suffix != segmentSuffix && suffix != indexSuffix && suffix != abortsSuffix:",
		with:  "case ok && listed[n]:",
		test:  "tools/sim.TestUnknownFilesAreLeftAlone", symptom: `changed or removed`,
	},
	{
		name: "taking a full disk for a failed one", file: "engine/errors.go",
		right: "case isShortage(err):", with: "case false:",
		test: "tools/sim.TestFullDiskRefusesProducesAndRecoversAlone", symptom: `KAFKA_STORAGE_ERROR`,
	},
	{
		name: "having no room in which to delete", file: "engine/reserve.go",
		right: "if err = d.releaseReserve(); err == nil {", with: "if false {",
		test: "tools/sim.TestFullDiskRefusesProducesAndRecoversAlone", symptom: `no space left`,
	},
	{
		name: "keeping the reserve from the metadata", file: "engine/storage.go",
		right: "_ = s.metadataHome.releaseReserve()", with: "",
		test: "tools/sim.TestMetadataThatOutgrowsItsHeadroomGetsTheReserve", symptom: `(?i)disk is full|no space|KAFKA_STORAGE_ERROR`,
	},
	{
		name: "not telling the controller of the reserve", file: "broker/lifecycle.go",
		right: "MakeRoom: n.storage.MakeRoom,", with: "",
		test: "tools/sim.TestMetadataThatOutgrowsItsHeadroomGetsTheReserve", symptom: `(?i)disk is full|no space|KAFKA_STORAGE_ERROR`,
	},
	{
		name: "having no room for metadata", file: "coordinator/controller/raftlog/file.go",
		right: "full(err) && f.makeRoom != nil", with: "false",
		test: "coordinator/controller.TestFullDiskSpendsTheReserve", symptom: `(?i)disk is full|no space|KAFKA_STORAGE_ERROR`,
	},
}
