package planted

// ringBugs break the rules of io_uring, and of IO that finishes later.
var ringBugs = []bug{
	{
		name: "leaving the kernel's buffer unpinned", file: "netio/uring/pin.go",
		right: "s.pins.Pin(&buf[0])", with: "",
		test: "netio/uring.TestBufferIsHeldUntilItsCompletion", symptom: `collected while the kernel`,
	},
	{
		name: "leaving gathered buffers unpinned", file: "netio/uring/file.go",
		right: "iovec{address(d.pinners.pin(s, buf)),", with: "iovec{address(&buf[0]),",
		test: "netio/uring.TestEachGatheredBufferIsHeld", symptom: `collected while the kernel`,
	},
	{
		name: "listing buffers in Go's memory", file: "netio/uring/file.go",
		right: "allocate[iovec](&d.ring.args, ", with: "make([]iovec, ",
		test: "netio/uring.TestKernelsArgumentsAreMapped", symptom: `list of buffers is in memory that Go`,
	},
	{
		name: "keeping a message header in Go's memory", file: "netio/uring/socket.go",
		right: "place(&d.ring.args, header)", with: "address(&header)",
		test: "netio/uring.TestKernelsArgumentsAreMapped", symptom: `header is in memory that Go`,
	},
	{
		name: "keeping the timeout in Go's memory", file: "netio/uring/ring.go",
		right: "field[timespec](r.private, arenaBytes+waitBytes)", with: "new(timespec)",
		test: "netio/uring.TestKernelsArgumentsAreMapped", symptom: `timeout is in memory that Go`,
	},
	{
		name: "reusing a list of buffers that the kernel has yet to read", file: "netio/uring/ring.go",
		right: "if !r.hasRoom() {", with: "if !r.args.hasRoom() { r.args.used = 0 }; if !r.hasRoom() {",
		test: "netio/uring.TestOneTurnsListsOfBuffersMayOutgrowTheArena", symptom: `another's bytes`,
	},
	{
		name: "reusing an operation's user data", file: "netio/uring/driver.go",
		right: "s.gen++", with: "",
		test: "netio/uring.TestLateCancellationSparesTheSlotsNextOperation", symptom: `both operations have the user data`,
	},
	{
		name: "taking a lent buffer back before its owner has seen it", file: "netio/uring/socket.go",
		right: "defer d.buffers.recycle(id, n)", with: "d.buffers.recycle(id, n)",
		test: "netio.TestBuffersSurviveAnEagerCollector", symptom: `not its own`,
	},
	{
		name: "freeing an answer that is being sent", file: "broker/outbound.go",
		right: "o.conn.shard.memory.answers += cap(buf)",
		with:  "o.conn.shard.memory.answers += cap(buf); o.conn.shard.memory.put(buf)",
		also:  []patch{{"broker/outbound.go", "c.shard.memory.put(o.buf)", ""}},
		test:  "tools/sim.TestAnswersKeepRequestOrder", symptom: `gave up waiting for the answer`,
	},
	{
		name: "closing a socket that is being read", file: "broker/conn.go",
		right: "c.in.op.InFlight() || c.transport.shaking", with: "c.transport.shaking",
		test: "tools/sim.TestOnlyIdleConnectionsTimeOut", symptom: `closed with .* in flight`,
	},
	{
		name: "closing a socket that is being written", file: "broker/conn.go",
		right: "if c.out.busy() || c.produces.len > 0", with: "if c.produces.len > 0",
		test: "tools/sim.TestStopIsNotHeldUpByAClientThatDoesNotRead", symptom: `closed with .* in flight`,
	},
	{
		name: "closing a segment that is being sent", file: "engine/file_cache.go",
		right: "f.release(c.store.loop)", with: "f.refs.Store(1); f.release(c.store.loop)",
		test: "tools/sim.TestStalledReaderGetsItsBytesAfterTheyAreDeleted", symptom: `closed with .* in flight`,
	},
	{
		name: "taking a short transfer for a whole one", file: "netio/op.go",
		right: "if err == nil && op.advance(n) {", with: "if err == nil && op.advance(n) && false {",
		test: "netio.TestShortTransfersResume", symptom: `after 1 attempts`,
	},
	{
		name: "crediting a sync with writes that finished after it began", file: "engine/segment_file.go",
		right: "f.flushed, f.synced = f.opEnd, f.opEnd", with: "f.flushed, f.synced = f.written, f.written",
		test: "tools/sim.TestSyncCoversOnlyWhatWasWrittenBeforeItBegan", symptom: `answered too soon`,
	},
	{
		name: "taking writes to finish in order", file: "engine/writer.go",
		right: "if !committed && r.end > w.log.tail.file.synced {",
		with:  "if last := w.runs[len(w.runs)-1].commit; (last == bypassed || last > store.commits.durableSeq) && !committed && r.end > w.log.tail.file.synced {",
		test:  "tools/sim.TestJournaledBatchWaitsForABypassedOneBeforeIt", symptom: `answered too soon`,
	},
	{
		name: "starting a send beside another", file: "broker/conn.go",
		right: "if !c.out.busy() {", with: "if true {",
		test: "tools/sim.TestAnswerWaitsForTheOneThatIsBeingSent", symptom: `submitted twice`,
	},
	{
		name: "trusting a multishot accept to go on", file: "netio/uring/socket.go",
		right: "if c.flags&cqeMore == 0 {", with: "if false {",
		test: "netio.TestAThousandConnectionsAtOnce", symptom: `i/o timeout`,
	},
	{
		name: "failing a receive that found no buffer", file: "netio/uring/socket.go",
		right: "case errno == unix.ENOBUFS && kind == netio.Recv:", with: "case false:",
		test: "netio.TestAThousandConnectionsAtOnce", symptom: `connection reset|EOF|broken pipe`,
	},
	{
		name: "leaving completions in the kernel's overflow list", file: "netio/uring/ring.go",
		right: "if r.sqFlags.Load()&sqOverflow == 0 {", with: "if true {",
		test: "netio/uring.TestOneTurnReapsCompletionsThatOverflowed", symptom: `completions were reaped`,
	},
	{
		name: "taking a signal for a failure of the ring", file: "netio/uring/ring.go",
		right: "case 0, unix.EINTR, ", with: "case 0, ",
		test: "netio.TestSignalsDisturbNothing", symptom: `interrupted system call`,
	},
	{
		name: "waiting in a raw system call", file: "netio/uring/ring.go",
		right: "call := unix.Syscall6", with: "call := unix.RawSyscall6",
		test: "netio/uring.TestSchedulerKnowsThatASleepingLoopIsInTheKernel", symptom: `never seen in a system call`,
	},
	{
		name: "keeping the processor of an idle loop", file: "netio/uring/grip.go",
		right: "g.allowed && busy", with: "g.allowed || busy",
		test: "netio/uring.TestSchedulerKnowsThatASleepingLoopIsInTheKernel", symptom: `never seen in a system call`,
	},
	{
		name: "giving cold reads every kernel worker", file: "netio/uring/cold.go",
		right: "c.inKernel >= coldLaneWidth || ", with: "",
		test: "netio/uring.TestColdReadsYieldTheDiskOnlyToALoopThatCommits", symptom: `the next read waits`,
	},
	{
		name: "letting cold reads keep the disk from commits", file: "netio/uring/file.go",
		right: "d.cold.committed(d.loop.Elapsed())", with: "",
		test: "netio/uring.TestDurableWriteNarrowsTheColdLane", symptom: `did not hear of a commit`,
	},
	{
		name: "not resting between cold reads", file: "netio/uring/cold.go",
		right: "return max(0, c.restUntil-now)", with: "return 0",
		test: "netio/uring.TestColdReadsYieldTheDiskOnlyToALoopThatCommits", symptom: `the next read waits 0s`,
	},
	{
		name: "reading cold bytes outside their lane", file: "netio/uring/file.go",
		right: "e.opFlags = unix.RWF_NOWAIT", with: "",
		test: "netio/uring.TestReadOutsideTheColdLaneMayNotWaitForTheDisk", symptom: `outside the lane`,
	},
	{
		name: "sending cold bytes on the loop", file: "netio/uring/sendfile.go",
		right: "case !d.cached(op, length):", with: "case false:",
		test: "netio/uring.TestLoopDoesNotSendBytesThatMayBeCold", symptom: `did not pass through the cold lane`,
	},
	{
		name: "having only as many workers as cold reads", file: "netio/uring/lifecycle.go",
		right: "max(minWorkers, 4*runtime.NumCPU())", with: "coldLaneWidth",
		test: "netio/uring.TestFullColdLaneLeavesMostWorkersToCommits", symptom: `only 4 workers`,
	},
	{
		name: "not starting where the ring is forbidden", file: "tools/cli/serve/backend.go",
		right: `case name == "uring":`, with: "case true:",
		test: "tools/cli/serve.TestAForbiddenRingSaysWhatToDo", symptom: `allow io_uring_setup`,
	},
	{
		name: "asking for a whole ring with little locked memory", file: "netio/uring/lifecycle.go",
		right: "cfg.Entries = affordableEntries(cfg.Entries)", with: "",
		test: "netio/uring.TestFirstRingLeavesLockedMemoryForTheOthers", symptom: `one ring took`,
	},
	{
		name: "giving up on a ring that is too large", file: "netio/uring/lifecycle.go",
		right: "errors.Is(err, unix.ENOMEM) && cfg.Entries > minEntries", with: "false",
		test: "netio/uring.TestRingShrinksUntilTheKernelTakesIt", symptom: `too little locked memory`,
	},
}
