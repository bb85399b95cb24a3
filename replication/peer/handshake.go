package peer

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"

	"millrace/engine/format"
)

// The handshake is four messages. The caller proves itself first, so a stranger
// learns nothing, not even a value from which to guess the secret.
//
//	caller                              listener
//	greeting: versions, ids, nonce  ->
//	                                <-  challenge: version, nonce
//	proof                           ->
//	                                <-  welcome: ids, proof
//
// The listener may answer either message with a refusal instead.
const (
	magic = "MILLPEER"
	// The versions of the protocol that this binary speaks.
	oldestVersion, newestVersion = 1, 1
)

// A Purpose says what a connection carries.
type Purpose uint8

const (
	// Control carries Raft, heartbeats and requests for the controller.
	Control Purpose = iota + 1
	// Data carries partitions, from one shard of their leader to one of a follower.
	Data
	// Calls carries one shard's requests to another, and their answers.
	Calls
	// Visit carries the Kafka protocol, unframed, for a client whom the caller vouches for.
	Visit
)

// An Identity is who this node is.
type Identity struct {
	Cluster string // Empty until the node has founded or joined one.
	Node    int32
	Secret  []byte
	TLS     TLS
}

// A Hello is who is at the other end of a connection.
type Hello struct {
	Purpose Purpose
	Cluster string
	Node    int32
	Shard   int32 // The listening node's shard that the connection is for, unless that is Control or Visit.
	// Visitor is who a Visit is for. The caller's proof covers it.
	Visitor Visitor
}

// A Visitor is a client of the calling node.
type Visitor struct {
	Principal string
	Host      netip.Addr
}

// A Refusal ends a handshake that would fail in the same way again.
type Refusal struct{ Cause string }

func (r Refusal) Error() string { return r.Cause }

func refusalf(cause string, args ...any) error { return Refusal{fmt.Sprintf(cause, args...)} }

var (
	errStranger    = Refusal{"the other side does not speak Millrace's peer protocol; is a client address given for a peer address, or the reverse?"}
	errWrongSecret = Refusal{"the cluster secrets differ; give every node the same --cluster-secret-file"}
)

type nonce = [16]byte

type greeting struct {
	Hello
	to             int32 // Negative for whichever node listens there.
	oldest, newest int32
	nonce          nonce
}

func (g *greeting) encode() []byte {
	w := format.Writer(nil)
	w.Text(magic)
	w.Int32(g.oldest)
	w.Int32(g.newest)
	w.Int32(int32(g.Purpose))
	w.Int32(g.Shard)
	w.Int32(g.Node)
	w.Int32(g.to)
	w.Text(g.Cluster)
	w.UUID(g.nonce)
	if g.Purpose == Visit {
		w.Text(g.Visitor.Principal)
		w.Text(string(g.Visitor.Host.AsSlice()))
	}
	return w
}

// decodeGreeting ignores what follows the known fields, which a newer caller may add.
func decodeGreeting(message []byte) (g greeting, err error) {
	r := format.NewReader(message)
	if r.Text() != magic {
		return g, errStranger
	}
	g.oldest, g.newest = r.Int32(), r.Int32()
	purpose := r.Int32()
	g.Purpose, g.Shard, g.Node, g.to, g.Cluster, g.nonce = Purpose(purpose), r.Int32(), r.Int32(), r.Int32(), r.Text(), r.UUID()
	if g.Purpose == Visit {
		g.Visitor.Principal = r.Text()
		g.Visitor.Host, _ = netip.AddrFromSlice([]byte(r.Text()))
	}
	switch {
	case g.oldest > newestVersion || g.newest < oldestVersion:
		return g, refusalf("one node speaks versions %d to %d of the peer protocol, and the other %d to %d; upgrade one release at a time", g.oldest, g.newest, oldestVersion, newestVersion)
	case r.Short() || purpose < int32(Control) || purpose > int32(Visit) || g.Shard < 0 || g.Node < 0,
		g.Purpose == Visit && !g.Visitor.Host.IsValid():
		return g, errStranger
	}
	return g, nil
}

// check decides on a caller that has proved itself.
func (g *greeting) check(self Identity) error {
	switch known := g.Cluster != "" && self.Cluster != ""; {
	case known && g.Cluster != self.Cluster:
		return refusalf("node %d belongs to cluster %s, and node %d to cluster %s; a node with data cannot join another cluster", g.Node, printable(g.Cluster), self.Node, self.Cluster)
	case g.Node == self.Node:
		return refusalf("both nodes have node id %d; give each its own --node-id", self.Node)
	case g.to >= 0 && g.to != self.Node:
		return refusalf("node %d called node %d, but node %d is at that address", g.Node, g.to, self.Node)
	case g.Purpose != Control && !known:
		return errors.New("the node has not joined a cluster yet")
	}
	return nil
}

// sign covers the messages so far, both nonces among them. The role keeps one side's
// proof from being played back as the other's.
func sign(secret []byte, role string, transcript []byte) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(role))
	mac.Write(transcript)
	return string(mac.Sum(nil))
}

func signed(proof string, secret []byte, role string, transcript []byte) bool {
	return hmac.Equal([]byte(proof), []byte(sign(secret, role, transcript)))
}

const callerRole, listenerRole = "caller", "listener"

// answer starts a message of the listener's. An empty cause is no refusal.
func answer(cause string) format.Writer {
	w := format.Writer(nil)
	w.Text(magic)
	w.Text(cause)
	return w
}

func readAnswer(message []byte) (*format.Reader, error) {
	r := format.NewReader(message)
	if r.Text() != magic {
		return nil, errStranger
	}
	if cause := r.Text(); cause != "" {
		return nil, Refusal{printable(cause)}
	}
	return r, nil
}

// printable makes another's text fit for a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
