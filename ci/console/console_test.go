package console

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// The columns of the record list.
const (
	keys   = "button.line > :nth-child(4)"
	values = "button.line > :nth-child(5)"
)

var small = []string{"--shards", "1", "--memory", "256MiB", "--set", "offsets.topic.num.partitions=3"}

func connect(t *testing.T, n *node.Node, options ...kgo.Opt) *kgo.Client {
	client := n.Client(options...)
	t.Cleanup(client.Close)
	return client
}

func produce(t *testing.T, client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	node.Check(t, client.ProduceSync(node.Context(t), records...).FirstErr())
}

func commit(t *testing.T, client *kgo.Client, group, topic string, offset int64) {
	t.Helper()
	var commits kadm.Offsets
	commits.AddOffset(topic, 0, offset, -1)
	node.Check(t, kadm.NewClient(client).CommitAllOffsets(node.Context(t), group, commits))
}

func numbered(topic string, count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, "key-", i), Value: fmt.Appendf(nil, `{"n":%d}`, i)})
	}
	return records
}

func TestOneNode(t *testing.T) {
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: small})
	client, shared := connect(t, n), open(t, n)
	for name, test := range map[string]func(*testing.T, *browser, *node.Node, *kgo.Client){
		"FindsAProducedRecord": findsAProducedRecord, "WatchesLagFall": watchesLagFall, "ShowsMarkupAsText": showsMarkupAsText,
	} {
		t.Run(name, func(t *testing.T) { test(t, &browser{t, shared.ctx, shared.origin}, n, client) })
	}
}

func findsAProducedRecord(t *testing.T, b *browser, n *node.Node, client *kgo.Client) {
	n.CreateTopic("orders", 3)
	produce(t, client, &kgo.Record{
		Topic: "orders", Key: []byte("wanted"), Value: []byte(`{"id":9007199254740993,"items":[],"for":"Ada Lovelace"}`),
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("abc")}, {Key: "none"}},
	})
	produce(t, client, numbered("orders", 1000)...)

	b.visit("")
	b.click(".bar nav a", "Topics")
	b.typeIn("[type=search]", "ORD")
	b.see("a.name", "orders")
	b.click("a.name", "orders")
	b.click(".tabs a", "Records")
	b.find("footer", "Showing 50 records. Read 50 of 1,001 offsets.")
	b.click("button", "Show more")
	b.find("footer", "Showing 100 records")
	b.typeIn("[name=search]", "lovelace\r")
	b.see(keys, "wanted")
	b.see("mark", "Lovelace")
	b.find("footer", "Searched all 1,001 offsets")

	const indented = "{\n  \"id\": 9007199254740993,\n  \"items\": [],\n  \"for\": \"Ada Lovelace\"\n}"
	b.click("button.line", "wanted")
	b.see("pre.json", indented)
	b.see(".detail dt, .detail dd", "trace", "abc", "none", "null")
	b.click(".choices button", "Hex")
	b.find("pre.hex", "000000  7b 22 69 64 22")
	b.click("a", "Link to this record")
	b.see("pre.json", indented)

	b.visit("topics/orders/records")
	b.click("button", "Live tail")
	b.find("footer", "Following the end")
	produce(t, client, &kgo.Record{Topic: "orders", Key: []byte("just now")})
	b.see(".titles + .record "+keys, "just now")
}

func watchesLagFall(t *testing.T, b *browser, n *node.Node, client *kgo.Client) {
	n.CreateTopic("invoices", 1)
	produce(t, client, numbered("invoices", 1200)...)
	commit(t, client, "billing", "invoices", 0)
	b.visit("groups")
	b.find("tr", "1,200")
	b.click("a.name", "billing")
	b.see("#lag", "1,200")

	consumer := connect(t, n, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("invoices"), kgo.ClientID("biller"), kgo.DisableAutoCommit())
	read := 0
	for _, upTo := range []int{700, 1200} {
		for read < upTo {
			fetches := consumer.PollRecords(node.Context(t), upTo-read)
			node.Check(t, fetches.Err())
			read += fetches.NumRecords()
		}
		node.Check(t, consumer.CommitUncommittedOffsets(node.Context(t)))
		b.see("#lag", fmt.Sprint(1200-upTo))
	}
	b.find("td", "biller")
	b.do(chromedp.Focus(chromedp.CSS("time-chart")), chromedp.KeyEvent(kb.ArrowLeft))
	b.see(".tip b", "0")
	b.do(chromedp.Blur(chromedp.CSS("time-chart")))
	b.see(".tip")
	b.hover("time-chart")
	b.find(".tip", "Records")
}

