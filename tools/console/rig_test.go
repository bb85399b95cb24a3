package console

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/goleak"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/netio"
	"millrace/netio/portable"
	"millrace/netio/uring"
	"millrace/tools/web"
)

const password = "a long enough password"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// UnmarshalText insists that the number came as a string.
func (e *exact) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	*e = exact(n)
	return err
}

func (c *cursor) UnmarshalText(text []byte) (err error) {
	*c, err = parseCursor(string(text))
	return err
}

func (c cursor) String() string {
	text, _ := c.MarshalText()
	return string(text)
}

// A rig is a node, its console, a Kafka client and a browser's cookies.
type rig struct {
	*testing.T
	node    *broker.Node
	console *Console
	options []kgo.Opt
	client  *kgo.Client
	admin   *kadm.Client
	url     string
	browser *http.Client
}

func nodeConfig(t *testing.T, id int32) broker.Config {
	static, err := settings.ParseStatic(map[string]string{
		"journal.bytes": "4MiB", "disk.reserve.bytes": "1MiB", "group.initial.rebalance.delay.ms": "0",
		"offsets.topic.num.partitions": "2", "transaction.state.log.num.partitions": "1",
	})
	must(t, err)
	anyPort := netip.MustParseAddrPort("127.0.0.1:0")
	return broker.Config{
		NodeID: id, DataDirs: []string{t.TempDir()}, Shards: 1, Memory: 256 << 20, MaxFiles: 1024, VisitorFiles: 256,
		Listeners: []broker.Listener{{Addr: anyPort}}, Peers: broker.Peers{Listen: anyPort},
		Settings: static, Logger: slog.New(slog.DiscardHandler),
	}
}

// start runs a node whose console reuses no answer. A secured one has the superuser "admin".
func start(t *testing.T, secured bool) *rig {
	t.Parallel()
	cfg := nodeConfig(t, 1)
	r := &rig{T: t, options: []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0)}}
	if secured {
		cfg.Listeners[0].SASL, cfg.Superuser.Name, cfg.Superuser.Password = true, "admin", password
		r.options = append(r.options, kgo.SASL(plain.Auth{User: "admin", Pass: password}.AsMechanism()))
	}
	node := run(t, cfg)
	r.node, r.console = node, newConsole(node, 0)
	t.Cleanup(r.console.Close)
	server := httptest.NewServer(web.Handler(web.Config{Node: node, Console: r.console}))
	t.Cleanup(server.Close)
	r.url, r.browser = server.URL, server.Client()
	r.browser.Jar, _ = cookiejar.New(nil)
	r.options = append(r.options, kgo.SeedBrokers(node.Addrs()[0].String()))
	r.client = r.newClient()
	r.admin = kadm.NewClient(r.client)
	return r
}

func run(t *testing.T, cfg broker.Config) *broker.Node {
	var sys netio.System
	sys, err := uring.New(uring.Config{})
	if err != nil {
		sys = portable.New()
	}
	node, err := broker.Start(sys, cfg)
	must(t, err)
	t.Cleanup(func() {
		node.Stop()
		<-node.Done()
		must(t, sys.Close())
	})
	select {
	case <-node.Started():
	case <-node.Done():
		t.Fatal(node.Err())
	}
	return node
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) newClient(extra ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(extra, r.options...)...)
	must(r, err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) create(partitions int32, topics ...string) {
	r.Helper()
	created, err := r.admin.CreateTopics(r.Context(), partitions, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	must(r, err)
	must(r, created.Error())
}

func (r *rig) produce(records ...*kgo.Record) {
	r.Helper()
	must(r, r.client.ProduceSync(r.Context(), records...).FirstErr())
}

func (r *rig) commit(group, topic string, offsets ...int64) {
	r.Helper()
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset(topic, int32(partition), offset, -1)
	}
	must(r, r.admin.CommitAllOffsets(r.Context(), group, commits))
}

func (r *rig) logIn(user string) {
	r.Helper()
	resp, err := r.browser.Post(r.url+"/api/login", "application/json", strings.NewReader(`{"user": "`+user+`", "password": "`+password+`"}`))
	must(r, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		r.Fatalf("logging in as %s: %s", user, resp.Status)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited a minute for %s", what)
		}
	}
}

func fetch[T any](r *rig, path string, status int) (answer T) {
	r.Helper()
	resp, err := r.browser.Get(r.url + "/api/" + path)
	must(r, err)
	defer resp.Body.Close()
	var body json.RawMessage
	must(r, json.NewDecoder(resp.Body).Decode(&body))
	if resp.StatusCode != status {
		r.Fatalf("%s: %s, not %d: %.500s", path, resp.Status, status, body)
	}
	must(r, json.Unmarshal(body, &answer))
	return answer
}

func get[T any](r *rig, path string) T {
	r.Helper()
	return fetch[T](r, path, http.StatusOK)
}

func (r *rig) wantRefusal(path string, status int, cause string) {
	r.Helper()
	if got := fetch[map[string]string](r, path, status)["error"]; !strings.Contains(got, cause) {
		r.Errorf("%s: %q lacks %q", path, got, cause)
	}
}
