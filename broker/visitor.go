package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// A Visitor is a principal who has come by some other way than a listener, such as the
// HTTP port. It reads the cluster as a Kafka client, so the rules and quotas that hold for
// clients hold for it. It can change nothing.
//
// Visitors who are equal have the same rights. Any goroutine may use one.
type Visitor struct {
	node      *Node
	who       access.Client
	anonymous bool
	password  passwordMark // Zero unless it logged in.
}

// A passwordMark tells the password that let a user in from any later one.
type passwordMark struct {
	mechanism access.Mechanism
	storedKey string
	userSince uint64
}

func markOf(image *metadata.Image, user string, mechanism access.Mechanism) passwordMark {
	credential, _ := image.Credential(user, mechanism)
	since, _ := image.UserSince(user)
	return passwordMark{mechanism, string(credential.StoredKey), since}
}

// Why a visitor is turned away.
var (
	ErrNotServing  = errors.New("the node is starting or stopping")
	ErrBusy        = errors.New("the node has too many visitors; try again")
	ErrLoginNeeded = errors.New("a login is needed")
	ErrLoginFailed = errors.New("invalid user name or password")
	ErrRevoked     = errors.New("the user has been deleted, or has a new password")
)

// Self is the node, which may read everything.
func (n *Node) Self() Visitor {
	return Visitor{node: n, who: access.Client{Principal: access.Self, Host: netip.IPv6Loopback()}}
}

// Anonymous admits a visitor without a login, if ACLs are off and some listener would take it too.
func (n *Node) Anonymous(host netip.Addr) (Visitor, error) {
	if !n.lifecycle.serving.Load() { // The image may be out of date.
		return Visitor{}, ErrNotServing
	}
	if n.LoginNeeded(host) {
		return Visitor{}, ErrLoginNeeded
	}
	return Visitor{node: n, who: access.Client{Principal: access.Anonymous}, anonymous: true}.From(host), nil
}

// LoginNeeded reports whether Anonymous would fail.
func (n *Node) LoginNeeded(host netip.Addr) bool {
	return !n.lifecycle.serving.Load() || n.image.Load().Policy().Mode() != access.Off ||
		!slices.ContainsFunc(n.cfg.Listeners, func(l Listener) bool { return l.takesAnyone() && l.inReachOf(host) })
}

func (l Listener) takesAnyone() bool {
	return !l.SASL && (l.TLS == nil || l.TLS().ClientAuth != tls.RequireAndVerifyClientCert)
}

func (l Listener) inReachOf(host netip.Addr) bool {
	return host.IsLoopback() || !l.Addr.Addr().IsLoopback()
}

// Certified admits the holder of a certificate, which the caller has verified.
func (n *Node) Certified(ctx context.Context, cert *x509.Certificate, host netip.Addr) (Visitor, error) {
	v := Visitor{node: n}.From(host)
	user, unnamed := n.principals.UserOf(cert)
	if unnamed == nil {
		v.who.Principal = principalOf(user)
	}
	err := n.reception.await(ctx, n.loginShard(), func(s *shard, done func(error)) {
		if unnamed != nil {
			s.audit.LoginFailed(v.who, httpCertificate, unnamed)
			done(ErrLoginNeeded)
			return
		}
		s.audit.LoggedIn(v.who, httpCertificate)
		done(nil)
	})
	if err != nil {
		return Visitor{}, err
	}
	return v, nil
}

// From is v at another address, which rules may name.
func (v Visitor) From(host netip.Addr) Visitor {
	v.who.Host = host.Unmap().WithZone("")
	return v
}

// User is empty for an anonymous visitor.
func (v Visitor) User() string {
	if v.anonymous {
		return ""
	}
	return strings.TrimPrefix(v.who.Principal, access.UserPrefix)
}

// String keeps v's mark out of logs.
func (v Visitor) String() string { return v.who.Principal + " at " + v.who.Host.String() }

// Err is nil for as long as what let v in still holds.
func (v Visitor) Err() error {
	switch {
	case v.node == nil, v.anonymous && v.node.LoginNeeded(v.who.Host):
		return ErrLoginNeeded
	case v.password != passwordMark{} && v.password != markOf(v.node.image.Load(), v.User(), v.password.mechanism):
		return ErrRevoked
	}
	return nil
}

// May reports whether the rules let v do op to r. It logs nothing.
func (v Visitor) May(op kmsg.ACLOperation, r access.Resource) bool {
	if v.Err() != nil || v.node.image.Load() == nil {
		return false
	}
	policy := v.node.image.Load().Policy()
	return policy.Mode() != access.Enforce || policy.Decide(v.who, op, r).Allowed
}
