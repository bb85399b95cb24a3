package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
)

func namesOf(topics []topicRow) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}

func TestOverviewAndChartsFollowTraffic(t *testing.T) {
	r := start(t, false)
	r.create(2, "calm", "rush")
	if page := get[overviewPage](r, "overview"); slices.ContainsFunc(page.Findings, func(f finding) bool { return f.Grave }) || page.Topics != 2 || page.Partitions != 4 || page.Rate != nil {
		t.Errorf("got %+v", page)
	}
	r.produce(&kgo.Record{Topic: "rush", Value: []byte("x")})
	page := get[overviewPage](r, "overview")
	if !slices.Equal(namesOf(page.Busiest), []string{"rush", "calm"}) || *page.Rate <= 0 || *page.Stored == 0 {
		t.Errorf("got %+v", page)
	}
	if n := get[nodesPage](r, "nodes").Nodes[0]; n.State != nodeUp || !n.Controller || !n.Serving || n.Leaders != 4 || n.Disks[0].Replicas != 4 {
		t.Errorf("got %+v", n)
	}
	r.await("the charts to show it", func() bool {
		points := get[chartsPage](r, "charts").Points
		return slices.ContainsFunc(points, func(p point) bool { return p.RecordsIn > 0 && p.BytesIn > 0 }) &&
			slices.ContainsFunc(points, func(p point) bool { return p.Latency != nil && p.Latency.Sync > 0 })
	})
}

