package sim_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// setQuota sets the default quota of a type of entity, or with a rate of zero removes it.
func setQuota(t *testing.T, c *sim.Cluster, entity, key string, rate float64) {
	t.Helper()
	answer := c.Broker().Ask(&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: entity}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: rate, Remove: rate == 0}},
	}}})
	want(t, "the error of AlterClientQuotas", answer.(*kmsg.AlterClientQuotasResponse).Entries[0].ErrorCode, 0)
}

func throttleOf(answer kmsg.Response) time.Duration {
	millis, _ := answer.(kmsg.ThrottleResponse).Throttle()
	return time.Duration(millis) * time.Millisecond
}

// A manner is how a client takes being throttled.
type manner string

const (
	obeys      manner = "obeys"
	ignores    manner = "ignores"
	reconnects manner = "reconnects"
)

// crowd keeps a request in flight on each of n connections for 30 seconds. It returns what
// each was answered, as weighed, and whether any was told to pause.
func crowd(c *sim.Cluster, n int, m manner, next func(i int) kmsg.Request, weigh func(i int, answer kmsg.Response) int) (got []int, told bool) {
	got = make([]int, n)
	conns, calls, resume := make([]*sim.Conn, n), make([]*sim.Call, n), make([]time.Duration, n)
	for end := c.Elapsed() + 30*time.Second; c.Elapsed() < end; c.RunFor(5 * time.Millisecond) {
		for i := range n {
			if call := calls[i]; call != nil && call.Done {
				pause := throttleOf(c.Await(call))
				got[i], told, calls[i] = got[i]+weigh(i, call.Answer), told || pause > 0, nil
				switch m {
				case obeys:
					resume[i] = c.Elapsed() + pause
				case reconnects:
					conns[i].Close()
				}
			}
			if calls[i] == nil && c.Elapsed() >= resume[i] {
				if conns[i] == nil || conns[i].Closed() {
					conns[i] = c.Broker().Dial()
				}
				calls[i] = conns[i].Start(next(i))
			}
		}
	}
	return got, told
}

// wantShares checks that the crowd got its rate within a tenth, and nobody less than half a fair share.
func wantShares(t *testing.T, got []int, rate float64) {
	t.Helper()
	total := 0
	for _, n := range got {
		total += n
	}
	if ratio := float64(total) / 30 / rate; math.Abs(ratio-1) > 0.1 {
		t.Fatalf("got %.2f times the quota", ratio)
	}
	for i, n := range got {
		want(t, fmt.Sprintf("connection %d of %v starved", i, got), n < total/len(got)/2, false)
	}
}

func TestByteQuotasHoldAcrossConnectionsAndShards(t *testing.T) {
	const rate, size, n = 50_000, 5000, 6
	for _, m := range []manner{obeys, ignores, reconnects} {
		t.Run(string(m), func(t *testing.T) {
			c := sim.New(t, sim.Config{Shards: 3})
			partitions := c.CreateTopic("orders", n).Partitions
			setQuota(t, c, "client-id", "producer_byte_rate", rate)
			got, told := crowd(c, n, m,
				func(i int) kmsg.Request { return produceOf(partitions[i], sim.AcksAll, c.Value(size)) },
				func(i int, answer kmsg.Response) int {
					_, err := partitions[i].Outcome(answer)
					wantErr(t, "a throttled produce", err, nil)
					return size
				})
			wantShares(t, got, rate)
			want(t, "producers were told to pause", told, true)

			setQuota(t, c, "user", "consumer_byte_rate", rate)
			got, told = crowd(c, n, m,
				func(i int) kmsg.Request { return sim.FetchRequest(partitions[i].At(0)) },
				func(i int, answer kmsg.Response) int { return partitions[i].At(0).In(answer).Bytes })
			wantShares(t, got, rate)
			want(t, "consumers were told to pause", told, true)
		})
	}
}

func TestRequestsThatWaitForTheirQuotaHoldNoMemory(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Memory: 8 << 20})
	p := c.CreatePartition("orders")
	setQuota(t, c, "client-id", "producer_byte_rate", 100_000)
	for range 20 {
		c.Broker().Dial().Start(produceOf(p, sim.AcksAll, c.Value(400_000)))
	}
	c.RunFor(time.Second)

	neighbour := c.Broker().Dial()
	call, _ := neighbour.Expect(produceOf(p, sim.AcksAll, c.Value(90_000)))
	wantPrompt(t, c, func() {
		neighbour.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("neighbour")).AppendRequest(nil, call.Request, 1))
		want(t, "the neighbour's throttle", throttleOf(c.Await(call)), 0)
	})
}

func TestPipelinedProducesWaitInOrderAndLiftingTheQuotaFreesThem(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, conn, values := c.CreatePartition("orders"), c.Broker().Dial(), c.Values(4, 50_000)
	setQuota(t, c, "user", "producer_byte_rate", 100)
	var calls []*sim.Call
	for _, value := range values {
		calls = append(calls, conn.Start(produceOf(p, sim.AcksAll, value)))
	}
	wantAbout(t, "the pause that the first answer asks for", throttleOf(c.Await(calls[0])), 499*time.Second)
	c.RunFor(90 * time.Second) // Longer than a half-sent request may take.
	want(t, "the second is answered", calls[1].Done, false)

	setQuota(t, c, "user", "producer_byte_rate", 0)
	wantPrompt(t, c, func() { want(t, "the last throttle", throttleOf(c.Await(calls[3])), 0) })
	p.WantOnEveryReplica(values...)
}

