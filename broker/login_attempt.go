package broker

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/auth"
	"millrace/netio"
)

// An attempt carries one SASL exchange over a connection. Its methods stand in the
// order in which they run. A connection that fails an attempt is closed.
type attempt struct {
	login     *login
	conn      *conn
	mechanism auth.Mechanism
	exchange  *auth.Exchange
	bare      bool // Tokens travel without Kafka's headers.
	started   bool
	userSince uint64 // As it was when the credential was looked up.

	call    *call // That of the token in hand. Nil if that is bare.
	hashing auth.Hashing
	verdict error
	delay   netio.Timer
}

var (
	errHashersBusy    = errors.New("too many passwords are waiting to be checked")
	errOtherUser      = errors.New("a connection cannot log in again as another user")
	errOtherMechanism = errors.New("a connection cannot log in again by another mechanism")
)

func (l *login) begin(mechanism auth.Mechanism, bare bool) {
	c := l.conn
	a := &attempt{login: l, conn: c, mechanism: mechanism, bare: bare, exchange: auth.NewExchange(mechanism, c.shard.node.sys.Random)}
	a.hashing = auth.Hashing{Exchange: a.exchange, Source: auth.SourceOf(c.who.Host), Done: a.judge}
	a.delay.Fire = a.announce
	l.stage, l.attempt = exchanging, a
}

// judging reports whether the client is waiting for the node.
func (a *attempt) judging() bool { return a.conn.solo.unpark != nil }

// step takes a token from the client.
func (a *attempt) step(call *call, token []byte) {
	c, image := a.conn, a.conn.shard.node.image.Load()
	a.call = call
	progress := a.exchange.Step(image, token)
	clear(token) // Its buffer goes back to a pool.
	if !a.started {
		a.started = true
		a.userSince, _ = image.UserSince(a.exchange.Result.User)
	}
	if progress == auth.Challenged {
		a.reply(kmsg.NewPtrSASLAuthenticateResponse())
		return
	}
	c.solo.unpark = a.abandon
	switch {
	case c.state != open:
		a.abandon()
	case progress == auth.Decided:
		a.judge()
	case !c.shard.logins.hasher.Add(&a.hashing):
		c.refuse(errHashersBusy) // Clients retry after a lost connection, and give up after an error.
	}
}

// judge records a decided exchange, and holds the verdict back for as long as is due.
func (a *attempt) judge() {
	s, result := a.conn.shard, &a.exchange.Result
	switch before := &a.login.session; {
	case before.exists() && before.mechanism != a.mechanism:
		a.verdict = errOtherMechanism
	case before.exists() && before.user != result.User && result.Err == nil:
		a.verdict = errOtherUser
	default:
		a.verdict = result.Err
	}
	if delay := s.recordLogin(a.conn.who.Host, string(a.mechanism), result, a.verdict); delay > 0 {
		s.loop.After(&a.delay, delay)
	} else {
		a.announce()
	}
}

func (a *attempt) announce() {
	a.conn.solo.unpark = nil
	if a.verdict == nil {
		a.succeed()
	} else {
		a.fail()
	}
}

func (a *attempt) succeed() {
	l, s, result := a.login, a.conn.shard, &a.exchange.Result
	first, lifetime := !l.done(), s.node.limits.Logins.SessionLifetime
	l.session = session{user: result.User, mechanism: a.mechanism, credential: result.Credential, userSince: a.userSince}
	if lifetime > 0 {
		l.session.expires = s.loop.Elapsed() + lifetime
	}
	l.stage, l.attempt, l.requests = admitted, nil, 0
	if first {
		l.admit(principalOf(result.User))
	}
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	resp.SessionLifetimeMillis = lifetime.Milliseconds()
	a.reply(resp)
}

// fail has no way to tell a client of bare tokens but to close.
func (a *attempt) fail() {
	if a.bare {
		a.conn.endSolo()
	} else {
		resp := kmsg.NewPtrSASLAuthenticateResponse()
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(a.explanation())
		a.call.respond(resp)
	}
	a.conn.finish()
}

// explanation is what the client is told. The usual two are Kafka's own, which programs look for.
func (a *attempt) explanation() string {
	switch {
	case errors.Is(a.verdict, errOtherUser), errors.Is(a.verdict, errOtherMechanism),
		errors.Is(a.verdict, auth.ErrMalformed), errors.Is(a.verdict, auth.ErrImpersonation):
		return "Authentication failed: " + a.verdict.Error()
	case a.mechanism == auth.Plain:
		return "Authentication failed: Invalid username or password"
	}
	during := "authentication"
	if a.login.done() {
		during = "re-authentication"
	}
	return fmt.Sprintf("Authentication failed during %s due to invalid credentials with SASL mechanism %s", during, a.mechanism)
}

// reply sends the exchange's next token, in resp unless it goes bare.
func (a *attempt) reply(resp *kmsg.SASLAuthenticateResponse) {
	c, token := a.conn, a.exchange.Reply
	if !a.bare {
		resp.SASLAuthBytes = token
		a.call.respond(resp)
		return
	}
	buf := binary.BigEndian.AppendUint32(c.shard.memory.get(4 + len(token))[:0], uint32(len(token)))
	c.out.send(append(buf, token...))
	c.endSolo()
}

// abandon is for a connection that is closing. It gets no verdict, or closing half of
// it would be a way round the delay.
func (a *attempt) abandon() {
	s := a.conn.shard
	s.logins.hasher.Cancel(&a.hashing)
	s.loop.StopTimer(&a.delay)
	if a.call != nil {
		s.memory.refund(a.call.charged)
	}
	a.conn.endSolo()
}
