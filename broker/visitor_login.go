package broker

import (
	"context"
	"net/netip"

	"millrace/broker/auth"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// The methods of login that the audit log names for visitors.
const (
	httpPassword    = "HTTP"
	httpCertificate = "HTTP-certificate"
)

// LogIn admits a visitor by its password. It is a SASL PLAIN login in all but the wire:
// it shares a shard's hasher, delays and audit log, and an unknown user fails just as a
// wrong password does, with ErrLoginFailed.
func (n *Node) LogIn(ctx context.Context, user, password string, host netip.Addr) (Visitor, error) {
	if len(user)+len(password) > n.limits.Logins.MaxRequestBytes {
		return Visitor{}, ErrLoginFailed
	}
	l := &visitorLogin{visitor: Visitor{node: n}.From(host), token: []byte("\x00" + user + "\x00" + password)}
	if err := n.reception.await(ctx, n.loginShard(), l.start); err != nil {
		if ctx.Err() != nil {
			_ = n.reception.enter(n.loginShard(), l.abandon, func() {}) // A node that stops abandons them all.
		}
		return Visitor{}, err
	}
	return l.visitor, nil
}

// loginShard is always the same, so that one count of failures sees all the guesses.
func (n *Node) loginShard() *shard { return n.shards[len(n.shards)-1] }

// A visitorLogin belongs to the login shard until it is done. Its methods stand in the
// order in which they run.
type visitorLogin struct {
	visitor Visitor
	token   []byte

	shard   *shard
	image   *metadata.Image // In which the credential was looked up.
	hashing auth.Hashing
	delay   netio.Timer
	done    func(error)
}

func (l *visitorLogin) start(s *shard, done func(error)) {
	l.shard, l.image, l.done = s, s.node.image.Load(), done
	exchange := auth.NewExchange(auth.Plain, s.node.sys.Random)
	l.hashing = auth.Hashing{Exchange: exchange, Source: auth.SourceOf(l.visitor.who.Host), Done: l.judge}
	l.delay.Fire = l.announce
	progress := exchange.Step(l.image, l.token)
	clear(l.token)
	if progress == auth.Decided {
		l.judge()
	} else if !s.logins.hasher.Add(&l.hashing) {
		done(ErrBusy)
	}
}

func (l *visitorLogin) judge() {
	s, result := l.shard, &l.hashing.Exchange.Result
	s.loop.After(&l.delay, s.recordLogin(l.visitor.who.Host, httpPassword, result, result.Err))
}

func (l *visitorLogin) announce() {
	result := &l.hashing.Exchange.Result
	if result.Err != nil {
		l.done(ErrLoginFailed)
		return
	}
	l.visitor.who.Principal, l.visitor.password = principalOf(result.User), markOf(l.image, result.User, result.Credential)
	l.done(nil)
}

func (l *visitorLogin) abandon(s *shard) {
	s.logins.hasher.Cancel(&l.hashing)
	s.loop.StopTimer(&l.delay)
}
