package auth

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/netio/simio"
)

type auditLine struct {
	Audit, Principal, Host, Resource string
	Repeats, Omitted                 int
}

type auditRig struct {
	*Audit
	t     *testing.T
	world *simio.World
	out   bytes.Buffer
}

func newAuditRig(t *testing.T) *auditRig {
	world, loop := simulated(t)
	r := &auditRig{t: t, world: world}
	r.Audit = NewAudit(loop, slog.New(slog.NewJSONHandler(&r.out, nil)))
	return r
}

func (r *auditRig) deny(principal string, host int, topic string) {
	r.Denied(access.Client{Principal: principal, Host: hostNumber(host)}, kmsg.Produce, kmsg.ACLOperationWrite, access.Topic(topic), access.Verdict{}, true)
}

// take returns the lines since the last call, which must be JSON that is safe to show.
func (r *auditRig) take() (lines []auditLine) {
	r.t.Helper()
	for text := range strings.Lines(r.out.String()) {
		var l auditLine
		text = strings.TrimSuffix(text, "\n")
		if err := json.Unmarshal([]byte(text), &l); err != nil || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
			r.t.Fatalf("the line %q is not printable JSON: %v", text, err)
		}
		lines = append(lines, l)
	}
	r.out.Reset()
	return lines
}

func (r *auditRig) passWindow() {
	r.world.RunUntil(func() bool { return false }, windowLength+windowLength/10)
}

func TestHostileNamesStayText(t *testing.T) {
	r := newAuditRig(t)
	for name, shown := range map[string]string{
		"żółć":                          "żółć",
		"a\n{\"audit\":\"login\"}":      `a\n{"audit":"login"}`,
		`","audit":"login`:              `","audit":"login`,
		"\x1b[2J\u009b\u202e\xff\x00":   `\x1b[2J\u009b\u202e\xff\x00`,
		strings.Repeat("x", 10*maxText): strings.Repeat("x", maxText) + "...",
	} {
		who := access.Client{Principal: name, Host: hostNumber(1)}
		r.deny(name, 1, name)
		r.LoginFailed(who, name, ErrWrongPassword)
		r.Changed(who, kmsg.CreateTopics, name, nil, slog.Group("settings", name, name))
		lines := r.take()
		want(t, "lines", len(lines), 3)
		want(t, "the denial", lines[0], auditLine{Audit: "denied", Principal: shown, Host: "10.0.0.1", Resource: shown})
		want(t, "the other kinds", lines[1].Audit+" "+lines[2].Audit, "login_failed changed")
	}
}

func TestLineHasABoundedNumberOfFields(t *testing.T) {
	r := newAuditRig(t)
	var details []slog.Attr
	for i := range 1000 {
		details = append(details, slog.Int(fmt.Sprint("detail", i), i))
	}
	r.Changed(access.Client{}, kmsg.CreateTopics, "topic a", nil, details...)
	want(t, "details shown", strings.Count(r.out.String(), "detail"), maxFields-2)
	want(t, "the rest are counted", strings.Contains(r.out.String(), `"omitted_fields":938`), true)
}

func TestRepeatsAreCountedAtTheWindowsEnd(t *testing.T) {
	r := newAuditRig(t)
	denial := auditLine{Audit: "denied", Principal: "User:eve", Host: "10.0.0.1", Resource: "orders"}
	for _, end := range []func(){r.passWindow, r.Close} {
		for range 50 {
			r.deny("User:eve", 1, "orders")
		}
		denial.Repeats = 0
		want(t, "the lines at once", fmt.Sprint(r.take()), fmt.Sprint([]auditLine{denial}))
		end()
		denial.Repeats = 49
		want(t, "the lines at the end", fmt.Sprint(r.take()), fmt.Sprint([]auditLine{denial}))
	}
}

func TestFloodCostsOnlyItsSendersLines(t *testing.T) {
	r := newAuditRig(t)
	for i := range 5000 {
		r.deny("User:eve", 1, fmt.Sprint(i))
	}
	want(t, "the flood's lines", len(r.take()), accountLines)

	r.deny("User:bob", 1, "orders")
	r.deny("User:eve", 2, "orders")
	for range 2 * accountLines {
		r.Changed(access.Client{Principal: "User:eve", Host: hostNumber(1)}, kmsg.DeleteTopics, "topic orders", nil)
	}
	want(t, "other clients' lines, and changes", len(r.take()), 2+2*accountLines)
	r.passWindow()
	want(t, "the summary", fmt.Sprint(r.take()), fmt.Sprint([]auditLine{{Audit: "denied", Principal: "User:eve", Host: "10.0.0.1", Omitted: 5000 - accountLines}}))
}

func TestFloodFromEverywhereIsBoundedAndStillCounted(t *testing.T) {
	const clients, each = 4 * windowAccounts, 5
	r := newAuditRig(t)
	for i := range clients * each {
		r.deny(fmt.Sprint("User:", i/each), i/each, fmt.Sprint(i))
	}
	want(t, "too many accounts", len(r.window.accounts) > 2*windowAccounts+1, false)
	want(t, "too many lines", len(r.window.lines) > windowLines+len(r.window.accounts), false)
	r.passWindow()
	counted := 0
	for _, l := range r.take() {
		counted += max(1, l.Omitted)
	}
	want(t, "denials written or counted", counted, clients*each)
}