func TestFindingsComeGravestFirst(t *testing.T) {
	s := &storage{disks: map[int32][]disk{}}
	s.add(1, kmsg.DescribeLogDirsResponseDir{Dir: "/a", TotalBytes: 100, UsableBytes: 5})
	s.add(1, kmsg.DescribeLogDirsResponseDir{Dir: "/b", ErrorCode: 56})
	s.add(1, kmsg.DescribeLogDirsResponseDir{Dir: "/c", TotalBytes: 100, UsableBytes: 50})
	nodes := []nodeRow{{node: node{ID: 1, State: nodeUp}, Disks: s.disks[1]}, {node: node{ID: 2, State: nodeDown}}, {node: node{ID: 3, State: nodeSilent}}}
	var got []string
	for _, f := range examine(nodes, []topicRow{{Offline: 1, UnderReplicated: 2}}) {
		got = append(got, f.Text)
	}
	if want := []string{
		"This node knows of no controller", "1 partition has no leader", "A disk of node 1 has failed", "Node 2 is down", "Node 3 does not answer",
		"A disk of node 1 is nearly full", "2 partitions are under-replicated",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAPartitionThatCannotCommitIsGrave(t *testing.T) {
	r := start(t, false)
	var last *broker.Node
	for id := int32(2); id <= 3; id++ {
		cfg := nodeConfig(t, id)
		cfg.Peers.Join = r.node.PeerAddr().String()
		last = run(t, cfg)
	}
	r.await("three voters", func() bool { return r.console.history.now().latest.Quorum.Voters == 3 })
	for topic, minimum := range map[string]string{"lenient": "2", "strict": "3"} {
		_, err := r.admin.CreateTopic(t.Context(), 1, 3, map[string]*string{"min.insync.replicas": &minimum}, topic)
		must(t, err)
	}
	last.Stop()
	r.await("the strict topic to come first, and be the only one that has stalled", func() bool {
		rows := get[paged[topicRow]](r, "topics?sort=-health").Rows
		return len(rows) == 2 && rows[0].Name == "strict" && rows[0].Stalled == 1 && rows[1].UnderReplicated == 1
	})
	findings := get[overviewPage](r, "overview").Findings
	if !slices.ContainsFunc(findings, func(f finding) bool { return f.Grave && f.Text == "1 partition is below min.insync.replicas" }) {
		t.Errorf("got %+v", findings)
	}
}

func TestTopicsAreFilteredSortedAndPaged(t *testing.T) {
	r := start(t, false)
	var names []string
	for i := range 60 {
		names = append(names, fmt.Sprintf("Topic-%02d", i))
	}
	r.create(1, names...)
	r.produce(&kgo.Record{Topic: "Topic-57"})
	for query, want := range map[string][]string{
		"": names[:50], "page=2": names[50:], "page=99": names[50:], "filter=+topic-1+": names[10:20], "filter=none": nil,
		"sort=-name&page=2": reversed(names[:10]), "sort=-records&filter=7": {"Topic-57", "Topic-07", "Topic-17", "Topic-27", "Topic-37", "Topic-47"},
	} {
		if got := namesOf(get[paged[topicRow]](r, "topics?"+query).Rows); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", query, got)
		}
	}
	page := get[topicPage](r, "topic?topic=Topic-57&settings")
	if p := page.Table.Rows[0]; p.Leader != 1 || *p.End != 1 || *p.Size == 0 || !slices.Contains(page.Settings, setting{"retention.ms", "-1", true}) {
		t.Errorf("got %+v", page)
	}
}

func TestLagOfGroupsWithAwkwardNames(t *testing.T) {
	r := start(t, false)
	r.create(2, "t")
	hourAgo := time.Now().Add(-time.Hour)
	r.produce(&kgo.Record{Topic: "t"}, &kgo.Record{Topic: "t", Timestamp: hourAgo}, &kgo.Record{Topic: "t"}, &kgo.Record{Topic: "t", Partition: 1})
	names := []string{"..", "../x", "a+b c&d=%2F#?", "a/b", "\u202eright", "<b>", "not \xff UTF-8"}
	for _, name := range names {
		r.commit(name, "t", 1, 1)
	}
	rows := get[groupsPage](r, "groups").Rows
	if len(rows) != len(names) {
		t.Fatalf("got %+v", rows)
	}
	for _, row := range rows {
		page := get[groupPage](r, "group?group="+row.Link)
		if !slices.Contains(names, strings.ReplaceAll(row.Name, "\ufffd", "\xff")) || page.Name != row.Name || *row.Lag != 2 || *page.Lag != 2 || *page.Seconds/3600 != 1 || *page.Table.Rows[1].Lag != 0 {
			t.Errorf("%q: got %+v", row.Name, page)
		}
	}
}

func TestMembersOfBothProtocols(t *testing.T) {
	r := start(t, false)
	r.create(2, "t")
	r.produce(&kgo.Record{Topic: "t"})
	for protocol, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		consumer := r.newClient(append(options, kgo.ConsumerGroup(protocol), kgo.ConsumeTopics("t"), kgo.ClientID("reader"), kgo.DisableAutoCommit())...)
		must(t, consumer.PollFetches(t.Context()).Err())
		page := get[groupPage](r, "group?group="+protocol)
		if page.Protocol != protocol || len(page.Roll) != 1 || page.Roll[0].Partitions != 2 || page.Table.Rows[0].Client != "reader" || *page.Lag != 1 {
			t.Errorf("got %+v", page)
		}
	}
}

