package broker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"millrace/coordinator/access"
	"millrace/replication/peer"
)

const defaultVisitorFiles = 128

// The reception takes visitors' work from their goroutines to the shards. All of it goes by
// way of the control loop, so that none reaches a shard that has begun to drain.
type reception struct {
	node  *Node
	files fileShares
	turn  atomic.Uint32

	mu      sync.Mutex
	closed  bool
	dialing map[int32]chan struct{} // By node: a token for each handshake.

	tunnels []tunnels // By shard, and each shard's own.
}

func (r *reception) init(n *Node) {
	r.node, r.dialing, r.tunnels = n, map[int32]chan struct{}{}, make([]tunnels, n.cfg.Shards)
	r.files.limit, r.files.held = cmp.Or(n.cfg.VisitorFiles, defaultVisitorFiles), map[string]int{}
}

func (r *reception) nextShard() *shard {
	return r.node.shards[r.turn.Add(1)%uint32(len(r.node.shards))]
}

// enter has either work run on s, or refuse on the control loop, unless it reports false.
func (r *reception) enter(s *shard, work func(*shard), refuse func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.node
	if r.closed || !n.lifecycle.serving.Load() {
		return false
	}
	post(n.control, func() {
		if n.peers.shardsRun {
			post(s.loop, func() { work(s) })
		} else {
			refuse()
		}
	})
	return true
}

// await runs work on s, and returns what that gives to done.
func (r *reception) await(ctx context.Context, s *shard, work func(s *shard, done func(error))) error {
	outcome := make(chan error, 1)
	done := func(err error) { outcome <- err }
	if !r.enter(s, func(s *shard) { work(s, done) }, func() { done(ErrNotServing) }) {
		return ErrNotServing
	}
	return r.wait(ctx, outcome)
}

func (r *reception) wait(ctx context.Context, outcome <-chan error) error {
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-r.node.Done():
		return ErrNotServing
	}
}

// receive takes the visit of another node's visitor, on the control loop.
func (r *reception) receive(sock peer.Socket, v peer.Visitor) {
	n := r.node
	if !n.peers.shardsRun || !n.lifecycle.serving.Load() || !r.files.take(v.Principal, 1) {
		sock.Close(n.sys)
		return
	}
	s := r.nextShard()
	post(s.loop, func() {
		raw, stream := sock.Unwrap(s.loop, s.memory.pool)
		s.openVisit(raw, stream, access.Client{Principal: v.Principal, Host: v.Host}, func() { r.files.give(v.Principal, 1) })
	})
}

// close ends the tunnels. The shards have drained the other visits already.
func (r *reception) close(done func()) {
	r.mu.Lock()
	r.closed = true
	dialed := len(r.dialing) > 0
	r.mu.Unlock()
	if !dialed {
		done()
		return
	}
	r.node.onShards(func(s *shard, done func()) { r.tunnels[s.index].close(done) }, done)
}

// fileShares counts the descriptors of visits. No principal gets more than half.
type fileShares struct {
	mu           sync.Mutex
	limit, total int
	held         map[string]int
}

func (f *fileShares) take(principal string, n int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.total+n > f.limit || f.held[principal]+n > f.limit/2 {
		return false
	}
	f.total += n
	f.held[principal] += n
	return true
}

func (f *fileShares) give(principal string, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.total -= n
	if f.held[principal] -= n; f.held[principal] == 0 {
		delete(f.held, principal)
	}
}
