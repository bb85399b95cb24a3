package mirror

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/engine/batch"
	"millrace/netio/portable"
)

// A site is a cluster of one node, which keeps its address across restarts.
type site struct {
	*Side
	t    *testing.T
	ctx  context.Context
	cfg  broker.Config
	stop func()
}

func twoSites(t *testing.T) (source, target *site) {
	t.Parallel()
	return newSite(t), newSite(t)
}

func newSite(t *testing.T) *site {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	static, err := settings.ParseStatic(map[string]string{
		"journal.bytes": "4MiB", "disk.reserve.bytes": "1MiB", "offsets.topic.num.partitions": "1",
		"transaction.state.log.num.partitions": "1", "group.initial.rebalance.delay.ms": "0",
	})
	must(t, err)
	s := &site{t: t, ctx: ctx, cfg: broker.Config{
		NodeID: 1, DataDirs: []string{t.TempDir()}, Shards: 1, Memory: 128 << 20, MaxFiles: 1024, Settings: static,
		Listeners: []broker.Listener{{Addr: netip.MustParseAddrPort("127.0.0.1:0")}}, Logger: slog.New(slog.DiscardHandler),
	}}
	s.start()
	t.Cleanup(func() { s.stop() })
	s.Side, err = Open("site", Endpoint{Seeds: []string{s.cfg.Listeners[0].Addr.String()}, ClientID: "test"},
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s *site) start() {
	sys := portable.New()
	node, err := broker.Start(sys, s.cfg)
	must(s.t, err)
	s.stop = sync.OnceFunc(func() {
		node.Stop()
		<-node.Done()
		must(s.t, sys.Close())
	})
	select {
	case <-node.Started():
	case <-node.Done():
		s.t.Fatal(node.Err())
	}
	s.cfg.Listeners = []broker.Listener{{Addr: netip.MustParseAddrPort(node.Addrs()[0].String())}}
}

// snapshot returns a function that takes the site back to this moment, as the loss of a disk and a backup would.
func (s *site) snapshot() (restore func()) {
	s.stop()
	saved := s.t.TempDir()
	must(s.t, os.CopyFS(saved, os.DirFS(s.cfg.DataDirs[0])))
	s.start()
	return func() {
		s.stop()
		s.cfg.DataDirs = []string{saved}
		s.start()
		s.t.Cleanup(func() { s.stop() })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// until waits for a look at the site to give the wanted text.
func (s *site) until(want string, look func() string) {
	s.t.Helper()
	for got := look(); got != want; got = look() {
		if !sleep(s.ctx, 5*time.Millisecond) {
			s.t.Fatalf("got %.500q, want %.500q", got, want)
		}
	}
}

func (s *site) create(topic string, partitions int32, pairs ...string) {
	s.t.Helper()
	configs := map[string]*string{}
	for pair := range slices.Chunk(pairs, 2) {
		configs[pair[0]] = &pair[1]
	}
	_, err := s.Admin.CreateTopic(s.ctx, partitions, 1, configs, topic)
	must(s.t, err)
}

// set deletes a setting if the value is empty.
func (s *site) set(topic, name, value string) {
	s.t.Helper()
	edit := kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value}
	if value == "" {
		edit = kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name}
	}
	must(s.t, s.alter(s.ctx, topic, []kadm.AlterConfig{edit}))
}

// produce makes one batch of the values.
func (s *site) produce(topic string, index int32, values ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: index, Key: []byte("k"), Value: []byte(value)})
	}
	client := s.connect(kgo.ManualFlushing(), kgo.DisableIdempotentWrite())
	defer client.Close()
	first := kgo.AbortingFirstErrPromise(client)
	for _, r := range records {
		client.Produce(s.ctx, r, first.Promise())
	}
	must(s.t, client.Flush(s.ctx))
	must(s.t, first.Err())
}

func (s *site) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.endpoint.Seeds...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) trim(topic string, start int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, start, -1)
	answers, err := s.Admin.DeleteRecords(s.ctx, offsets)
	must(s.t, err)
	must(s.t, answers.Error())
}

func (s *site) origin(topic string) string {
	layout, err := s.Layout(s.ctx, topic)
	must(s.t, err)
	return Origin{layout.Cluster, layout.Topics[topic].ID, topic}.String()
}

