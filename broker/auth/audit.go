package auth

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
	"millrace/netio"
)

// An event is a kind of audit line.
type event uint8

const (
	loggedIn event = iota
	loginFailed
	denied
	wouldDeny
	changed
	changeRefused
)

var events = [...]struct {
	name, message string
	level         slog.Level
}{
	loggedIn:      {"login", "logged in", slog.LevelInfo},
	loginFailed:   {"login_failed", "login failed", slog.LevelWarn},
	denied:        {"denied", "request denied", slog.LevelWarn},
	wouldDeny:     {"would_deny", "request would be denied", slog.LevelWarn},
	changed:       {"changed", "change made", slog.LevelInfo},
	changeRefused: {"change_refused", "change refused", slog.LevelWarn},
}

// An Audit writes one loop's lines of the audit log. The field "audit" of each names its
// kind. A change that was made always gets a line; fold.go limits all the others.
type Audit struct {
	loop   *netio.Loop
	logger *slog.Logger
	window window
	timer  netio.Timer // Ends the window, and is set only while that holds something.

	loginsFailed, denials uint64
}

// NewAudit returns an Audit for use on loop.
func NewAudit(loop *netio.Loop, logger *slog.Logger) *Audit {
	a := &Audit{loop: loop, logger: logger}
	a.timer.Fire = a.endWindow
	return a
}

// Close writes the counts that are still owed.
func (a *Audit) Close() {
	a.loop.StopTimer(&a.timer)
	a.endWindow()
}

// Totals counts every failed login and every denial, whether or not it got a line.
func (a *Audit) Totals() (loginsFailed, denials uint64) { return a.loginsFailed, a.denials }

// LoggedIn records a login. The method is a SASL mechanism, or "certificate".
func (a *Audit) LoggedIn(c access.Client, method string) {
	if l := a.admit(occurrence{event: loggedIn, client: c, subject: method}); l != nil {
		a.publish(l, slog.String("method", method))
	}
}

// LoginFailed records a failed login. The principal must be empty unless that user
// exists: people type their password where their name belongs.
func (a *Audit) LoginFailed(c access.Client, method string, cause error) {
	a.loginsFailed++
	why := cause.Error()
	if l := a.admit(occurrence{event: loginFailed, client: c, subject: method, outcome: why}); l != nil {
		a.publish(l, slog.String("method", method), slog.String("reason", why))
	}
}

// Denied records that a request was denied, or would have been if the rules were enforced.
func (a *Audit) Denied(c access.Client, request kmsg.Key, op kmsg.ACLOperation, r access.Resource, v access.Verdict, enforced bool) {
	o := occurrence{event: wouldDeny, client: c, request: request, operation: op, resource: r.Type, subject: r.Name}
	if enforced {
		o.event = denied
		a.denials++
	}
	if l := a.admit(o); l != nil {
		a.publish(l, slog.String("request", mirrorwire.KeyName(request)), slog.String("operation", op.String()),
			slog.String("resource_type", r.Type.String()), slog.String("resource", r.Name), slog.String("reason", v.String()))
	}
}

// Changed records a change that a client asked for. The outcome is nil if it was made.
func (a *Audit) Changed(c access.Client, request kmsg.Key, subject string, outcome error, details ...slog.Attr) {
	attrs := []slog.Attr{slog.String("request", mirrorwire.KeyName(request)), slog.String("subject", subject)}
	if outcome == nil {
		a.write(changed, describe(c, append(attrs, details...)))
		return
	}
	why := outcome.Error()
	if l := a.admit(occurrence{event: changeRefused, client: c, request: request, subject: subject, outcome: why}); l != nil {
		a.publish(l, append(append(attrs, slog.String("reason", why)), details...)...)
	}
}

// publish writes a line for the first time.
func (a *Audit) publish(l *line, attrs ...slog.Attr) {
	l.attrs = describe(l.client, attrs)
	a.write(l.event, l.attrs)
}

// describe puts the client before a line's other fields, and makes them all safe to show.
func describe(c access.Client, attrs []slog.Attr) []slog.Attr {
	var all []slog.Attr
	if c.Principal != "" {
		all = append(all, slog.String("principal", c.Principal))
	}
	if c.Host != (netip.Addr{}) {
		all = append(all, slog.String("host", c.Host.String()))
	}
	return tame(append(all, attrs...))
}

func (a *Audit) write(e event, attrs []slog.Attr) {
	kind := &events[e]
	a.logger.LogAttrs(context.Background(), kind.level, kind.message, append([]slog.Attr{slog.String("audit", kind.name)}, attrs...)...)
}
