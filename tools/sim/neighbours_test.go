package sim_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// wantPrompt checks that a story did not have to wait for anyone's timeout.
func wantPrompt(t *testing.T, c *sim.Cluster, story func()) {
	t.Helper()
	began := c.Elapsed()
	story()
	want(t, "an honest client had to wait", c.Elapsed()-began > 2*time.Second, false)
}

func fetchOfMany(topic string, partitions int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.Topics = 7, []kmsg.FetchRequestTopic{{Topic: topic}}
	for p := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.FetchRequestTopicPartition{Partition: p})
	}
	return req
}

func TestHalfSentHugeFramesDoNotHoldUpOrdinaryProduces(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Memory: 32 << 20})
	p := c.CreatePartition("orders")
	for range 3 {
		frame := append(sim.Frame(produceOf(p, sim.AcksAll, "a"), 1), make([]byte, 3<<20)...)
		binary.BigEndian.PutUint32(frame, 99<<20)
		c.Broker().Dial().Write(frame)
	}
	c.RunFor(2 * time.Second)
	wantPrompt(t, c, func() { fill(c, p, 3, 200_000) })
}

func TestLargestFetchSessionIsEvictedAndOthersStillWait(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Memory: 4 << 20}) // Sessions may hold 1,024 partitions.
	p, hoarder := c.CreatePartition("orders"), c.Broker().Dial()
	hoard := fetchOfMany("missing", 1024)
	hoard.SessionEpoch = 0
	id := hoarder.Ask(hoard).(*kmsg.FetchResponse).SessionID
	want(t, "a session at the limit is kept", id != 0, true)

	var positions []sim.Position
	for _, p := range append(c.CreateTopic("wide", 20).Partitions, p) {
		positions = append(positions, p.At(0))
	}
	poll := c.Broker().Dial().Start(longPoll(5*time.Second, 1, positions...))
	c.Await(poll)
	wantAbout(t, "the newcomer's long poll", poll.Took, 5*time.Second)

	hoard.SessionID, hoard.SessionEpoch, hoard.Topics = id, 1, nil
	want(t, "the largest session is gone", hoarder.Ask(hoard).(*kmsg.FetchResponse).ErrorCode != 0, true)
}

func TestFetchThatCannotFitInMemoryClosesItsConnection(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Memory: 4 << 20})
	for _, req := range []*kmsg.FetchRequest{fetchOfMany(strings.Repeat("x", 250), 2), fetchOfMany("missing", 2049)} {
		conn := c.Broker().Dial()
		conn.Start(req)
		c.RunUntil("the connection to close", conn.Closed)
	}
}

func TestStalledReadersLeaveWritersTheirDescriptors(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, MaxFiles: 81}) // That leaves 20 for segments.
	partitions := c.CreateTopic("orders", 40).Partitions
	for group := range 4 {
		var positions []sim.Position
		wantPrompt(t, c, func() {
			for _, p := range partitions[10*group:][:10] {
				fill(c, p, 1, 100_000)
				positions = append(positions, p.At(0))
			}
		})
		reader := c.Broker().Dial()
		reader.Pause(true)
		reader.Start(sim.FetchRequest(positions...))
		c.RunFor(time.Second)
	}
}
