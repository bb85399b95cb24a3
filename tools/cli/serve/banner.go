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

	"millrace/coordinator/settings"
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
// "kafka:", "peer:" and "http:" lines, which hold an address and nothing more.
type banner struct{ strings.Builder }

func (b *banner) line(label, text string) {
	fmt.Fprintf(b, "  %-11s %s\n", label+":", display.Escape(text))
}

func (p *plan) banner(bound []netip.AddrPort, peer netip.AddrPort, http net.Addr, backend string) string {
	var b banner
	fmt.Fprintf(&b, "Millrace node %d is ready.\n", p.node.NodeID)
	for i, addr := range bound {
		b.line("kafka", addr.String())
		if advertised := advertisedAddress(p.node.Listeners[i], addr); advertised != addr.String() {
			b.line("advertised", advertised)
		}
	}
	if p.node.Peers.Listen.IsValid() {
		b.line("peer", p.peerAddress(peer))
	}
	b.line("http", http.String())
	for _, dir := range p.node.DataDirs {
		b.line("data", dir)
	}
	b.line("io", backend)
	b.line("shards", p.describeShards())
	b.line("memory", display.Size(p.node.Memory))
	b.line("retention", describeRetention(settings.Layers{Static: p.node.Settings}.TopicSettings()))
	given := p.node.Settings.Values()
	for _, key := range given.Names() {
		b.line("set", key+" = "+display.Setting(key, given[key]))
	}
	b.suggest(advertisedAddress(p.node.Listeners[0], bound[0]))
	return b.String()
}

func (b *banner) suggest(address string) {
	var brokers string
	if address != defaultListener {
		brokers = " --brokers " + address
	}
	program := display.Escape(os.Args[0])
	fmt.Fprintf(b, "Try:\n  echo hello | %[1]s produce greetings%[2]s\n  %[1]s consume greetings --from start --until end%[2]s\n", program, brokers)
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