func showsMarkupAsText(t *testing.T, b *browser, n *node.Node, client *kgo.Client) {
	const markup = `<img src=x onerror="console.error('ran')"><script>console.error('ran')</script>&amp;`
	n.CreateTopic("pages", 1)
	produce(t, client,
		&kgo.Record{Topic: "pages", Key: []byte("<b>key</b>"), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: "<i>", Value: []byte("</dd>")}}},
		&kgo.Record{Topic: "pages", Key: []byte{}, Value: []byte("gpj.\u202eexe\x1b")},
		&kgo.Record{Topic: "pages", Value: []byte{0xff, 0}})
	b.visit("topics/pages/records?from=oldest")
	b.see(keys, "<b>key</b>", "empty", "null")
	b.see(values, markup, "gpj.U+202EexeU+001B", "hexff 00")
	b.click("button.line", "<b>")
	b.see(".detail pre", markup, "<b>key</b>")
	b.see(".detail dt, .detail dd", "<i>", "</dd>")
	b.see("main img, main script, main b, main i")
	b.click("button.line", "hex")
	b.find("pre.hex", "ff 00")
	b.photograph("markup")

	for _, group := range []string{"../x", "a/b?c#d %2F+", markup} {
		commit(t, client, group, "pages", 1)
	}
	for _, group := range []string{"../x", "a/b?c#d %2F+", markup} {
		b.visit("groups")
		b.click("a.name", group)
		b.see("h1", group)
		b.see("#lag", "2")
		b.see("main img, main script")
	}
}

func TestUserLogsInAndSeesOnlyTheirTopics(t *testing.T) {
	realm := node.NewRealm(t)
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: small, Realm: realm})
	n.CreateTopic("hers", 1)
	n.CreateTopic("secret", 1)
	client := connect(t, n)
	produce(t, client, numbered("hers", 1)...)
	admin, alice := kadm.NewClient(client), realm.ByPassword("alice", node.SCRAM256)
	_, err := admin.AlterUserSCRAMs(node.Context(t), nil, []kadm.UpsertSCRAM{{User: alice.User, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: alice.Password}})
	node.Check(t, err)
	_, err = admin.CreateACLs(node.Context(t), kadm.NewACLs().Allow(alice.Principal()).AllowHosts("*").Topics("hers").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	node.Check(t, err)

	b := open(t, n, "status of 401", "status of 404")
	b.visit("topics")
	b.logIn(alice.User, "a wrong password")
	b.find(".error", "password")
	b.photograph("login")
	b.visit("topics")
	b.logIn(alice.User, alice.Password)
	b.see("a.name", "hers")
	b.visit("topics/hers/records")
	b.see(keys, "key-0")
	b.visit("topics/secret/records")
	b.find(".empty", "or you may not see it")
	b.photograph("hidden-topic")
	b.visit("")
	b.find("main", "Charts and disks are shown to users who may describe the cluster")
	b.photograph("tenant-overview")

	b.click("button", "Log out")
	b.logIn(realm.Admin.User, realm.Admin.Password)
	b.find("main", "Produce latency")
	b.see("a.name", "hers", "secret")
}

func TestFrozenNodeIsNamedAndHangsNoPage(t *testing.T) {
	c := node.StartCluster(t, small...)
	first, frozen := c.Member(1), c.Member(3)
	first.CreateReplicatedTopic("safe", 3, 3)
	first.CreateReplicatedTopic("fragile", 3, 1)
	produce(t, connect(t, first.Node), numbered("fragile", 30)...)
	b := open(t, first.Node, "net::ERR_")
	b.visit("nodes")
	b.await(".node code", "three nodes with their disks", func(texts []string) bool { return len(texts) == 6 })

	node.Check(t, frozen.Process().Signal(syscall.SIGSTOP))
	b.visit("")
	b.see("h1", "The cluster needs attention")
	b.await(".health a", "what is wrong", func(texts []string) bool {
		return slices.Contains(texts, "Node 3 is down") && slices.Contains(texts, "1 partition has no leader")
	})
	b.photograph("troubled-overview")
	b.click(".health a", "no leader")
	b.see("tr:first-child td:last-child", "1 offline")
	b.photograph("troubled-topics")
	b.visit("topics/safe")
	b.find("td", "Node 3, out of sync")
	b.photograph("troubled-topic")
	b.visit("topics/fragile/records")
	b.find(".notice", "could not be read: it has no leader")
	b.find(keys, "key-")
	b.photograph("troubled-records")
	b.visit("nodes")
	b.find(".node.bad", "Node 3")
	b.photograph("troubled-nodes")

	first.Kill()
	b.find("#trouble", "does not answer")
	b.photograph("troubled-console")
}

func TestFailedDiskStandsOut(t *testing.T) {
	second := filepath.Join(t.TempDir(), "second")
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Args: append([]string{"--data-dir", second}, small...)})
	node.Check(t, os.Rename(second, second+".gone"))
	b := open(t, n)
	b.visit("")
	b.click(".health a", "A disk of node 1 has failed")
	b.find(".node.bad tr", second+"Failed")
	b.photograph("troubled-disk")
}
