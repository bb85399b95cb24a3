package auth

import (
	"log/slog"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// The audit log is limited window by window. An occurrence gets a line at once, and its
// repeats get one more, with their count, at the window's end. Each client has an account
// of lines for each kind of event, and what exceeds it is only counted. So a flood costs
// its sender's lines and nobody else's.
const (
	windowLength = 10 * time.Second
	accountLines = 100
	// With windowLines written, an account gets only its first.
	windowLines = 4096
	// With windowAccounts open, further hosts share their principal's account. With twice
	// as many, further principals share one too.
	windowAccounts = 1024
)

// An occurrence is what makes two lines the same.
type occurrence struct {
	event     event
	client    access.Client
	request   kmsg.Key
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
	subject   string
	outcome   string
}

type line struct {
	occurrence
	attrs   []slog.Attr
	repeats int
}

type holder struct {
	event     event
	principal string
	source    Source
}

type account struct {
	holder
	lines, omitted int
}

// A window keeps its lines and accounts in order too, so that its end can be replayed.
type window struct {
	lines        []*line
	byOccurrence map[occurrence]*line
	accounts     []*account
	byHolder     map[holder]*account
}

// admit counts o, and returns its line if that is to be written now.
func (a *Audit) admit(o occurrence) *line {
	w := &a.window
	if !a.timer.Pending() {
		*w = window{byOccurrence: map[occurrence]*line{}, byHolder: map[holder]*account{}}
		a.loop.After(&a.timer, windowLength)
	}
	o.subject, o.outcome = o.subject[:min(len(o.subject), maxText)], o.outcome[:min(len(o.outcome), maxText)]
	if l := w.byOccurrence[o]; l != nil {
		l.repeats++
		return nil
	}
	acc := w.accountOf(holder{o.event, o.client.Principal, SourceOf(o.client.Host)})
	if acc.lines == accountLines || acc.lines > 0 && len(w.lines) >= windowLines {
		acc.omitted++
		return nil
	}
	acc.lines++
	l := &line{occurrence: o}
	l.subject, l.outcome = strings.Clone(o.subject), strings.Clone(o.outcome) // They may be parts of a request.
	w.lines, w.byOccurrence[l.occurrence] = append(w.lines, l), l
	return l
}

func (w *window) accountOf(h holder) *account {
	if w.byHolder[h] == nil && len(w.accounts) >= windowAccounts {
		h.source = Source{}
	}
	if w.byHolder[h] == nil && len(w.accounts) >= 2*windowAccounts {
		h.principal = ""
	}
	acc := w.byHolder[h]
	if acc == nil {
		acc = &account{holder: h}
		w.accounts, w.byHolder[h] = append(w.accounts, acc), acc
	}
	return acc
}

func (a *Audit) endWindow() {
	for _, l := range a.window.lines {
		if l.repeats > 0 {
			a.write(l.event, append(l.attrs, slog.Int("repeats", l.repeats)))
		}
	}
	for _, acc := range a.window.accounts {
		if acc.omitted > 0 {
			a.write(acc.event, acc.summary())
		}
	}
	a.window = window{}
}

func (acc *account) summary() []slog.Attr {
	var attrs []slog.Attr
	if acc.source != (Source{}) {
		attrs = append(attrs, slog.String("host", acc.source.String()))
	}
	return describe(access.Client{Principal: acc.principal}, append(attrs, slog.Int("omitted", acc.omitted)))
}
