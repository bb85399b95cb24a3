package golden

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
)

func TestEveryFixtureOpensWhole(t *testing.T) {
	for _, stem := range fixtures(t) {
		t.Run(filepath.Base(stem), func(t *testing.T) {
			got, want := strings.Split(transcribe(t, load(t, stem)), "\n"), strings.Split(transcriptOf(t, stem), "\n")
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("%s.txt:%d:\n got %s\nwant %s", stem, i+1, got[i], want[i])
				}
			}
			if len(got) != len(want) {
				t.Fatalf("%d lines, want %d", len(got), len(want))
			}
		})
	}
}

func transcriptOf(t *testing.T, stem string) string {
	text, err := os.ReadFile(stem + ".txt")
	check(t, err)
	return string(text)
}

// A transcript says what disks hold. It names each field that it prints, and prints
// nothing for what is absent, so a new field or feature leaves the old transcripts true.
type transcript struct {
	strings.Builder
	*node
	stored *metadata.Image // As the disks have it, before the node starts.
}

func (tr *transcript) say(format string, args ...any) { fmt.Fprintf(tr, format+"\n", args...) }

// transcribe reads the metadata log, then starts a node and asks it for everything.
func transcribe(t *testing.T, d disks) string {
	log, root := inspectMetadata(t, d[metadataLog]), d.unpack(t)
	n, err := start(t, root)
	check(t, err)
	tr := &transcript{node: n, stored: log.Latest.Image}
	tr.stage("The metadata's snapshot", log.Snapshot)
	tr.stage("The metadata after its log", log.Latest)
	tr.logins()
	tr.awaitPrepared()
	tr.topics()
	tr.groups()
	tr.transactions()
	tr.resume()
	check(t, n.stop())
	wantNothingRebuilt(t, d, readDisks(t, os.DirFS(root)), n.warnings.String())
	return tr.String()
}

// wantNothingRebuilt finds an index that was not understood, which no client would notice.
func wantNothingRebuilt(t *testing.T, before, after disks, warnings string) {
	for path, data := range before {
		if ext := filepath.Ext(path); (ext == ".index" || ext == ".aborts") && !bytes.HasPrefix(after[path], data) {
			t.Errorf("%s was rewritten", path)
		}
	}
	if strings.Contains(warnings, "rebuilding") || strings.Contains(warnings, "level=ERROR") {
		t.Errorf("the node logs:\n%s", warnings)
	}
}

func (tr *transcript) stage(title string, s quorum.Stage) {
	m := s.Image
	tr.say("# %s\nterm %d, index %d, format %d, next producer id %d, decoy key %x", title, s.At.Term, s.At.Index, m.Format(), m.NextProducerID(), m.DecoyKey())
	for _, v := range s.Members {
		tr.say("member %d: Raft id %x, at %q, voter %t, leaving %t", v.Node, v.RaftID, v.Addr, v.Voter, v.Leaving)
	}
	tr.say("all brokers: %v", m.BrokerSettings(metadata.AllBrokers))
	for b := range m.Brokers() {
		tr.broker(m, b)
	}
	for topic := range m.Topics() {
		tr.say("topic %s: id %x, %v", topic.Name, topic.ID[:], topic.Settings)
		for i, p := range topic.Partitions {
			tr.partition(i, p)
		}
	}
	for id := range m.GroupsWithSettings() {
		tr.say("group %q: %v", id, m.GroupSettings(id))
	}
	tr.access(m)
	tr.say("")
}

func (tr *transcript) broker(m *metadata.Image, b metadata.Broker) {
	tr.say("broker %d: epoch %d, peer %q, rack %q, %d shards, formats %d to %d, fenced %t, stopping %t, %v",
		b.ID, b.Epoch, b.Peer, b.Rack, b.Shards, b.Formats.Min, b.Formats.Max, b.Fenced, b.Stopping, m.BrokerSettings(b.ID))
	for _, e := range b.Endpoints {
		tr.say("  listens at %s:%d with protocol %d", e.Host, e.Port, e.Protocol)
	}
	for _, dir := range b.Dirs {
		tr.say("  has directory %x", dir[:])
	}
	for id := range m.Deleted(b.ID) {
		tr.say("  must remove topic %x", id[:])
	}
}

func (tr *transcript) partition(index int, p metadata.Partition) {
	tr.say("  %d: leader %d, epochs %d and %d, replicas %v, in sync %v, eligible %v, lost %v, adding %v, removing %v",
		index, p.Leader, p.LeaderEpoch, p.PartitionEpoch, p.Replicas, p.ISR, p.Eligible, p.Lost, p.Adding, p.Removing)
	for _, h := range p.Homes {
		tr.say("    in directory %x since %d", h.Dir[:], h.Since)
	}
	for _, r := range p.Rewinds {
		tr.say("    rewound to %d in epoch %d", r.Offset, r.Epoch)
	}
}

func (tr *transcript) access(m *metadata.Image) {
	for r := range m.Policy().Rules() {
		tr.say("rule: %v %s from %s to %v %v %v %q", r.Permission, r.Principal, r.Host, r.Operation, r.Pattern, r.Type, r.Name)
	}
	for u := range m.Users() {
		number, _ := m.UserSince(u.Name)
		tr.say("user %s: number %d", u.Name, number)
	}
	for e, rates := range m.Quotas().All() {
		tr.say("quotas of user %d%q, client %d%q, address %d%q: %v",
			e.User.Scope, e.User.Name, e.ClientID.Scope, e.ClientID.Name, e.IP.Scope, e.IP.Name, rates[:5])
	}
	for v := range m.Tenants() {
		tr.say("tenant %s: prefix %q, at most %d partitions and %d bytes, %d stored", v.Name, v.Prefix, v.MaxPartitions, v.MaxBytes, m.StoredOn(v.Name, 1))
	}
}

// when spells a time in milliseconds as one of the story's.
func when(millis int64) string {
	switch at := time.UnixMilli(millis); {
	case millis < 0:
		return "never"
	case at.Before(dawn):
		return "today"
	default:
		return at.Sub(dawn).String()
	}
}

// brief spells bytes that may be null or many.
func brief(p []byte) string {
	switch {
	case p == nil:
		return "null"
	case len(p) > 60:
		return fmt.Sprintf("%q... (%d bytes, CRC %08x)", p[:8], len(p), crc32.ChecksumIEEE(p))
	}
	return fmt.Sprintf("%q", p)
}
