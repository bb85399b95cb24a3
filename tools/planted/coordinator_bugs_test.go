package planted

// coordinatorBugs break the rules of groups and transactions.
var coordinatorBugs = []bug{
	{
		name: "waiting for a member that has left", file: "coordinator/group/leave.go",
		right: "g.rebalance()", with: "if g.phase != joining { g.rebalance() }",
		test: "coordinator/group.TestRemovingAMemberEndsTheWaitForIt", symptom: `no .*JoinGroupResponse has come`,
	},
	{
		name: "waiting for a member whose session has ended", file: "coordinator/group/classic_member.go",
		right: "g.memberLost()", with: "if g.phase != joining { g.memberLost() }",
		test: "coordinator/group.TestRemovingAMemberEndsTheWaitForIt", symptom: `no .*JoinGroupResponse has come`,
	},
	{
		name: "waiting for one that took an id and vanished", file: "coordinator/group/classic_member.go",
		right: "g.c.loop.After(expiry, timeout)", with: "",
		test: "coordinator/group.TestAMemberThatTookAnIDAndVanishedExpires", symptom: `no .*JoinGroupResponse has come`,
	},
	{
		name: "serving while the state loads", file: "coordinator/statelog/log.go",
		right: "l.writer == nil || l.loader != nil || ", with: "l.writer == nil || ",
		test: "coordinator/statelog.TestMachineServesOnlyOnceItHasLoaded", symptom: `it serves after`,
	},
	{
		name: "loading before the log is committed", file: "coordinator/statelog/log.go",
		right: " || !l.replica.Settled()", with: "",
		test: "coordinator/statelog.TestNothingReloadsWhileARecordMayYetBeCommitted", symptom: `the new machine is at 1`,
	},
	{
		name: "keeping a coordinator's records on one node", file: "coordinator/statelog/writer.go",
		right: "w.settled, true, commitTimeout", with: "w.settled, false, commitTimeout",
		test: "tools/sim.TestCoordinatorAnswersOnlyWhatIsReplicated", symptom: `a commit that no follower has`,
	},
	{
		name: "answering a transaction's step before it is committed", file: "coordinator/txn/step.go",
		right: "a.c.host.Committed(func(err *kerr.Error) { finish(decided, err) })", with: "finish(decided, nil)",
		test: "coordinator/txn.TestNothingIsToldBeforeItIsCommitted", symptom: `answered too soon`,
	},
	{
		name: "leaving a predecessor's prepared transaction", file: "coordinator/txn/coordinator.go",
		right: "a.wake()", with: "if !a.prepared() { a.wake() }",
		test: "coordinator/txn.TestSuccessorFinishesAPreparedTransaction", symptom: `the markers are \[\]`,
	},
	{
		name: "keeping one epoch for the next transaction", file: "coordinator/txn/end.go",
		right: "return d.prepare(e.Commit, e.RaiseEpoch)", with: "return d.prepare(e.Commit, false)",
		test: "tools/sim.TestEachRequestDeliveredOneTransactionLateChangesNothing", symptom: `was given producer id .* and epoch 0`,
	},
	{
		name: "taking a late write without asking the coordinator", file: "replication/intake.go",
		right: "if p.Fault == nil && in.parkUnenlisted(p) {", with: "if false {",
		test: "tools/sim.TestRequestsDeliveredAfterTheirTransactionLeaveNothingHanging", symptom: `records written late`,
	},
	{
		name: "writing on an enlistment that a marker has overtaken", file: "replication/transactions.go",
		right: "e.Overtaken(serial, e.ended)", with: "nil",
		test: "tools/sim.TestEnlistmentThatAMarkerOvertakesOpensNothing", symptom: `the write: got <nil>`,
	},
	{
		name: "obeying a late copy of a marker", file: "replication/markers.go",
		right: "p.marker.Serial < e.latest()", with: "false",
		test: "tools/sim.TestLateCopyOfAMarkerDoesNotEndTheNextTransaction", symptom: `both committed and aborted|passed the open`,
	},
	{
		name: "committing a transaction's offsets for an old generation", file: "coordinator/group/txn_commit.go",
		right: "_, err = g.classic.current(req.MemberID, req.InstanceID, req.Generation)",
		with:  "_, err = g.classic.member(req.MemberID, req.InstanceID)",
		test:  "coordinator/group.TestAClassicGroupFencesTheProducersOfItsOldMembers", symptom: `want ILLEGAL_GENERATION`,
	},
	{
		name: "committing a transaction's offsets for an old member epoch", file: "coordinator/group/txn_commit.go",
		right: "err = g.consumer.allowCommit(req, tc.records)", with: "",
		test: "coordinator/group.TestAConsumerGroupFencesTheProducersOfItsOldMembers", symptom: `got <nil>, want`,
	},
}