// plant stores a batch at an offset of a following topic, which is how a test writes a compacted log.
func (s *site) plant(topic string, end, offset int64, b batch.Batch) {
	s.t.Helper()
	b.Place(batch.Offset(offset), 0)
	s.until("<nil>", func() string {
		at, err := s.Locate(s.ctx, topic, 0)
		if err == nil {
			_, err = s.Append(s.ctx, at, end, false, b)
		}
		return fmt.Sprint(err)
	})
}

func build(producer *batch.Producer, when time.Time, values ...string) batch.Batch {
	builder := batch.Builder{Producer: producer}
	for _, value := range values {
		builder.Add(batch.Record{Timestamp: when.UnixMilli(), Key: []byte(value), Value: []byte(value)})
	}
	return builder.Build()
}

// log describes a partition: its bounds, and the offset and checksum of each batch with records.
func (s *site) log(topic string, index int32) string {
	at, err := s.Locate(s.ctx, topic, index)
	if err != nil {
		return err.Error()
	}
	start, err := s.logStart(s.ctx, at)
	if err != nil {
		return err.Error()
	}
	var batches []string
	for offset := start; ; {
		fetched, err := s.Fetch(s.ctx, at, offset, pieceBytes)
		if err != nil {
			return err.Error()
		}
		if len(fetched.Batches) == 0 {
			return fmt.Sprintf("start %d, stable %d, end %d: %v", start, fetched.LastStable, fetched.HighWatermark, batches)
		}
		for b := range fetched.Batches.All() {
			if offset = int64(b.NextOffset()); b.Count() > 0 {
				batches = append(batches, fmt.Sprintf("%d=%x", b.BaseOffset(), b[magicAt+1:][:4]))
			}
		}
	}
}

func (s *site) awaitBounds(topic, want string) {
	s.t.Helper()
	s.until(want, func() string { return strings.Split(s.log(topic, 0), ":")[0] })
}

func (s *site) awaitCopy(source *site, topic string, index int32) {
	s.t.Helper()
	s.until("", func() string {
		if ours, theirs := s.log(topic, index), source.log(topic, index); ours != theirs || !strings.HasPrefix(ours, "start") {
			return fmt.Sprintf("%.200s, and at the source %.200s", ours, theirs)
		}
		return ""
	})
}

func (s *site) setting(topic, name string) string {
	all, _ := s.Settings(s.ctx, topic) // The caller asks again.
	return all[topic].Values[name]
}

func (s *site) awaitSetting(topic, name, want string) {
	s.t.Helper()
	s.until(want, func() string { return s.setting(topic, name) })
}

func (s *site) awaitFault(topic string, want Cause) {
	s.t.Helper()
	s.until(string(want), func() string { return strings.Split(s.setting(topic, FaultSetting), ":")[0] })
}

// A trial is a running mirror.
type trial struct {
	target  *site
	stop    func()
	metrics *prometheus.Registry
	mu      sync.Mutex
	logs    bytes.Buffer
}

func startMirror(source, target *site, adjust ...func(*Config)) *trial {
	t := source.t
	r := &trial{target: target, metrics: prometheus.NewRegistry()}
	all := regexp.MustCompile("")
	cfg := Config{
		Source: source.Side, Target: target.Side, Topics: all, Groups: all, Refresh: 20 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(r, nil)), Metrics: r.metrics,
	}
	for _, change := range adjust {
		change(&cfg)
	}
	ctx, cancel := context.WithCancel(source.ctx)
	done := make(chan error)
	go func() { done <- Run(ctx, cfg) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil || t.Failed() {
			t.Errorf("the mirror ended with %v, and had logged:\n%s", err, r.logged())
		}
	})
	t.Cleanup(r.stop)
	return r
}

func accepting(topic string) func(*Config) {
	return func(cfg *Config) { cfg.AcceptLoss = []string{topic} }
}

func (r *trial) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.Write(line)
}

func (r *trial) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.String()
}

func (r *trial) awaitLog(text string) {
	r.target.t.Helper()
	r.target.until("true", func() string { return fmt.Sprint(strings.Contains(r.logged(), text)) })
}

// awaitMetric waits for the sum of a metric's series.
func (r *trial) awaitMetric(name string, want float64) {
	r.target.t.Helper()
	r.target.until(fmt.Sprint(want), func() string {
		families, err := r.metrics.Gather()
		must(r.target.t, err)
		sum := 0.0
		for _, family := range families {
			for _, m := range family.GetMetric() {
				if family.GetName() == "millrace_mirror_"+name {
					sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
				}
			}
		}
		return fmt.Sprint(sum)
	})
}