func TestUserSeesOnlyWhatTheRulesAllow(t *testing.T) {
	r := start(t, true)
	r.create(1, "mine", "listed", "secret")
	r.produce(&kgo.Record{Topic: "mine", Key: []byte("k")}, &kgo.Record{Topic: "listed"}, &kgo.Record{Topic: "secret"})
	for _, group := range []string{"ours", "theirs"} {
		r.commit(group, "mine", 0)
		r.commit(group, "secret", 0)
	}
	_, err := r.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	must(t, err)
	rule := func() *kadm.ACLBuilder {
		return kadm.NewACLs().Allow("User:alice").AllowHosts("*").ResourcePatternType(kadm.ACLPatternLiteral)
	}
	read := rule().Topics("mine").Operations(kadm.OpRead)
	for _, rule := range []*kadm.ACLBuilder{read, rule().Topics("listed").Groups("ours").Operations(kadm.OpDescribe)} {
		_, err := r.admin.CreateACLs(t.Context(), rule)
		must(t, err)
	}
	for _, path := range []string{"overview", "charts", "nodes", "topics", "topic?topic=mine", "records?topic=mine", "record", "groups", "group?group=ours"} {
		r.wantRefusal(path, http.StatusUnauthorized, "")
	}
	r.console.viewers.fresh = time.Hour // The superuser's answers are still there when Alice asks.
	r.logIn("admin")
	if page := get[overviewPage](r, "overview"); page.Topics != 3 || !page.Operator || get[groupsPage](r, "groups").Total != 2 {
		t.Errorf("the superuser got %+v", page)
	}

	r.logIn("alice")
	if got := namesOf(get[paged[topicRow]](r, "topics?internal=1").Rows); !slices.Equal(got, []string{"listed", "mine"}) {
		t.Errorf("she sees %q", got)
	}
	if page := get[overviewPage](r, "overview"); page.Topics != 2 || page.Operator || page.Stored != nil || page.Nodes[0].Disks != nil {
		t.Errorf("she got %+v", page)
	}
	if rows := get[groupsPage](r, "groups").Rows; len(rows) != 1 || !slices.Equal(rows[0].Topics, []string{"mine"}) || get[groupPage](r, "group?group=ours").Table.Total != 1 {
		t.Errorf("she sees %+v", rows)
	}
	if page := get[topicPage](r, "topic?topic=mine&settings"); page.Settings != nil || !strings.Contains(page.SettingsError, "DescribeConfigs") {
		t.Errorf("she got %+v", page)
	}
	r.wantKeys("topic=mine", "k")
	r.wantRefusal("charts", http.StatusForbidden, "Describe permission on the cluster")
	r.wantRefusal("records?topic=listed", http.StatusForbidden, "Read permission")
	r.wantRefusal("record?topic=listed&partition=0&offset=0", http.StatusForbidden, "Read permission")
	for _, path := range []string{"topic?topic=secret", "records?topic=secret", "topic?topic=absent", "group?group=theirs"} {
		r.wantRefusal(path, http.StatusNotFound, "or you may not see it")
	}

	_, err = r.admin.DeleteACLs(t.Context(), read)
	must(t, err)
	r.wantRefusal("records?topic=mine", http.StatusForbidden, "Read permission")
}

func TestNewTopicIsFoundDespiteOlderAnswers(t *testing.T) {
	r := start(t, false)
	r.console.viewers.fresh = time.Hour
	r.wantRefusal("topic?topic=t", http.StatusNotFound, "no topic")
	r.create(3, "t")
	if page := get[topicPage](r, "topic?topic=t"); page.Partitions != 3 {
		t.Errorf("got %+v", page)
	}
}

func TestIdlestViewerMakesRoom(t *testing.T) {
	r := start(t, false)
	acquire := func(host int) (*viewer, error) {
		visitor, err := r.node.Anonymous(netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + host)}))
		must(t, err)
		return r.console.viewers.acquire(visitor)
	}
	var seated []*viewer
	for host := range maxViewers {
		v, err := acquire(host)
		must(t, err)
		seated = append(seated, v)
	}
	if _, err := acquire(maxViewers); !errors.Is(err, errCrowded) {
		t.Fatalf("with every viewer at work, one more got %v", err)
	}
	r.console.viewers.release(seated[3])
	_, err := acquire(maxViewers)
	must(t, err)
	if again, _ := acquire(0); again != seated[0] {
		t.Error("a visitor got a second viewer")
	}
	if _, err := seated[3].layout.get(); !errors.Is(err, kgo.ErrClientClosed) {
		t.Errorf("the viewer that made room got %v", err)
	}
}

func TestPagesShareOneAnswer(t *testing.T) {
	loads := 0
	m := memo[int]{fresh: time.Hour, load: func(int) (int, error) { loads++; return loads, nil }}
	var pages sync.WaitGroup
	for range 10 {
		pages.Go(func() {
			if got, _ := m.get(); got != 1 {
				t.Errorf("a page got answer %d", got)
			}
		})
	}
	pages.Wait()
}

// A string that reaches one of these would be parsed as markup or run.
func TestScriptsNeverParseText(t *testing.T) {
	files, err := static.ReadDir("static")
	must(t, err)
	for _, f := range files {
		content, err := static.ReadFile("static/" + f.Name())
		must(t, err)
		for _, sink := range []string{"innerHTML", "outerHTML", "insertAdjacentHTML", "document.write", "eval(", "https://"} {
			if strings.Contains(string(content), sink) {
				t.Errorf("%s has %s", f.Name(), sink)
			}
		}
	}
}
