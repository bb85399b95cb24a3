package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"millrace/broker"
)

func TestFiguresAreWhatClientsDid(t *testing.T) {
	r := startRig(t, nil)
	r.fill("orders", 5, 7)
	r.fill("mail", 3)
	consumer := r.connect(kgo.ConsumeTopics("orders"))
	for read := 0; read < 12; {
		fetches := consumer.PollFetches(r.ctx)
		r.must(fetches.Err())
		read += fetches.NumRecords()
	}
	if _, err := r.admin.CreateTopic(r.ctx, 1, 1, nil, "mail"); err == nil {
		t.Fatal("created a topic twice")
	}

	got := r.await("produce_duration_seconds_count", 15)
	const batchBytes = 61 + 12 // A header, and a record with five bytes.
	r.want(got, reading{
		"records_in_total": 15, "bytes_in_total": 15 * batchBytes, "records_out_total": 12, "bytes_out_total": 12 * batchBytes,
		`topic_records_in_total{topic="orders"}`: 12, `topic_bytes_in_total{topic="mail"}`: 3 * batchBytes,
		`topic_bytes_out_total{topic="orders"}`: 12 * batchBytes, `topic_records_out_total{topic="mail"}`: 0,
		`requests_total{api="CreateTopics"}`: 3, `request_errors_total{api="CreateTopics", error="TOPIC_ALREADY_EXISTS"}`: 1,
		`produce_stage_duration_seconds_count{stage="sync"}`: 15, `produce_duration_seconds_bucket{le="+Inf"}`: 15,
		"ready": 1, "cluster_nodes": 1, "cluster_topics": 2, "cluster_partitions": 3, "partitions_led": 3, "cluster_partitions_offline": 0,
		"controller_active": 1, "quorum_voters": 1, "quorum_voters_in_touch": 1, `loop_stuck{loop="shard-1"}`: 0,
	})
	for part, want := range map[string]float64{
		`build_info{go=`: 1, `io="portable", node="7", version="v1.2.3"`: 1,
		"disk_log_bytes": 15 * batchBytes, "disk_replicas": 3, "commit_batches_sum": 15, "commit_size_bytes_count": 15,
	} {
		if sum := got.containing(part).sum(); sum != want {
			t.Errorf("%s is %v, want %v", part, sum, want)
		}
	}
	stages, total := got.containing("produce_stage_duration_seconds_sum").sum(), got["produce_duration_seconds_sum"]
	if rounding := 15 * 3e-6; total == 0 || math.Abs(stages-total) > rounding {
		t.Errorf("the stages took %v s, and the whole %v s", stages, total)
	}
	if free, size := got.containing("disk_free_bytes").sum(), got.containing("disk_size_bytes").sum(); free <= 0 || free > size {
		t.Errorf("%v of %v bytes are free", free, size)
	}

	_, err := r.admin.DeleteTopic(r.ctx, "mail")
	r.must(err)
	if got = r.scrape(); len(got.containing(`"mail"`)) > 0 || got["records_in_total"] != 15 {
		t.Errorf("a deleted topic left %v, and %v records in all", got.containing(`"mail"`), got["records_in_total"])
	}
}

func TestLagIsWhatEachGroupCanStillRead(t *testing.T) {
	r := startRig(t, nil)
	r.fill("orders", 5, 7)
	r.commit("billing", "orders", 4, 1)
	r.commit("ahead", "orders", 99, 7)
	for i, odd := range []string{"a\xff", "a\xfe", `a\xff`, "a\"\n<b>", strings.Repeat("g", 5000) + "1", strings.Repeat("g", 5000) + "2"} {
		r.commit(odd, "orders", int64(i))
	}
	var trim kadm.Offsets
	trim.AddOffset("orders", 1, 3, -1)
	_, err := r.admin.DeleteRecords(r.ctx, trim)
	r.must(err)

	got := r.await("group_lag_complete", 1)
	of := func(label string) string { return fmt.Sprintf(`group_lag_records{group=%q, topic="orders"}`, label) }
	r.want(got, reading{
		"groups": 8, of("billing"): (5 - 4) + (7 - 3), of("ahead"): 0,
		of(`a\xff`): 5, of(`a\xfe`): 4, of(`a\\xff`): 3, of(`a\"\n<b>`): 2,
	})
	if long := got.containing("ggg"); len(long) != 2 || long.sum() != 1 {
		t.Errorf("the long names gave %v", long)
	}
}

