package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

func produceOf(p *sim.Partition, acks sim.Acks, values ...string) *kmsg.ProduceRequest {
	return p.ProduceRequest(acks, p.Encode(sim.Batch{Values: values}))
}

func ping() kmsg.Request { return &kmsg.ApiVersionsRequest{} }

func wantClosed(c *sim.Cluster, conn *sim.Conn) { c.RunUntil("the connection to close", conn.Closed) }

// Conn fails the test on an answer out of turn.
func TestAnswersKeepRequestOrder(t *testing.T) {
	sim.Seeds(t, 5, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Shards: 3})
		partitions, conn := c.CreateTopic("orders", 6).Partitions, c.Broker().Dial()
		c.Broker().Inject(simio.Fault{Ops: simio.Sync, Path: "journals/shard-1", Delay: 20 * time.Millisecond})
		produced, checks := map[*sim.Partition]int{}, []func(){}
		for range 200 {
			p := pick(c.Rand(), partitions...)
			if n := produced[p]; c.Rand().IntN(8) == 0 {
				call := conn.Start(sim.FetchRequest(p.At(0)))
				checks = append(checks, func() { want(t, "a fetch sees the produces before it", p.At(0).In(c.Await(call)).End, int64(n)) })
			} else {
				call := conn.Start(produceOf(p, sim.AcksAll, c.Value(100)))
				checks = append(checks, func() {
					offset, _ := p.Outcome(c.Await(call))
					want(t, "the offset", offset, int64(n))
				})
				produced[p]++
			}
		}
		for _, check := range checks {
			check()
		}
	})
}

func TestAcksNoneGetsNoAnswerAndItsErrorsClose(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, conn := c.CreatePartition("orders"), c.Broker().Dial()
	conn.Start(produceOf(p, sim.AcksNone, "a"))
	conn.Start(produceOf(p, sim.AcksNone, "b"))
	conn.Ask(produceOf(p, sim.AcksOne, "c"))
	p.WantOnEveryReplica("a", "b", "c")

	bad := produceOf(p, sim.AcksNone, "d")
	bad.Topics[0].Partitions[0].Partition = 7
	conn.Start(bad)
	want(t, "closed at once", c.Within(time.Second, conn.Closed), true)
}

func TestAcksNoneIsStoredThoughTheClientHangsUp(t *testing.T) {
	sim.Seeds(t, 10, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		p, conn, values := c.CreatePartition("orders"), c.Broker().Dial(), c.Values(100, 100)
		for _, value := range values {
			conn.Start(produceOf(p, sim.AcksNone, value))
		}
		c.RunUntil("the requests to leave", conn.Flushed)
		conn.Close()
		c.RunFor(time.Second)
		p.WantOnEveryReplica(values...)
	})
}

func TestFrameMayArriveAByteAtATime(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p, conn := c.CreatePartition("orders"), c.Broker().Dial()
	call, frame := conn.Expect(produceOf(p, sim.AcksAll, "a"))
	for i := range frame {
		conn.Write(frame[i : i+1])
		c.RunFor(10 * time.Millisecond)
	}
	c.Await(call)
	p.WantOnEveryReplica("a")
}

var shortTimeouts = sim.Settings{"request.read.timeout.ms": "10000", "connections.max.idle.ms": "60000"}

func TestHalfSentFrameTimesOutHoweverItTrickles(t *testing.T) {
	for _, sent := range []int{2, 4, 50} {
		c := sim.New(t, sim.Config{Settings: shortTimeouts})
		p, conn := c.CreatePartition("orders"), c.Broker().Dial()
		frame, began := sim.Frame(produceOf(p, sim.AcksAll, c.Value(100)), 1), c.Elapsed()
		conn.Write(frame[:sent])
		c.After(9*time.Second, func() { conn.Write(frame[sent : sent+1]) })
		wantClosed(c, conn)
		wantAbout(t, "the timeout", c.Elapsed()-began, 10*time.Second)
		p.WantOnEveryReplica()
	}
}

func TestOnlyIdleConnectionsTimeOut(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: shortTimeouts})
	p, idle, polling := c.CreatePartition("orders"), c.Broker().Dial(), c.Broker().Dial()
	poll := polling.Start(longPoll(3*time.Minute, 1, p.At(0)))
	c.RunFor(59 * time.Second)
	idle.Ask(ping())
	began := c.Elapsed()
	wantClosed(c, idle)
	wantAbout(t, "the timeout", c.Elapsed()-began+10*time.Millisecond, time.Minute)
	c.Await(poll)
}

func TestClientThatNeverReadsIsDropped(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: shortTimeouts})
	b, p := c.Broker(), c.CreatePartition("orders")
	fill(c, p, 4, 200_000)
	stuck := b.Dial()
	stuck.Pause(true)
	stuck.Start(sim.FetchRequest(p.At(0)))
	c.RunFor(time.Second)
	want(t, "sockets", b.OpenSockets(), 2)
	c.RunUntil("only the listener to be left", func() bool { return b.OpenSockets() == 1 })
}

func TestConnectionChurnLeaksNothingAndMixesNothingUp(t *testing.T) {
	sim.Seeds(t, 3, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Memory: 8 << 20})
		b, partitions := c.Broker(), c.CreateTopic("orders", 4).Partitions
		consumer := c.NewConsumer(sim.ConsumerConfig{Session: true}, partitions...)
		for range 300 {
			p, conn := pick(c.Rand(), partitions...), b.Dial()
			conn.Start(produceOf(p, sim.AcksAll, c.Value(pick(c.Rand(), 10, 5000, 100_000))))
			poll := longPoll(time.Hour, pick[int32](c.Rand(), 1, 1<<30), p.At(0), partitions[0].At(0))
			poll.SessionEpoch = pick[int32](c.Rand(), -1, 0)
			conn.Start(poll)
			c.After(time.Duration(c.Rand().IntN(4000))*time.Microsecond, conn.Close)
			c.RunFor(500 * time.Microsecond)
		}
		c.Verify()
		consumer.CatchUp()
		consumer.Stop()
		c.RunUntil("only the listener to be left", func() bool { return b.OpenSockets() == 1 })
		b.Stop()
	})
}
