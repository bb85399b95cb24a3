package cli

import (
	"bufio"
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/cli/dial"
)

// connectToNewBroker returns a client of a broker that has the topic "t".
func connectToNewBroker(t *testing.T, partitions int32, opts ...kgo.Opt) (context.Context, *cluster) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	broker := exec.CommandContext(ctx, "millrace", "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0",
		"--set", "journal.bytes=4MiB", "--set", "group.initial.rebalance.delay.ms=0", "--set", "offsets.topic.num.partitions=1")
	broker.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	banner, err := broker.StdoutPipe()
	must(t, err)
	must(t, broker.Start())
	t.Cleanup(func() { _ = broker.Wait() }) // The context kills it.
	s := shared{timeout: timeout{time.Minute}}
	for lines := bufio.NewScanner(banner); s.target == nil && lines.Scan(); {
		if address, ok := strings.CutPrefix(strings.TrimSpace(lines.Text()), "kafka:"); ok {
			s.target = &dial.Target{Seeds: []string{strings.TrimSpace(address)}, ClientID: "millrace", Security: new(dial.Security)}
		}
	}
	c, err := s.connect(ctx, opts...)
	must(t, err)
	t.Cleanup(c.client.Close)
	_, err = c.admin.CreateTopic(ctx, partitions, 1, nil, "t")
	must(t, err)
	return ctx, c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMemberThatJoinsDuringAResetStopsIt(t *testing.T) {
	t.Parallel()
	ctx, c := connectToNewBroker(t, 1)
	reset := groupReset{group: "g", topics: []string{"t"}, to: &position{kind: atEnd}, create: true}
	moves, err := reset.plan(ctx, c)
	must(t, err)

	joined := make(chan struct{}, 1)
	latecomer, err := kgo.NewClient(kgo.SeedBrokers(c.seeds...), kgo.ClientID("latecomer"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"),
		kgo.DisableAutoCommit(), kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { joined <- struct{}{} }))
	must(t, err)
	defer latecomer.Close()
	select {
	case <-joined:
	case <-ctx.Done():
		t.Fatal("it never joined")
	}

	made, err := reset.apply(ctx, c, moves)
	if len(made) > 0 || err == nil || !strings.Contains(err.Error(), `client "latecomer"`) {
		t.Fatalf("made %v: %v", made, err)
	}
}

type requestCounter struct{ n atomic.Int64 }

func (r *requestCounter) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() || key == kmsg.ListOffsets.Int16() {
		r.n.Add(1)
	}
}

func TestLagTakesNoRequestPerPartition(t *testing.T) {
	t.Parallel()
	const partitions = 100
	var requests requestCounter
	ctx, c := connectToNewBroker(t, partitions, kgo.WithHooks(&requests), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	var records []*kgo.Record
	var lags []*partitionLag
	for p := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: "t", Partition: p, Timestamp: time.Now().Add(-time.Duration(p) * time.Hour)})
		lags = append(lags, &partitionLag{Topic: "t", Partition: p})
	}
	must(t, c.client.ProduceSync(ctx, records...).FirstErr())

	missing := &partitionLag{Topic: "vanished", Committed: new(int64(7))}
	c.measureLag(ctx, append(lags, missing))
	for _, p := range lags {
		if p.Error != "" || *p.Lag != 1 || *p.LagSeconds/3600 != int64(p.Partition) {
			t.Fatalf("partition %d: %s records, %s seconds, %q", p.Partition, optional(p.Lag), optional(p.LagSeconds), p.Error)
		}
	}
	if missing.Lag != nil || missing.Error != kerr.UnknownTopicOrPartition.Message {
		t.Errorf("a missing topic gave %+v", missing)
	}
	if n := requests.n.Load(); n != 3 {
		t.Errorf("took %d requests, not one each for starts, ends and records", n)
	}
}

// A fullDisk takes so many bytes.
type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestAFailedWriteMakesOnlyWholeRecordsDue(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		for _, size := range []int{10_000, 100_000} { // Within the buffer, and past it.
			f := &feed{cursors: map[int32]*cursor{0: {0, 100}}}
			f.printer = new(recordFormat).printer(&fullDisk{size * 5 / 2}, asJSON, false)
			f.member = newMembership(f, "g", nil, false)
			for offset := range int64(20) {
				f.take(&kgo.Record{Offset: offset, Value: []byte(strings.Repeat("x", size))})
			}
			err := f.printer.flush()
			f.member.ledger.reach(f.printer.file.taken)
			if due := f.member.ledger.due[0].Offset; due != 2 || !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("JSON %v, %d bytes: offset %d is due after %v", asJSON, size, due, err)
			}
		}
	}
}
