package planted

// replicationBugs break the rules by which replicas and voters agree.
var replicationBugs = []bug{
	{
		name: "truncating by offset alone", file: "replication/leader.go",
		right: "epoch == at.Epoch && end >= at.Offset", with: "log.End() >= at.Offset",
		test: "tools/sim.TestLeadersThatAlternateEndWithEqualLogs", symptom: `lost the (acknowledged|consumed) record|differs between`,
	},
	{
		name: "agreeing on an epoch that the leader never had", file: "replication/leader.go",
		right: "epoch == at.Epoch && end >= at.Offset", with: "end >= at.Offset",
		test: "tools/sim.TestLeadersThatAlternateEndWithEqualLogs", symptom: `lost the (acknowledged|consumed) record|differs between`,
	},
	{
		name: "counting a diverged follower's position", file: "replication/feed.go",
		right: "c.encode(w)", with: "c.encode(w); p.durableEnd = request.at.Offset; r.update()",
		test: "tools/sim.TestDivergedFollowerCountsForNothing", symptom: `answered too soon`,
	},
	{
		name: "ending a follower's doubt before it has caught up", file: "replication/doubt.go",
		right: "r.highWatermark >= f.marks.highWatermark && r.log.EpochAt(f.marks.highWatermark-1)", with: "r.log.EpochAt(r.highWatermark-1)",
		test: "tools/sim.TestAFollowerThatHasRegainedPartOfItsLastCommitStaysInDoubt", symptom: `lost the acknowledged record`,
	},
	{
		name: "ending a follower's doubt at a new leader's high watermark", file: "replication/doubt.go",
		right: " && r.log.EpochAt(f.marks.highWatermark-1) == f.epoch", with: "",
		test: "tools/sim.TestAFollowerThatHasRegainedPartOfItsLastCommitStaysInDoubt", symptom: `lost the acknowledged record`,
	},
	{
		name: "admitting a copy of a log that is in doubt", file: "replication/doubt.go",
		right: "l.replica.mayHandOver() || ", with: "",
		test: "tools/sim.TestALeaderInDoubtAdmitsNoCopyOfItsLog", symptom: `the copy was admitted`,
	},
	{
		name: "admitting a joiner before an eligible follower is heard", file: "replication/doubt.go",
		right: "f.mayInherit() && l.isAlive(f)", with: "false",
		test: "tools/sim.TestALeaderInDoubtAdmitsNobodyBeforeAnEligibleFollowerThatIsUp", symptom: `lost the acknowledged record`,
	},
	{
		name: "giving up on an heir while it is down", file: "replication/doubt.go",
		right: "(!f.heard || f.ahead)", with: "!f.heard",
		test: "tools/sim.TestALeaderInDoubtAwaitsAnHeirThatDiedDuringTheHandOver", symptom: `lost the acknowledged record`,
	},
	{
		name: "copying a log, and not its doubt", file: "replication/replica.go",
		right: " || !r.self.InSync && !r.self.Eligible", with: "",
		test: "tools/sim.TestACopyOfALogInDoubtIsInDoubt", symptom: `lost the acknowledged record`,
	},
	{
		name: "taking a follower's receipt for its sync", file: "replication/follower.go",
		right: "report{log.DurableEnd(), ", with: "report{log.End(), ",
		test: "tools/sim.TestHighWatermarkWaitsForTheFollowersSync", symptom: `answered too soon`,
	},
	{
		name: "taking records from the leader of an earlier epoch", file: "replication/follower.go",
		right: "f.epoch == f.replica.assignment.LeaderEpoch && ",
		with:  "(f.stream != 0 || f.epoch == f.replica.assignment.LeaderEpoch) && ",
		test:  "replication.TestFollowerTakesNothingMoreFromADeposedLeader", symptom: `the batch was answered`,
	},
	{
		name: "counting a joiner only once it is admitted", file: "replication/leader.go",
		right: "f.InSync || f.joining || f.closing", with: "f.InSync",
		test: "tools/sim.TestJoinerCountsBeforeTheLeaderHearsOfIt", symptom: `answered too soon`,
	},
	{
		name: "admitting a joiner that has restarted", file: "coordinator/metadata/isr.go",
		right: "b.Epoch == joiner.Epoch && ", with: "",
		test: "coordinator/metadata.TestLateProposalsAdmitNobodyWhoHasChanged", symptom: `isr 123 .* want .* isr 12,`,
	},
	{
		name: "admitting a joiner that was wiped", file: "coordinator/metadata/isr.go",
		right: "m.mayJoin(p, member)", with: "true",
		test: "coordinator/metadata.TestLateProposalsAdmitNobodyWhoHasChanged", symptom: `isr 123 .* want .* isr 12,`,
	},
	{
		name: "admitting a replica for its predecessor", file: "coordinator/metadata/isr.go",
		right: "home.Since == joiner.Since && ", with: "",
		test: "coordinator/metadata.TestWhatWasSaidOfAReplicaDoesNotApplyToItsSuccessor", symptom: `isr 123,`,
	},
	{
		name: "believing a report about a replica's predecessor", file: "coordinator/metadata/replica.go",
		right: " || home.Since != r.Since", with: "",
		test: "coordinator/metadata.TestWhatWasSaidOfAReplicaDoesNotApplyToItsSuccessor", symptom: `, <nil>`,
	},
	{
		name: "crediting a replica with its predecessor's progress", file: "replication/leader.go",
		right: " && f.Since == m.Since", with: "",
		test: "replication.TestLeaderCreditsAReplicaWithNothingThatItsPredecessorHeld", symptom: `the leader proposed`,
	},
	{
		name: "feeding a replica's predecessor", file: "replication/feed.go",
		right: " || p.Since != request.since", with: "",
		test: "replication.TestLeaderCreditsAReplicaWithNothingThatItsPredecessorHeld", symptom: `the leader proposed`,
	},
	{
		name: "trusting the last replica standing", file: "coordinator/metadata/replica.go",
		right: "p.withHome(b.ID, home.Dir, true)", with: "p.withHome(b.ID, DirID{}, false)",
		test: "tools/sim.TestLastReplicaStandingMayComeBackEmpty", symptom: `the leader to go`,
	},
	{
		name: "forgetting those who left an ISR below its minimum", file: "coordinator/metadata/settle.go",
		right: "if len(p.ISR) >= r.minimum(&p) {", with: "if len(p.ISR) > 0 {",
		test: "tools/sim.TestLastReplicaStandingMayComeBackEmpty", symptom: `gave up waiting for orders-0 to acknowledge`,
	},
	{
		name: "acknowledging in a later leader epoch", file: "replication/acknowledge.go",
		right: "case p.epoch != r.assignment.LeaderEpoch:\n\t\t\tcode =", with: "case false:\n\t\t\tcode =",
		test: "replication.TestWaiterIsFailedWhenItsLeaderBeginsAnotherEpoch", symptom: `<nil>, want NOT_LEADER`,
	},
	{
		name: "acknowledging the leader's own sync in a later epoch", file: "replication/acknowledge.go",
		right: "case p.epoch != r.assignment.LeaderEpoch:\n\t\t\tp.fail(", with: "case false:\n\t\t\tp.fail(",
		test: "replication.TestWaiterIsFailedWhenItsLeaderBeginsAnotherEpoch", symptom: `<nil>, want NOT_LEADER`,
	},
	{
		name: "keeping waiters after stepping down", file: "replication/acknowledge.go",
		right: "code = kerr.NotLeaderForPartition", with: "return",
		test: "tools/sim.TestDeposedLeaderFailsItsWaiters", symptom: `gave up waiting for the answer to Produce`,
	},
	{
		name: "letting the latest offset go back", file: "replication/offsets.go",
		right: "case r.highWatermark < r.leader.epochStart:", with: "case false:",
		test: "tools/sim.TestNewLeaderHidesALatestOffsetThatWouldGoBack", symptom: `took its latest offset back`,
	},
	{
		name: "serving a client of an earlier leader epoch", file: "replication/replica.go",
		right: "case epoch >= 0 && epoch < current:", with: "case false:",
		test: "tools/sim.TestClientsLeaderEpochIsChecked", symptom: `want FENCED_LEADER_EPOCH`,
	},
	{
		name: "serving a client of a later leader epoch", file: "replication/replica.go",
		right: "case epoch > current:", with: "case false:",
		test: "tools/sim.TestClientsLeaderEpochIsChecked", symptom: `want UNKNOWN_LEADER_EPOCH`,
	},
	{
		name: "leading on with a slow disk", file: "replication/isr.go",
		right: "case f.stream.feed.disks.oursSlow.holds || l.tooLong(f.starved):", with: "case false:",
		test: "tools/sim.TestSlowLeaderResignsAndEvictsNobody", symptom: `it resigned within seconds`,
	},
	{
		name: "blaming followers for the leader's syncs", file: "replication/isr.go",
		right: "f.measure(r.log.Staged())", with: "f.measure(r.log.End())",
		test: "replication.TestStalledLeaderBlamesNoFollower", symptom: `the leader proposed`,
	},
	{
		name: "blaming followers for the leader's reads", file: "replication/isr.go",
		right: "case f.stream != nil && f.stream.waitsForOurDisk():", with: "case false:",
		test: "replication.TestLeaderWhoseReadsStallResigns", symptom: `the leader proposed`,
	},
	{
		name: "answering Raft's messages before they are stored", file: "coordinator/controller/quorum/ready.go",
		right: "n.disk.add(m)",
		with:  "for _, r := range m.GetResponses() { if r.GetTo() != n.self.RaftID { n.core.send(r) } }; n.disk.add(m)",
		test:  "coordinator/controller.TestNothingCountsBeforeItIsDurable", symptom: `committed on one disk`,
	},
	{
		name: "asking for votes in a term that is not stored", file: "coordinator/controller/quorum/ready.go",
		right: "case n.disk.voteInDoubt():", with: "case false:",
		test: "coordinator/controller.TestCandidateAsksNobodyUntilItsTermIsDurable", symptom: `a term that its disk does not know`,
	},
	{
		name: "letting a wiped voter be its old self", file: "coordinator/controller/quorum/open.go",
		right: "RaftID: n.newID()", with: "RaftID: uint64(n.cfg.Node)<<1 | 1",
		test: "coordinator/controller.TestTwoWipedFoundersNeitherFoundNorVote", symptom: `the wiped nodes did not wait`,
	},
	{
		name: "founding a cluster without every founder", file: "coordinator/controller/quorum/found.go",
		right: "if !c.empty() || c.ID < s.cfg.Node {", with: "if !c.empty() { continue }; if c.ID < s.cfg.Node {",
		test: "coordinator/controller.TestTwoWipedFoundersNeitherFoundNorVote", symptom: `the nodes agree`,
	},
}
