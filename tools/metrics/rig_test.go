package metrics

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/netio/portable"
	"millrace/tools/web"
)

// A rig is a node of two shards, with its HTTP port.
type rig struct {
	*testing.T
	ctx    context.Context
	node   *broker.Node
	site   http.Handler
	client *kgo.Client
	admin  *kadm.Client
}

func startRig(t *testing.T, adjust func(*broker.Config), opts ...kgo.Opt) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx}
	cfg := broker.Config{
		NodeID: 7, DataDirs: []string{t.TempDir()}, Shards: 2, Memory: 256 << 20, MaxFiles: 1024, Settings: small(t, nil),
		Listeners: []broker.Listener{{Addr: netip.MustParseAddrPort("127.0.0.1:0")}}, Logger: slog.New(slog.DiscardHandler),
	}
	if adjust != nil {
		adjust(&cfg)
	}
	r.start(cfg)
	r.site = web.Handler(web.Config{Node: r.node, Metrics: Handler(Config{Node: r.node, Version: "v1.2.3", Backend: "portable"})})
	r.client = r.connect(opts...)
	r.admin = kadm.NewClient(r.client)
	return r
}

// small is the settings of a small node, and more.
func small(t *testing.T, more map[string]string) settings.Static {
	values := map[string]string{"journal.bytes": "4MiB", "disk.reserve.bytes": "1MiB", "offsets.topic.num.partitions": "2"}
	maps.Copy(values, more)
	static, err := settings.ParseStatic(values)
	if err != nil {
		t.Fatal(err)
	}
	return static
}

func (r *rig) start(cfg broker.Config) {
	sys := portable.New()
	node, err := broker.Start(sys, cfg)
	r.must(err)
	r.node = node
	r.Cleanup(func() {
		node.Stop()
		<-node.Done()
		r.must(sys.Close())
	})
	select {
	case <-node.Started():
	case <-node.Done():
		r.Fatal(node.Err())
	}
}

func (r *rig) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.node.Addrs()[0].String()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fill creates a topic with a partition for each count, and sends that many records to it, one at a time.
func (r *rig) fill(topic string, counts ...int) {
	r.Helper()
	_, err := r.admin.CreateTopic(r.ctx, int32(len(counts)), 1, nil, topic)
	r.must(err)
	for partition, count := range counts {
		for range count {
			r.must(r.client.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte("value")}).FirstErr())
		}
	}
}

// commit has an offset for each partition.
func (r *rig) commit(group, topic string, offsets ...int64) {
	r.Helper()
	var all kadm.Offsets
	for partition, at := range offsets {
		all.AddOffset(topic, int32(partition), at, -1)
	}
	r.must(r.admin.CommitAllOffsets(r.ctx, group, all))
}

// get takes a user and a password, or nothing.
func (r *rig) get(login ...string) *httptest.ResponseRecorder {
	req, answer := httptest.NewRequest(http.MethodGet, "http://localhost/metrics", nil), httptest.NewRecorder()
	req.RemoteAddr = "127.0.0.1:1"
	if login != nil {
		req.SetBasicAuth(login[0], login[1])
	}
	r.site.ServeHTTP(answer, req)
	return answer
}

// A reading is a scrape's values, by their series as Prometheus writes them, less the prefix.
type reading map[string]float64

func (r *rig) scrape(login ...string) reading {
	r.Helper()
	answer := r.get(login...)
	if answer.Code != http.StatusOK {
		r.Fatalf("status %d: %s", answer.Code, answer.Body)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(answer.Body)
	r.must(err)
	got := reading{}
	for _, f := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, f)
		r.must(err)
		for _, s := range samples {
			got[strings.TrimPrefix(s.Metric.String(), prefix)] = float64(s.Value)
		}
	}
	return got
}

// await scrapes until a series has a value.
func (r *rig) await(series string, value float64) reading {
	r.Helper()
	for {
		if got := r.scrape(); got[series] == value {
			return got
		} else if r.ctx.Err() != nil {
			r.Fatalf("%s is %v, and never became %v", series, got[series], value)
		}
	}
}

func (r *rig) want(got, want reading) {
	r.Helper()
	for series, value := range want {
		if have, ok := got[series]; !ok || have != value {
			r.Errorf("%s is %v (present: %v), want %v", series, have, ok, value)
		}
	}
}

// containing returns the series whose text has a part.
func (got reading) containing(part string) reading {
	some := reading{}
	for series, value := range got {
		if strings.Contains(series, part) {
			some[series] = value
		}
	}
	return some
}

func (got reading) sum() (total float64) {
	for _, value := range got {
		total += value
	}
	return total
}
