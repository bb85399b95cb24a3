package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/auth"
	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
)

// logins is what the logins of one shard share.
type logins struct {
	lobby    auth.Lobby[*conn]
	hasher   *auth.Hasher
	failures auth.Failures
}

// init leaves at least half of the node's connections to those that have logged in.
func (l *logins) init(s *shard) {
	cfg, limits := &s.node.cfg, &s.node.limits.Logins
	l.lobby.Limit = min(limits.MaxConnections, cfg.maxConnections()/2) / cfg.Shards
	l.hasher, l.failures.Base = auth.NewHasher(s.loop), limits.FailureDelay
}

// recordLogin notes the verdict on a password, and returns how long to hold it back.
func (s *shard) recordLogin(host netip.Addr, method string, result *auth.Result, verdict error) time.Duration {
	who := access.Client{Host: host}
	if result.Exists {
		who.Principal = principalOf(result.User)
	}
	if verdict == nil {
		s.audit.LoggedIn(who, method)
	} else {
		s.audit.LoginFailed(who, method, verdict)
	}
	return s.logins.failures.Delay(s.loop.Elapsed(), auth.SourceOf(host), result.User, verdict != nil)
}

// A login is how a connection comes to have a principal, and keeps it.
//
//	securing -> greeting -> exchanging -> admitted
//	                             ^------------'  to log in again (KIP-368)
//
// A listener without TLS skips the first stage, and one without SASL the next two.
type login struct {
	conn     *conn
	stage    loginStage
	due      time.Duration // When the first login must be over.
	requests int           // Before that.
	attempt  *attempt      // While exchanging.
	session  session
}

type loginStage uint8

const (
	securing   loginStage = iota // In the TLS handshake.
	greeting                     // Before SaslHandshake.
	exchanging                   // After it.
	admitted
)

// A session is what a SASL login has earned. It is zero before, and without SASL.
type session struct {
	user       string
	mechanism  auth.Mechanism
	credential access.Mechanism
	userSince  uint64        // Tells the user from a later one of the same name.
	expires    time.Duration // Zero is never.
}

func (s *session) exists() bool { return s.mechanism != "" }

var (
	errLoginTooSlow = errors.New("it did not log in within login.timeout.ms")
	errLobbyFull    = errors.New("too many connections have not logged in (max.connections.before.login), and its address has the most")
	errChatter      = errors.New("it sent more than login.max.requests requests without logging in")
	errExpired      = errors.New("its session has outlasted connections.max.reauth.ms, and it did not log in again")
	errUserDeleted  = errors.New("the credential that it logged in with has been deleted")
)

func (l *login) init(c *conn) {
	l.conn = c
	switch listener := l.listener(); {
	case listener.TLS != nil:
		l.stage = securing
	case listener.SASL:
		l.stage = greeting
	default:
		l.stage = admitted
	}
}

// listener asks nothing of a visitor, who comes with its principal.
func (l *login) listener() Listener {
	if l.conn.visiting() {
		return Listener{}
	}
	return l.conn.shard.node.cfg.Listeners[l.conn.listener]
}

// open starts the clock, on the connection's loop.
func (l *login) open() {
	if l.done() {
		return
	}
	c, s := l.conn, l.conn.shard
	l.due = s.loop.Elapsed() + s.node.limits.Logins.Timeout
	if evicted, full := s.logins.lobby.Enter(c, auth.SourceOf(c.who.Host)); full {
		evicted.refuse(errLobbyFull)
		evicted.abort()
	}
}

func (l *login) close() {
	if !l.done() {
		l.conn.shard.logins.lobby.Leave(l.conn)
	}
}

// done reports whether the connection has its principal, which never changes after that.
func (l *login) done() bool { return l.stage == admitted || l.session.exists() }

// deadline is when the login must be finished, and why; the error is nil if none is
// due. It does not run out while the client waits for a verdict. For a deleted user it
// has passed, which ends even a connection that is silent.
func (l *login) deadline() (time.Duration, error) {
	if l.session.exists() && l.revoked() {
		return 0, errUserDeleted
	}
	if l.done() || l.attempt != nil && l.attempt.judging() {
		return 0, nil
	}
	return l.due, errLoginTooSlow
}

// secured follows the TLS handshake. Without SASL, a certificate names the principal.
func (l *login) secured(state tls.ConnectionState) error {
	const method = "certificate"
	c := l.conn
	if l.listener().SASL {
		l.stage = greeting
		return nil
	}
	if len(state.VerifiedChains) == 0 {
		l.admit(access.Anonymous)
		return nil
	}
	user, err := c.shard.node.principals.UserOf(state.PeerCertificates[0])
	if err != nil {
		c.shard.audit.LoginFailed(access.Client{Host: c.who.Host}, method, err)
		return err
	}
	l.admit(principalOf(user))
	c.shard.audit.LoggedIn(c.who, method)
	return nil
}

func principalOf(user string) string { return "User:" + user }

// admit ends the first login.
func (l *login) admit(principal string) {
	c := l.conn
	c.shard.logins.lobby.Leave(c)
	l.stage, c.who.Principal = admitted, principal
	c.identified()
}

// screen judges a request by its first bytes. An error closes the connection.
func (l *login) screen(key kmsg.Key, size int) error {
	switch {
	case l.stage != admitted:
		return l.screenStranger(key, size)
	case l.session.exists():
		return l.checkSession(key)
	case !l.conn.offered(key):
		return fmt.Errorf("it sent %s, and a visitor may only read", mirrorwire.KeyName(key))
	}
	return nil
}

func (l *login) checkSession(key kmsg.Key) error {
	switch expires := l.session.expires; {
	case expires != 0 && l.conn.shard.loop.Elapsed() > expires && key != kmsg.SASLHandshake:
		return errExpired
	case l.revoked():
		return errUserDeleted
	}
	return nil
}

// revoked reports whether the session's credential is gone. A new password leaves it be.
func (l *login) revoked() bool {
	image, session := l.conn.shard.node.image.Load(), &l.session
	_, stored := image.Credential(session.user, session.credential)
	since, _ := image.UserSince(session.user)
	return !stored || since != session.userSince
}

func (l *login) screenStranger(key kmsg.Key, size int) error {
	limits := &l.conn.shard.node.limits.Logins
	expected := key == kmsg.SASLHandshake ||
		key == kmsg.ApiVersions && l.stage == greeting || key == kmsg.SASLAuthenticate && l.stage == exchanging
	switch l.requests++; {
	case !expected && l.stage == exchanging:
		return fmt.Errorf("it sent %s in the middle of a login", mirrorwire.KeyName(key))
	case !expected:
		return fmt.Errorf("it sent %s before SaslHandshake; is the client set up for SASL?", mirrorwire.KeyName(key))
	case size > limits.MaxRequestBytes:
		return fmt.Errorf("a request of %d bytes during a login exceeds sasl.server.max.receive.size (%d)", size, limits.MaxRequestBytes)
	case l.requests > limits.MaxRequests:
		return errChatter
	}
	return nil
}

// wantsToken reports whether the next frame is a bare token, as after SaslHandshake 0.
func (l *login) wantsToken() bool { return l.attempt != nil && l.attempt.bare }

// token takes a bare token, which is the connection's solo.
func (l *login) token(t []byte) { l.attempt.step(nil, t) }