func TestRequestOverItsQuotaIsSpreadOutAndNotOvertaken(t *testing.T) {
	const n = 16
	c := sim.New(t, sim.Config{Shards: 3})
	partitions, values := c.CreateTopic("orders", n).Partitions, c.Values(n, 40_000)
	setQuota(t, c, "client-id", "producer_byte_rate", 100_000)
	wide := produceOf(partitions[0], sim.AcksAll, values[0])
	for i, p := range partitions[1:] {
		wide.Topics[0].Partitions = append(wide.Topics[0].Partitions, produceOf(p, sim.AcksAll, values[i+1]).Topics[0].Partitions...)
	}
	conn, last, small := c.Broker().Dial(), partitions[n-1], c.Value(10)
	first := conn.Start(wide)
	second, _ := conn.Expect(produceOf(last, sim.AcksAll, small)) // Under a budget of its own.
	conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("neighbour")).AppendRequest(nil, second.Request, 2))

	for deadline := c.Now() + 1000; partitions[0].End() == 0 && c.Now() < deadline; {
		c.RunFor(time.Millisecond)
	}
	want(t, "the first partition's end", partitions[0].End(), 1)
	want(t, "the last partition's end when the first has its batch", last.End(), 0)
	wantPrompt(t, c, func() { c.Await(second) })
	for i, p := range partitions {
		_, err := p.Outcome(first.Answer, values[i])
		wantErr(t, "a part of the wide request", err, nil)
	}
	last.WantOnEveryReplica(values[n-1], small)
}

func TestConnectionThatWaitsForItsQuotaDoesNotOutliveItsClient(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Settings: sim.Settings{"max.connections": "8", "connections.max.idle.ms": "180000"}})
	p := c.CreatePartition("orders")
	setQuota(t, c, "client-id", "producer_byte_rate", 10)
	for range 7 {
		conn := c.Broker().Dial()
		conn.Start(produceOf(p, sim.AcksAll, c.Value(100_000)))
		c.RunFor(time.Second)
		conn.Close()
	}
	c.RunFor(190 * time.Second)
	want(t, "the cause is logged", c.Logged("has waited for its quota"), true)
	for range 7 {
		conn := c.Broker().Dial()
		call, _ := conn.Expect(ping())
		conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("neighbour")).AppendRequest(nil, call.Request, 1))
		c.Await(call)
	}
}

func TestRecompressedBatchIsChargedWhatItGrewTo(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders", sim.Settings{"compression.type": "uncompressed"})
	c.RunFor(time.Second)
	setQuota(t, c, "user", "producer_byte_rate", 10_000)
	small := p.Encode(sim.Batch{Values: []string{strings.Repeat("x", 510_000)}, Codec: kgo.CodecZstd})
	wantAbout(t, "the pause", throttleOf(c.Broker().Dial().Ask(p.ProduceRequest(sim.AcksAll, small))), 50*time.Second)
}

func TestNodeStopsThoughClientsWaitForTheirQuota(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, conn := c.CreatePartition("orders"), c.Broker().Dial()
	setQuota(t, c, "user", "producer_byte_rate", 100)
	conn.Ask(produceOf(p, sim.AcksAll, c.Value(50_000)))
	conn.Start(produceOf(p, sim.AcksAll, c.Value(50_000)))
	c.RunFor(time.Second)
	wantPrompt(t, c, c.Broker().Stop)
}

func TestConnectionRatesDelayAndThenClose(t *testing.T) {
	for _, tc := range []struct {
		limit, logged string
		served        int // The burst, the one that overdraws it, and those whose wait is bearable.
	}{
		{"ip", "its address is over", 2 + 1 + 2},
		{"user", "its user or client id is over", 2 + 1 + 20},
		{"node", "max.connection.creation.rate", 2 + 1 + 2},
	} {
		t.Run(tc.limit, func(t *testing.T) {
			var cfg sim.Config
			if tc.limit == "node" {
				cfg.Settings = sim.Settings{"max.connection.creation.rate": "2"}
			}
			c := sim.New(t, cfg)
			if tc.limit != "node" {
				setQuota(t, c, tc.limit, "connection_creation_rate", 2)
			}
			c.RunFor(5 * time.Second)
			var calls []*sim.Call
			for range 40 {
				calls = append(calls, c.Broker().Dial().Start(kmsg.NewPtrApiVersionsRequest()))
			}
			served, longest := 0, time.Duration(0)
			for _, call := range calls {
				if c.RunUntil("an answer or a close", func() bool { return call.Done }); call.Answer != nil {
					served, longest = served+1, max(longest, call.Took)
				}
			}
			want(t, "connections served", served, tc.served)
			wantAbout(t, "the last of them", longest, time.Duration(tc.served-3)*time.Second/2)
			want(t, "the cause is logged", c.Logged(tc.logged), true)
			c.RunFor(time.Second)
			c.Broker().Ask(kmsg.NewPtrApiVersionsRequest())
		})
	}
}

func TestPartitionRateRefusesUntilItsDebtIsPaid(t *testing.T) {
	c := sim.New(t, sim.Config{})
	c.RunFor(time.Second)
	setQuota(t, c, "user", "controller_mutation_rate", 2)
	create := func(name string, partitions int32) (time.Duration, error) {
		answer := c.Broker().Ask(sim.CreateRequest(name, partitions, nil))
		return throttleOf(answer), kerr.ErrorForCode(answer.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode)
	}
	pause, err := create("bad name", 100)
	wantErr(t, "a topic that cannot be", err, kerr.InvalidTopicException)
	want(t, "the pause after that", pause, 0)

	pause, err = create("wide", 12)
	wantErr(t, "the topic that overdraws", err, nil)
	wantAbout(t, "the pause after that", pause, 4900*time.Millisecond)

	pause, err = create("next", 1)
	wantErr(t, "a topic while in debt", err, kerr.ThrottlingQuotaExceeded)
	c.RunFor(pause)
	_, err = create("next", 1)
	wantErr(t, "a topic after the pause", err, nil)
}