func TestNamesGoOnlyToThoseWhoMayDescribeThem(t *testing.T) {
	const password = "a long password"
	r := startRig(t, func(cfg *broker.Config) {
		cfg.Listeners[0].SASL, cfg.Superuser.Name, cfg.Superuser.Password = true, "admin", password
	}, kgo.SASL(plain.Auth{User: "admin", Pass: password}.AsMechanism()))
	for _, topic := range []string{"open", "secret"} {
		r.fill(topic, 2)
		r.commit("open", topic, 1)
		r.commit("secret", topic, 1)
	}
	_, err := r.admin.AlterUserSCRAMs(r.ctx, nil, []kadm.UpsertSCRAM{{User: "eve", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	r.must(err)
	_, err = r.admin.CreateACLs(r.ctx, kadm.NewACLs().Allow("User:eve").Topics("open").Groups("open").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	r.must(err)

	all := r.scrape("admin", password)
	for all["group_lag_complete"] == 0 && r.ctx.Err() == nil {
		all = r.scrape("admin", password)
	}
	if lags := all.containing("group_lag_records"); len(lags) != 4 {
		t.Errorf("the superuser sees %v", lags)
	}
	eve := r.scrape("eve", password)
	r.want(eve, reading{`group_lag_records{group="open", topic="open"}`: 1, `topic_records_in_total{topic="open"}`: 2})
	if seen := eve.containing("secret"); len(seen) > 0 {
		t.Errorf("eve sees %v", seen)
	}
	if answer := r.get("eve", "a guess"); answer.Code != http.StatusUnauthorized {
		t.Errorf("a wrong password got status %d", answer.Code)
	}
	stranger := r.scrape()
	r.want(stranger, reading{"records_in_total": 4, "login_failures_total": 1})
	if seen := stranger.containing(`topic="`); len(seen) > 0 {
		t.Errorf("a stranger sees %v", seen)
	}
}

func TestDamageShowsUnderItsOwnDirectory(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	r := startRig(t, func(cfg *broker.Config) {
		cfg.DataDirs, cfg.Settings = slices.Clone(dirs), small(t, map[string]string{"log.scrubber.interval.ms": "100", "journal.bypass.bytes": "64KiB"})
	}, kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.fill("orders", 0)
	r.must(r.client.ProduceSync(r.ctx, &kgo.Record{Topic: "orders", Value: make([]byte, 100_000)}).FirstErr())
	segments := func(dir string) []string {
		paths, err := filepath.Glob(dir + "/*/*/*.log")
		r.must(err)
		return paths
	}
	if len(segments(dirs[0])) == 0 {
		slices.Reverse(dirs)
	}
	f, err := os.OpenFile(segments(dirs[0])[0], os.O_WRONLY, 0)
	r.must(err)
	_, err = f.WriteAt([]byte{1}, 50_000)
	r.must(errors.Join(err, f.Close()))

	in := func(name, dir string) string { return fmt.Sprintf("%s{dir=%q}", name, dir) }
	r.want(r.await(in("scrub_damaged_logs", dirs[0]), 1), reading{
		in("scrub_damage_found_total", dirs[0]): 1, in("disk_failed", dirs[0]): 0, in("disk_full", dirs[0]): 0,
		in("journal_bypassed_bytes_total", dirs[0]): 100_072, in("disk_replicas", dirs[0]): 1,
		in("scrub_damaged_logs", dirs[1]): 0, in("disk_replicas", dirs[1]): 0,
	})
}

// A jammedLog holds up whoever complains of a connection, as a full pipe would.
type jammedLog struct {
	slog.Handler
	jammed, freed chan struct{}
}

func (jammedLog) Enabled(context.Context, slog.Level) bool { return true }

func (l jammedLog) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "closing a connection" {
		close(l.jammed)
		<-l.freed
	}
	return nil
}

func TestAStuckLoopShowsAndHoldsNoScrapeUp(t *testing.T) {
	log := jammedLog{slog.DiscardHandler, make(chan struct{}), make(chan struct{})}
	r := startRig(t, func(cfg *broker.Config) { cfg.Shards, cfg.Logger = 1, slog.New(log) })
	free := sync.OnceFunc(func() { close(log.freed) })
	defer free()
	r.fill("orders", 3)
	r.await("records_in_total", 3)
	conn, err := net.Dial("tcp", r.node.Addrs()[0].String())
	r.must(err)
	defer conn.Close()
	_, err = conn.Write([]byte("GET / HTTP/1.1\r\n"))
	r.must(err)
	<-log.jammed

	var scrapes sync.WaitGroup
	for range 2 * maxScrapes {
		scrapes.Go(func() {
			if answer := r.get(); answer.Code != http.StatusOK && answer.Code != http.StatusServiceUnavailable {
				t.Errorf("status %d", answer.Code)
			}
		})
	}
	scrapes.Wait()
	got := r.scrape()
	r.want(got, reading{`loop_stuck{loop="shard-0"}`: 1, "records_in_total": 3})
	if lag := got[`loop_lag_seconds{loop="shard-0"}`]; lag < 2 { // It runs from the first scrape.
		t.Errorf("the lag is %v s", lag)
	}
	free()
	r.want(r.await(`loop_stuck{loop="shard-0"}`, 0), reading{"connections_refused_total": 1})
}

func TestAStoppedNodeSaysOnlyThatItIsNotReady(t *testing.T) {
	r := startRig(t, nil)
	r.node.Stop()
	<-r.node.Done()
	got := r.scrape("prometheus", "unchecked")
	if r.want(got, reading{"ready": 0}); len(got.containing("records_in")) > 0 {
		t.Error("it reports counters that would pass for a restart")
	}
}
