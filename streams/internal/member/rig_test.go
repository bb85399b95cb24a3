package member_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/netio/portable"
	"millrace/streams"
)

func TestMain(m *testing.M) {
	// Most tests wait for a timeout, and leave the processors idle.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// appID is the Config.ID of every test.
const appID = "app"

// A rig is a broker, and a client of it.
type rig struct {
	*testing.T
	ctx    context.Context
	cfg    broker.Config
	stop   func()
	client *kgo.Client
	admin  *kadm.Client
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx}
	static, err := settings.ParseStatic(map[string]string{
		"journal.bytes": "4MiB", "disk.reserve.bytes": "1MiB", "offsets.topic.num.partitions": "1",
		"transaction.state.log.num.partitions": "1", "group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "100",
	})
	r.must(err)
	r.cfg = broker.Config{
		NodeID: 1, DataDirs: []string{t.TempDir()}, Shards: 1, Memory: 64 << 20, MaxFiles: 1024, Settings: static,
		Listeners: []broker.Listener{{Addr: netip.MustParseAddrPort("127.0.0.1:0")}}, Logger: slog.New(slog.DiscardHandler),
	}
	r.startBroker()
	t.Cleanup(func() { r.stop() })
	r.client = r.connect()
	r.admin = kadm.NewClient(r.client)
	return r
}

// startBroker keeps the address of the last.
func (r *rig) startBroker() {
	sys := portable.New()
	node, err := broker.Start(sys, r.cfg)
	r.must(err)
	r.stop = sync.OnceFunc(func() {
		node.Stop()
		<-node.Done()
		r.must(sys.Close())
	})
	select {
	case <-node.Started():
	case <-node.Done():
		r.Fatal(node.Err())
	}
	r.cfg.Listeners = []broker.Listener{{Addr: netip.MustParseAddrPort(node.Addrs()[0].String())}}
}

func (r *rig) addr() string { return r.cfg.Listeners[0].Addr.String() }

func (r *rig) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.addr()), kgo.ProducerLinger(0), kgo.AlwaysRetryEOF(),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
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

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	for !done() {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-r.ctx.Done():
			r.Fatal("gave up waiting for", what)
		}
	}
}

func (r *rig) create(partitions int32, topics ...string) {
	r.Helper()
	for _, topic := range topics {
		_, err := r.admin.CreateTopic(r.ctx, partitions, 1, nil, topic)
		r.must(err)
	}
}

func (r *rig) delete(topic string) {
	r.Helper()
	_, err := r.admin.DeleteTopic(r.ctx, topic)
	r.must(err)
}

// records makes a record of each word, which is its key and its value.
func records(topic, words string) (records []*kgo.Record) {
	for word := range strings.FieldsSeq(words) {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(word), Value: []byte(word)})
	}
	return records
}

func (r *rig) write(topic, words string) {
	r.Helper()
	r.must(r.client.ProduceSync(r.ctx, records(topic, words)...).FirstErr())
}

// read returns all that is committed in a topic, once no transaction that has written to it so far is open.
func (r *rig) read(topic string) (all []*kgo.Record) {
	r.Helper()
	ends, err := r.admin.ListEndOffsets(r.ctx, topic)
	r.must(err)
	r.must(ends.Error())
	left := maps.Clone(ends[topic])
	maps.DeleteFunc(left, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	reader := r.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer reader.Close()
	for len(left) > 0 {
		fetches := reader.PollFetches(r.ctx)
		r.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				all = append(all, record)
			}
			if record.Offset+1 >= left[record.Partition].Offset {
				delete(left, record.Partition)
			}
		}
	}
	return all
}

func (r *rig) wantValues(topic, want string) {
	r.Helper()
	var got []string
	for _, record := range r.read(topic) {
		got = append(got, string(record.Value))
	}
	if !slices.Equal(got, strings.Fields(want)) {
		r.Fatalf("%s has %q, want %q", topic, got, want)
	}
}

