package web

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"millrace/broker"
)

// basicLifetime is how long a password that came by HTTP Basic goes without being hashed again.
const basicLifetime = 10 * time.Minute

// A gate finds out who is calling.
type gate struct {
	node     *broker.Node
	sessions *passes // By cookie.
	basic    *passes // By address and user.
	secret   []byte  // For the digests of basic.
}

func newGate(node *broker.Node) *gate {
	return &gate{node: node, sessions: newPasses(sessionLifetime), basic: newPasses(basicLifetime), secret: []byte(rand.Text())}
}

// A caller is a visitor, or why there is none.
type caller struct {
	visitor broker.Visitor
	err     error
}

type callerKey struct{}

func callerOf(r *http.Request) caller {
	if c, ok := r.Context().Value(callerKey{}).(caller); ok {
		return c
	}
	return caller{err: broker.ErrLoginNeeded}
}

// Visitor is who has sent a request for /metrics or under /api/. If there is none, Refuse answers.
func Visitor(r *http.Request) (broker.Visitor, bool) {
	c := callerOf(r)
	return c.visitor, c.err == nil
}

// Refuse tells a caller who is no visitor why not.
func Refuse(w http.ResponseWriter, r *http.Request) { refuse(w, r, callerOf(r).err) }

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if !wantsLogin(err) {
		w.Header().Set("Retry-After", "1")
		fail(w, r, http.StatusServiceUnavailable, err.Error())
		return
	}
	if !forScript(r) { // A browser would cover the console's form with its own.
		w.Header().Set("WWW-Authenticate", `Basic realm="Millrace", charset="UTF-8"`)
	}
	fail(w, r, http.StatusUnauthorized, err.Error())
}

func wantsLogin(err error) bool {
	return errors.Is(err, broker.ErrLoginNeeded) || errors.Is(err, broker.ErrLoginFailed)
}

func visitorsOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, ok := Visitor(r); !ok {
			Refuse(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *gate) identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c caller
		c.visitor, c.err = g.recognise(r, addressOf(r))
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, c)))
	})
}

// addressOf believes no header: anyone can write one, and rules may name addresses.
func addressOf(r *http.Request) netip.Addr {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	return remote.Addr()
}

// recognise looks at no credential while none is needed. It may be meant for a proxy.
func (g *gate) recognise(r *http.Request, from netip.Addr) (broker.Visitor, error) {
	if v, err := g.node.Anonymous(from); !errors.Is(err, broker.ErrLoginNeeded) {
		return v, err
	}
	if p, ok := g.sessions.find(sessionOf(r)); ok {
		return p.visitor.From(from), nil
	}
	if user, password, ok := r.BasicAuth(); ok {
		return g.checkBasic(r.Context(), user, password, from)
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		return g.checkCertificate(r, from)
	}
	return broker.Visitor{}, broker.ErrLoginNeeded
}

// checkBasic remembers a password that was right, for one address. A wrong one makes it
// forget, or a guesser could take a quick answer for a yes, and wait out no delay.
func (g *gate) checkBasic(ctx context.Context, user, password string, from netip.Addr) (broker.Visitor, error) {
	key, mac := from.String()+" "+user, hmac.New(sha256.New, g.secret)
	mac.Write([]byte(password))
	digest := mac.Sum(nil)
	if p, ok := g.basic.find(key); ok && hmac.Equal(p.digest, digest) {
		return p.visitor, nil
	}
	g.basic.drop(key)
	v, err := g.node.LogIn(ctx, user, password, from)
	if err == nil {
		g.basic.add(key, pass{visitor: v, digest: digest})
	}
	return v, err
}

type holderKey struct{}

// withHolder gives a connection a place for the holder of its certificate. Its requests
// come one at a time.
func withHolder(ctx context.Context) context.Context {
	return context.WithValue(ctx, holderKey{}, new(broker.Visitor))
}

// checkCertificate logs in once for each connection.
func (g *gate) checkCertificate(r *http.Request, from netip.Addr) (broker.Visitor, error) {
	holder, kept := r.Context().Value(holderKey{}).(*broker.Visitor)
	if kept && holder.Err() == nil {
		return *holder, nil
	}
	v, err := g.node.Certified(r.Context(), r.TLS.PeerCertificates[0], from)
	if kept {
		*holder = v
	}
	return v, err
}
