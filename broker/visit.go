package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/netio"
	"millrace/netio/secure"
)

// A visit is a visitor's Kafka connection. The visitor holds one of a pair of sockets.
// The other is a conn like any client's, or the mouth of a tunnel to one on another node:
//
//	visitorConn <-pair-> conn
//	visitorConn <-pair-> tunnel <-peer listener-> conn

// VisitorSeed is the address at which DialAddress finds the visitor's own node.
const VisitorSeed = "this-node.invalid:9092"

// noListener is the listener of a visit.
const noListener = -1

func (c *conn) visiting() bool { return c.listener == noListener }

// readOnly lists the requests that a visit may send. Metadata and FindCoordinator create
// no topic for it.
var readOnly = map[kmsg.Key]bool{
	kmsg.ApiVersions: true, kmsg.Metadata: true, kmsg.FindCoordinator: true,
	kmsg.Fetch: true, kmsg.ListOffsets: true, kmsg.OffsetForLeaderEpoch: true, kmsg.DescribeTopicPartitions: true,
	kmsg.ListGroups: true, kmsg.DescribeGroups: true, kmsg.ConsumerGroupDescribe: true, kmsg.OffsetFetch: true,
	kmsg.ListTransactions: true, kmsg.DescribeTransactions: true, kmsg.DescribeProducers: true,
	kmsg.DescribeCluster: true, kmsg.DescribeQuorum: true, kmsg.DescribeLogDirs: true, kmsg.ListPartitionReassignments: true,
	kmsg.DescribeConfigs: true, kmsg.ListConfigResources: true,
	kmsg.DescribeACLs: true, kmsg.DescribeClientQuotas: true, kmsg.DescribeUserSCRAMCredentials: true,
}

// offered reports whether c may send a request that the broker serves.
func (c *conn) offered(key kmsg.Key) bool { return !c.visiting() || readOnly[key] }

// openVisit serves sock, under stream unless that is nil. release runs once it has closed.
func (s *shard) openVisit(sock netio.Socket, stream *secure.Stream, who access.Client, release func()) {
	c := newConn(s, sock, netip.AddrPortFrom(who.Host, 0), noListener)
	c.who, c.closed.Run = who, release
	if stream != nil {
		c.transport.resume(stream)
	}
	c.open(0)
}

// DialAddress is Dial for a Kafka client's dialer. It takes VisitorSeed, and the addresses
// that a visit's answers give for nodes. It dials none of them.
func (v Visitor) DialAddress(ctx context.Context, _, address string) (net.Conn, error) {
	if err := v.Err(); err != nil {
		return nil, err
	}
	if address == VisitorSeed {
		return v.Dial(ctx, v.node.cfg.NodeID)
	}
	if node, ok := v.node.nodeAt(address); ok {
		return v.Dial(ctx, node)
	}
	return nil, fmt.Errorf("no node of this cluster is at %q", address)
}

// nodeAt prefers a live node to one that it has replaced.
func (n *Node) nodeAt(address string) (node int32, found bool) {
	image := n.image.Load()
	if image == nil {
		return 0, false
	}
	for b := range image.Brokers() {
		if e, ok := firstEndpoint(b); ok && net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) == address && (!found || !b.Fenced) {
			node, found = b.ID, true
		}
	}
	return node, found
}

// Dial opens a read-only Kafka connection to any node of the cluster, as v. It stops
// working once v.Err is not nil.
func (v Visitor) Dial(ctx context.Context, node int32) (net.Conn, error) {
	if err := v.Err(); err != nil {
		return nil, err
	}
	r := &v.node.reception
	if node != v.node.cfg.NodeID {
		return r.dialPeer(ctx, v, node)
	}
	return r.pair(ctx, v, 1, func(s *shard, sock netio.Socket, release func(), done func(error)) {
		s.openVisit(sock, nil, v.who, release)
		done(nil)
	})
}

// A farEnd takes over the loop's socket of a pair. It calls done when the visitor may
// use the other, and release once it holds no descriptor.
type farEnd func(s *shard, sock netio.Socket, release func(), done func(error))

// pair makes a visit whose far end holds some files.
func (r *reception) pair(ctx context.Context, v Visitor, files int, open farEnd) (net.Conn, error) {
	n, principal := r.node, v.who.Principal
	sys, ok := n.sys.(netio.Pairer)
	if !ok {
		return nil, fmt.Errorf("the %s backend takes no visitors: %w", n.sys.Name(), errors.ErrUnsupported)
	}
	if !r.files.take(principal, 1+files) {
		return nil, ErrBusy
	}
	sock, near, err := sys.Pair()
	if err != nil {
		r.files.give(principal, 1+files)
		return nil, err
	}
	c := &visitorConn{Conn: near, visitor: v, release: sync.OnceFunc(func() { r.files.give(principal, 1) })}
	release, outcome := func() { r.files.give(principal, files) }, make(chan error, 1)
	done := func(err error) { outcome <- err }
	refuse := func() {
		n.sys.CloseSocket(sock)
		release()
		done(ErrNotServing)
	}
	if !r.enter(r.nextShard(), func(s *shard) { open(s, sock, release, done) }, refuse) {
		refuse()
	}
	if err := r.wait(ctx, outcome); err != nil {
		_ = c.Close() // The far end follows.
		return nil, err
	}
	return c, nil
}

// A visitorConn passes no byte, either way, once its visitor has been revoked. The node
// that let a visitor in is thus the one to end it.
type visitorConn struct {
	net.Conn
	visitor Visitor
	release func()
}

func (c *visitorConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if revoked := c.visitor.Err(); revoked != nil {
		return 0, revoked
	}
	return n, err
}

func (c *visitorConn) Write(p []byte) (int, error) {
	if err := c.visitor.Err(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *visitorConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
