package uring

// This file restates what we use of <linux/io_uring.h>, for 64-bit little-endian
// machines. Addresses are integers: these structures live in mapped memory, where
// the collector's write barrier must not mistake stale bytes for a pointer.

type opcode uint8

const (
	opWritev        opcode = 2
	opFsync         opcode = 3
	opPollAdd       opcode = 6
	opSyncFileRange opcode = 8
	opSendmsg       opcode = 9
	opAccept        opcode = 13
	opAsyncCancel   opcode = 14
	opConnect       opcode = 16
	opRead          opcode = 22
	opSend          opcode = 26
	opRecv          opcode = 27
)

// Flags of io_uring_setup.
const (
	setupCQSize       = 1 << 3
	setupClamp        = 1 << 4
	setupSubmitAll    = 1 << 7
	setupCoopTaskrun  = 1 << 8
	setupTaskrunFlag  = 1 << 9
	setupSingleIssuer = 1 << 12
	setupDeferTaskrun = 1 << 13
)

// Offsets for mmap.
const (
	offsetRings = 0
	offsetSQEs  = 0x10000000
)

// Flags of io_uring_enter.
const (
	enterGetEvents = 1 << 0
	enterExtArg    = 1 << 3
)

// Requests of io_uring_register.
const (
	registerMaxWorkers = 19
	registerBufferRing = 22
)

// Flags that the kernel raises in the submission ring.
const (
	sqOverflow = 1 << 1
	sqTaskrun  = 1 << 2
)

// Flags of a submission, by field.
const (
	sqeAsync        = 1 << 4 // flags
	sqeBufferSelect = 1 << 5 // flags
	acceptMultishot = 1 << 0 // ioprio
	recvPollFirst   = 1 << 0 // ioprio
	fsyncDatasync   = 1 << 0 // opFlags
)

// Flags of a completion.
const (
	cqeBuffer       = 1 << 0
	cqeMore         = 1 << 1
	cqeSockNonempty = 1 << 2
	cqeBufferShift  = 16
)

// sqe is struct io_uring_sqe.
type sqe struct {
	opcode   opcode
	flags    uint8
	ioprio   uint16
	fd       int32
	off      uint64
	addr     uint64
	len      uint32
	opFlags  uint32
	userData uint64
	_        [24]byte // Starts with the buffer group; ours is zero.
}

// cqe is struct io_uring_cqe.
type cqe struct {
	userData uint64
	res      int32
	flags    uint32
}

// params is struct io_uring_params.
type params struct {
	sqEntries, cqEntries uint32
	flags                uint32
	_                    [7]uint32
	sq                   sqOffsets
	cq                   cqOffsets
}

// sqOffsets is struct io_sqring_offsets.
type sqOffsets struct {
	head, tail uint32
	_          [2]uint32
	flags      uint32
	_          uint32
	array      uint32
	_          [3]uint32
}

// cqOffsets is struct io_cqring_offsets.
type cqOffsets struct {
	head, tail uint32
	_          [3]uint32
	cqes       uint32
	_          [4]uint32
}

// waitArg is struct io_uring_getevents_arg.
type waitArg struct {
	_       [2]uint64
	timeout uint64
}

// timespec is struct __kernel_timespec.
type timespec struct{ sec, nsec int64 }

// providedBuffer is struct io_uring_buf. The ring's tail is the last field of its
// first entry.
type providedBuffer struct {
	addr uint64
	len  uint32
	id   uint16
	_    uint16
}

// bufferRingArg is struct io_uring_buf_reg.
type bufferRingArg struct {
	addr    uint64
	entries uint32
	_       [7]uint32
}

// iovec is struct iovec.
type iovec struct{ base, len uint64 }

// msghdr is struct user_msghdr, with no address and no control data.
type msghdr struct {
	_      [2]uint64
	iovecs uint64
	count  uint64
	_      [3]uint64
}