// wantCounted checks that "out" counts each of the words up from one, with no step missing or repeated.
func (r *rig) wantCounted(words string) {
	r.Helper()
	got, want := map[string]int64{}, map[string]int64{}
	for word := range strings.FieldsSeq(words) {
		want[word]++
	}
	for _, record := range r.read("out") {
		n, err := streams.Int64().Decode(record.Value)
		r.must(err)
		if got[string(record.Key)]++; n != got[string(record.Key)] {
			r.Fatalf("update %d of %s is %d", got[string(record.Key)], record.Key, n)
		}
	}
	if !maps.Equal(got, want) {
		r.Fatalf("counted %v, want %v", got, want)
	}
}

// drained waits until the group has committed every record of the topics, in their order.
func (r *rig) drained(topics ...string) {
	r.Helper()
	for _, topic := range topics {
		r.until("the commit of all of "+topic, func() bool {
			ends, err := r.admin.ListEndOffsets(r.ctx, topic)
			if err != nil || ends.Error() != nil {
				return false
			}
			committed, err := r.admin.FetchOffsets(r.ctx, appID)
			for partition, end := range ends[topic] {
				if committed[topic][partition].At != end.Offset {
					return false
				}
			}
			return err == nil
		})
	}
}

// An instance is a running application.
type instance struct {
	*streams.App
	rig    *rig
	counts streams.Table[string, int64]
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// A topology adds steps to an instance.
type topology func(*instance)

func (i *instance) from(topic string) streams.Stream[string, string] {
	return streams.From(i.App, topic, streams.String(), streams.String())
}

// counting counts "in" by key, into "out".
func counting(i *instance) {
	i.counts = i.from("in").Count("counts")
	i.counts.To("out")
}

// copying copies "in" to "out".
func copying(i *instance) { i.from("in").To("out") }

func (r *rig) start(build topology, adjust ...func(*streams.Config)) *instance {
	cfg := streams.Config{
		ID: appID, Brokers: []string{r.addr()}, CommitInterval: 10 * time.Millisecond, SessionTimeout: 2 * time.Second,
		Logger: slog.New(slog.NewTextHandler(r.Output(), nil)),
	}
	for _, f := range adjust {
		f(&cfg)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	i := &instance{App: streams.New(cfg), rig: r, cancel: cancel, ended: make(chan struct{})}
	build(i)
	go func() {
		defer close(i.ended)
		i.err = i.Run(ctx)
	}()
	r.Cleanup(func() {
		cancel()
		<-i.ended
	})
	return i
}

func (i *instance) stop() {
	i.rig.Helper()
	i.cancel()
	<-i.ended
	i.rig.must(i.err)
}

// until is the rig's, but fails at once if the instance does.
func (i *instance) until(what string, done func(streams.Stats) bool) {
	i.rig.Helper()
	i.rig.until(what, func() bool {
		select {
		case <-i.ended:
			i.rig.Fatalf("while waiting for %s, Run returned %v", what, i.err)
		default:
		}
		return done(i.Stats())
	})
}

func (i *instance) runs(tasks int) {
	i.rig.Helper()
	i.until(fmt.Sprint(tasks, " running tasks"), func(s streams.Stats) bool { return s.Running == tasks && s.Restoring == 0 })
}

func (i *instance) processes(records int64) {
	i.rig.Helper()
	i.until(fmt.Sprint(records, " records"), func(s streams.Stats) bool { return s.Processed == records })
}

// fails waits for Run to return an error that says want.
func (i *instance) fails(want string) {
	i.rig.Helper()
	<-i.ended
	if i.err == nil || !strings.Contains(i.err.Error(), want) {
		i.rig.Fatalf("Run returned %v, want %q", i.err, want)
	}
}

func (i *instance) wantCount(word string, want int64) {
	i.rig.Helper()
	if got, _, err := i.counts.Get(word); got != want || err != nil {
		i.rig.Fatalf("the count of %s is %d, %v; want %d", word, got, err, want)
	}
}
