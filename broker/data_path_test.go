package broker_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/netio"
	"millrace/netio/portable"
)

// written is each partition's values, in order.
type written [][][]byte

// produceRandom writes about that many bytes, in values of up to maxValue.
func (w written) produceRandom(t *testing.T, addr string, seed byte, total, maxValue int) {
	source := rand.NewChaCha8([32]byte{seed})
	random := rand.New(source)
	client := newClient(t, addr, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(int32(max(1<<20, 2*maxValue))))
	defer client.Close()
	ctx := patiently(t)
	var mu sync.Mutex
	for sent := 0; sent < total; {
		value := make([]byte, 1+random.IntN(maxValue>>random.IntN(10)))
		_, _ = source.Read(value) // It cannot fail.
		sent += len(value)
		client.Produce(ctx, &kgo.Record{Topic: "t", Partition: int32(random.IntN(len(w))), Value: value}, func(r *kgo.Record, err error) {
			mu.Lock()
			defer mu.Unlock()
			if err != nil || r.Offset != int64(len(w[r.Partition])) {
				t.Errorf("partition %d: offset %d after %d records, err %v", r.Partition, r.Offset, len(w[r.Partition]), err)
			}
			w[r.Partition] = append(w[r.Partition], r.Value)
		})
		if random.IntN(20) == 0 { // Small batches too.
			_ = client.Flush(ctx) // The last one reports.
		}
	}
	if err := client.Flush(ctx); err != nil {
		t.Fatal(err)
	}
}

// wantReadable reads each partition from a fraction of the way in.
func (w written) wantReadable(t *testing.T, addr string, fraction float64, opts ...kgo.Opt) {
	t.Helper()
	next, from, left := make([]int, len(w)), map[int32]kgo.Offset{}, 0
	for p, values := range w {
		next[p] = int(fraction * float64(len(values)))
		from[int32(p)], left = kgo.NewOffset().At(int64(next[p])), left+len(values)-next[p]
	}
	client := newClient(t, addr, append(opts, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"t": from}))...)
	defer client.Close()
	for ctx := patiently(t); left > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("with %d records left: %v", left, err)
		}
		for _, r := range fetches.Records() {
			if at := next[r.Partition]; r.Offset != int64(at) || !bytes.Equal(r.Value, w[r.Partition][at]) {
				t.Fatalf("partition %d: offset %d is not what was written at %d", r.Partition, r.Offset, at)
			}
			next[r.Partition]++
			left--
		}
	}
}

func TestRecordsComeBackAtAnyFetchSizeAcrossRestarts(t *testing.T) {
	backends := map[string]func(testing.TB) netio.System{"best": newSystem, "portable": func(testing.TB) netio.System { return portable.New() }}
	for name, newSystem := range backends {
		t.Run(name, func(t *testing.T) {
			cfg := nodeConfig(t, map[string]string{"log.segment.bytes": "1MiB", "checkpoint.bytes": "2MiB", "journal.bypass.bytes": "64KiB"})
			w := make(written, 5)
			for run, shards := range []int{3, 1, 2} {
				cfg.Shards = shards
				addr, stop := runNode(t, newSystem(t), cfg)
				if run == 0 {
					createTopic(t, addr, "t", int32(len(w)))
				}
				w.produceRandom(t, addr, byte(run), 5<<20, 100<<10)
				w.wantReadable(t, addr, 0)
				w.wantReadable(t, addr, 0.9, kgo.FetchMaxBytes(1), kgo.DisableFetchSessions())
				w.wantReadable(t, addr, 0.37, kgo.FetchMaxPartitionBytes(20<<10), kgo.FetchMaxBytes(50<<10))
				stop()
			}
		})
	}
}

func TestMorePartitionsThanDescriptors(t *testing.T) {
	cfg := nodeConfig(t, nil)
	cfg.MaxFiles = 120
	addr, _ := runNode(t, newSystem(t), cfg)
	w := make(written, 100)
	createTopic(t, addr, "t", int32(len(w)))
	w.produceRandom(t, addr, 1, 100<<10, 1<<10)
	w.wantReadable(t, addr, 0)
}

func TestRequestsLargerThanTheMemoryBudgetFinishInTurn(t *testing.T) {
	cfg := nodeConfig(t, map[string]string{"message.max.bytes": "16MiB"})
	cfg.Memory = 4 << 20
	addr, _ := runNode(t, newSystem(t), cfg)
	const producers, size = 6, 5 << 20
	w := make(written, producers)
	createTopic(t, addr, "t", producers)
	var group sync.WaitGroup
	for p := range int32(producers) {
		client := newClient(t, addr, kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(2*size))
		w[p] = [][]byte{bytes.Repeat([]byte{byte(p)}, size)}
		group.Go(func() {
			if err := client.ProduceSync(patiently(t), &kgo.Record{Topic: "t", Partition: p, Value: w[p][0]}).FirstErr(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	w.wantReadable(t, addr, 0)
}
