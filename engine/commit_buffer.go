package engine

// A commitBuffer is the memory in which journal commits are built, used as a ring.
// A commit stays there after its write, as the tails of the logs in it, until those
// are in their segments. So the larger the ring, the larger the segment writes of
// logs that get little each.
type commitBuffer struct {
	memory    []byte
	maxCommit int
	head      int64 // Where the next commit goes, counted over all laps.

	tenants fifo[tenant] // In order of position.
	noticed int          // How many of those have been told to leave.
}

// A tenant is one log's part of one commit.
type tenant struct {
	tail *tail
	next Offset
	end  int64 // What the tail will have retired once the part is written.
	at   int64 // Of the commit.
}

func (t tenant) gone() bool { return t.tail.retired >= t.end }

func (b *commitBuffer) init(memory []byte, maxCommit int) {
	b.memory, b.maxCommit = memory, min(maxCommit, len(memory)/4)
}

// next is the memory for the next commit, or nil while tenants still hold it.
func (b *commitBuffer) next() []byte {
	size := int64(len(b.memory))
	if b.tenants.len() == 0 {
		b.head = 0 // A store that keeps up touches little of the ring.
	} else if b.head+int64(b.maxCommit)-b.tenants.at(0).at > size {
		return nil
	}
	return b.memory[b.head%size:][:b.maxCommit]
}

// let notes that t has just taken a piece of the commit that is being built.
func (b *commitBuffer) let(t *tail) {
	b.tenants.push(tenant{t, t.log.end, t.retired + int64(t.bytes), b.head})
}

// advance moves past a commit of n bytes. Tenants get notice half a lap ahead.
func (b *commitBuffer) advance(n int) {
	size := int64(len(b.memory))
	b.head += int64(n)
	if left := size - b.head%size; left < int64(b.maxCommit) {
		b.head += left
	}
	for ; b.noticed < b.tenants.len() && b.head-b.tenants.at(b.noticed).at > size/2; b.noticed++ {
		if t := b.tenants.at(b.noticed); !t.gone() {
			t.tail.schedule(t.next)
			t.tail.consider()
		}
	}
}

// reclaim frees the oldest commits, as far as their tenants have been written.
func (b *commitBuffer) reclaim() {
	for b.tenants.len() > 0 && b.tenants.at(0).gone() {
		b.tenants.pop()
		b.noticed = max(0, b.noticed-1)
	}
}
