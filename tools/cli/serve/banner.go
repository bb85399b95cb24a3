package serve

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"millrace/broker"
	"millrace/coordinator/access"
	"millrace/coordinator/settings"
	"millrace/tools/cli/certs"
	"millrace/tools/cli/display"
)

const (
	defaultListener  = "127.0.0.1:9092"
	waitNoteInterval = time.Second
)

// waitNotes stand in for the banner while a node starts slowly, as it does when
// it needs other nodes.
type waitNotes struct {
	node int32
	out  io.Writer
	last string
}

// note prints why the node is not ready, if that is news.
func (w *waitNotes) note(cause error) {
	if cause != nil && cause.Error() != w.last {
		w.last = cause.Error()
		fmt.Fprintf(w.out, "Millrace node %d is not ready yet: %s\n", w.node, display.Escape(w.last))
	}
}

// A banner is the lines that tell an operator what is running. Scripts read the
// "kafka:", "peer:" and "http:" lines, which hold an address, with its scheme unless that
// is the default, and nothing more.
type banner struct{ strings.Builder }

func (b *banner) line(label, text string) {
	fmt.Fprintf(b, "  %-11s %s\n", label+":", display.Escape(text))
}

func (p *plan) banner(bound []netip.AddrPort, peer netip.AddrPort, http net.Addr, backend string, mode access.Mode) string {
	var b banner
	fmt.Fprintf(&b, "Millrace node %d is ready.\n", p.node.NodeID)
	for i, addr := range bound {
		b.line("kafka", withScheme(p.node.Listeners[i], addr.String()))
		if advertised := advertisedAddress(p.node.Listeners[i], addr); advertised != addr.String() {
			b.line("advertised", advertised)
		}
	}
	if p.node.Peers.TLS.Config != nil {
		b.line("peer", "ssl://"+p.peerAddress(peer))
	} else if p.node.Peers.Listen.IsValid() {
		b.line("peer", p.peerAddress(peer))
	}
	b.line("http", strings.TrimPrefix(p.httpURL(http), "http://"))
	b.line("acl.mode", mode.String())
	if p.audit.path.text != "" {
		b.line("audit", p.audit.path.text)
	}
	for _, dir := range p.node.DataDirs {
		b.line("data", dir)
	}
	b.line("io", backend)
	b.line("shards", p.describeShards())
	b.line("memory", display.Size(p.node.Memory))
	b.line("retention", describeRetention(settings.Layers{Static: p.node.Settings}.TopicSettings()))
	given := p.node.Settings.Values()
	for _, key := range given.Names() {
		label := "set"
		if p.fitted[key] != "" {
			label = "fitted"
		}
		b.line(label, key+" = "+display.Setting(key, given[key]))
	}
	b.line("console", p.httpURL(http)+"/")
	p.suggest(&b, bound, mode)
	return b.String()
}

func (p *plan) httpURL(bound net.Addr) string {
	if p.https != nil {
		return "https://" + bound.String()
	}
	return "http://" + bound.String()
}

// suggest prints commands for the listener that is easiest to be let in by.
func (p *plan) suggest(b *banner, bound []netip.AddrPort, mode access.Mode) {
	effort := func(l broker.Listener) int {
		switch {
		case !needsLogin(l) && mode != access.Enforce:
			return 0
		case l.SASL && !needsCertificate(l.TLS):
			return 1
		case needsLogin(l):
			return 2
		}
		return 3
	}
	best := 0
	for i, l := range p.node.Listeners {
		if effort(l) < effort(p.node.Listeners[best]) {
			best = i
		}
	}
	l, flags := p.node.Listeners[best], ""
	if words := p.clientFlags(l, bound[best]); len(words) > 0 {
		flags = " " + display.Command(words...)
	}
	if l.SASL {
		fmt.Fprintf(b, "Try, with the password in the file %s:\n", display.Command(p.passwordFile()))
	} else {
		b.WriteString("Try:\n")
	}
	fmt.Fprintf(b, "  echo hello | %[1]s produce greetings%[2]s\n  %[1]s consume greetings --from start --until end%[2]s\n", display.Command(os.Args[0]), flags)
}

// clientFlags lead a command to l.
func (p *plan) clientFlags(l broker.Listener, bound netip.AddrPort) (words []string) {
	address := advertisedAddress(l, bound)
	if brokers := withScheme(l, address); brokers != defaultListener {
		words = append(words, "--brokers", brokers)
	}
	if l.TLS != nil {
		words = append(words, "--tls-ca", p.trustFile())
		if leaf := p.keys.own.Current().Leaf; leaf.VerifyHostname(hostOf(address)) != nil && len(leaf.DNSNames) > 0 {
			words = append(words, "--tls-server-name", strings.Replace(leaf.DNSNames[0], "*", "any", 1))
		}
	}
	if needsCertificate(l.TLS) {
		words = append(words, "--tls-client-cert", "CLIENT.pem", "--tls-client-key", "CLIENT.key")
	}
	if l.SASL {
		words = append(words, "--user", p.firstUser(), "--password-file", p.passwordFile())
	}
	return words
}

func (p *plan) firstUser() string { return cmp.Or(p.node.Superuser.Name, "NAME") }

// passwordFile goes in a flag, since a variable may hold another user's password.
func (p *plan) passwordFile() string { return p.firstUser() + ".password" }

// trustFile is what a client needs to trust every node. For a node alone that can be its own
// certificate, whoever signed it. In a cluster it is their authority, or a placeholder for that.
func (p *plan) trustFile() string {
	if !p.node.Peers.Listen.IsValid() {
		return p.keys.own.Path()
	}
	for _, authorities := range []*certs.Authorities{p.keys.peerCA, p.keys.clientCA} {
		if authorities != nil && certs.Vouches(authorities.Current(), p.keys.own.Current()) {
			return authorities.Path()
		}
	}
	return "CA.pem"
}

func (p *plan) describeShards() string {
	if len(p.node.CPUs) == 0 {
		return fmt.Sprint(p.node.Shards)
	}
	return fmt.Sprintf("%d, pinned to CPUs %s", p.node.Shards, formatCPUs(p.node.CPUs))
}

func describeRetention(t settings.Topic) string {
	var limits []string
	if t.Delete && t.RetentionMillis >= 0 {
		limits = append(limits, display.Millis(t.RetentionMillis))
	}
	if t.Delete && t.RetentionBytes >= 0 {
		limits = append(limits, display.Size(t.RetentionBytes)+" a partition")
	}
	return cmp.Or(strings.Join(limits, " or "), "unlimited") + ", unless the topic or the cluster sets another"
}
