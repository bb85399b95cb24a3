package sim_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/sim"
)

// withBystander runs a story of abuse aimed at target, and checks that it stores
// nothing there and that a client of another topic never notices.
func withBystander(t *testing.T, story func(c *sim.Cluster, target *sim.Partition, meanwhile func())) {
	t.Helper()
	c := sim.New(t, sim.Config{Shards: 1})
	target, other, producer := c.CreatePartition("target"), c.CreatePartition("other"), c.NewProducer()
	consumer := c.NewConsumer(sim.ConsumerConfig{Session: true}, other)
	story(c, target, func() { producer.Send(other, c.Value(100)) })
	producer.Flush()
	consumer.CatchUp()
	want(t, "the bystander's retries", producer.Retries, 0)
	target.WantOnEveryReplica()
	c.Broker().Stop()
}

func TestBadBatchGetsAnErrorAndStoresNothing(t *testing.T) {
	set32 := func(at int, value int32) func([]byte) []byte {
		return func(b []byte) []byte { binary.BigEndian.PutUint32(b[at:], uint32(value)); return sim.Reseal(b) }
	}
	setByte := func(at int, value byte) func([]byte) []byte {
		return func(b []byte) []byte { b[at] = value; return sim.Reseal(b) }
	}
	const length, magic, attributes, lastDelta, count, records = 8, 16, 22, 23, 57, 61
	withBystander(t, func(c *sim.Cluster, p *sim.Partition, meanwhile func()) {
		conn := c.Broker().Dial()
		for _, bad := range []struct {
			name  string
			spoil func([]byte) []byte
		}{
			{"wrong CRC", func(b []byte) []byte { b[len(b)-2] ^= 1; return b }},
			{"cut short", func(b []byte) []byte { return b[:len(b)-1] }},
			{"only part of a header", func(b []byte) []byte { return b[:20] }},
			{"empty", func([]byte) []byte { return []byte{} }},
			{"null", func([]byte) []byte { return nil }},
			{"two batches", func(b []byte) []byte { return slices.Concat(b, b) }},
			{"long length", set32(length, 1<<30)},
			{"negative length", set32(length, -5)},
			{"high count", set32(count, 1<<30)},
			{"low count", set32(count, 1)},
			{"zero count", set32(count, 0)},
			{"wrong last offset", set32(lastDelta, 7)},
			{"old magic", setByte(magic, 1)},
			{"unknown codec", setByte(attributes, 7)},
			{"wrong codec", setByte(attributes, byte(kgo.CodecZstd))},
			{"control batch", setByte(attributes, 0x20)},
			{"broken records", setByte(records, 0x7f)},
		} {
			for _, codec := range []sim.Codec{kgo.CodecNone, kgo.CodecGzip} {
				meanwhile()
				raw := bad.spoil(p.Encode(sim.Batch{Values: c.Values(2, 20), Codec: codec}))
				if _, err := p.Outcome(conn.Ask(p.ProduceRequest(sim.AcksAll, raw))); err == nil {
					t.Errorf("%s with codec %d was accepted", bad.name, codec)
				}
			}
		}
	})
}

func TestMisaddressedProduceGetsAnErrorAndOffsetMinusOne(t *testing.T) {
	withBystander(t, func(c *sim.Cluster, p *sim.Partition, meanwhile func()) {
		for _, bad := range []struct {
			spoil func(*kmsg.ProduceRequest)
			want  *kerr.Error
		}{
			{func(r *kmsg.ProduceRequest) { r.Acks = 2 }, kerr.InvalidRequiredAcks},
			{func(r *kmsg.ProduceRequest) { r.Topics[0].TopicID[0]++ }, kerr.UnknownTopicID},
			{func(r *kmsg.ProduceRequest) { r.Version, r.Topics[0].Topic = 9, "unknown" }, kerr.UnknownTopicOrPartition},
			{func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions[0].Partition = 1 }, kerr.UnknownTopicOrPartition},
			{func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions[0].Partition = -1 }, kerr.UnknownTopicOrPartition},
		} {
			meanwhile()
			req := produceOf(p, sim.AcksAll, c.Value(10))
			bad.spoil(req)
			result := c.Broker().Ask(req).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
			wantErr(t, "the produce", kerr.ErrorForCode(result.ErrorCode), bad.want)
			want(t, "its offset", result.BaseOffset, -1)
		}
	})
}

func TestMinimumISRIsCappedByTheReplicationFactor(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition("orders", sim.Settings{"min.insync.replicas": "2"})
	p.Produce(sim.AcksAll, "a")
	p.WantOnEveryReplica("a")
}

func TestBadFrameClosesOnlyItsConnection(t *testing.T) {
	set16 := func(at int, value uint16) func([]byte) []byte {
		return func(f []byte) []byte { binary.BigEndian.PutUint16(f[at:], value); return f }
	}
	resize := func(f []byte) []byte { binary.BigEndian.PutUint32(f, uint32(len(f)-4)); return f }
	const key, version, clientID = 4, 6, 12
	withBystander(t, func(c *sim.Cluster, p *sim.Partition, meanwhile func()) {
		for _, bad := range []struct {
			name  string
			spoil func([]byte) []byte
		}{
			{"negative length", set16(0, 0xffff)},
			{"huge length", set16(0, 0x7fff)},
			{"zero length", func([]byte) []byte { return make([]byte, 4) }},
			{"half a header", func(f []byte) []byte { return resize(f[:7]) }},
			{"half a body", func(f []byte) []byte { return resize(f[:len(f)-30]) }},
			{"unknown request", set16(key, 999)},
			{"negative request", set16(key, 0xffff)},
			{"unknown version", set16(version, 99)},
			{"lying client id", set16(clientID, 0x7fff)},
			{"HTTP", func([]byte) []byte { return []byte("GET / HTTP/1.1\r\n\r\n") }},
		} {
			meanwhile()
			conn := c.Broker().Dial()
			conn.Write(bad.spoil(sim.Frame(produceOf(p, sim.AcksAll, c.Value(20)), 1)))
			want(t, bad.name+" closes at once", c.Within(time.Second, conn.Closed), true)
		}
	})
}

func TestNewApiVersionsGetsAnOldAnswerOnAnOpenConnection(t *testing.T) {
	c := sim.New(t, sim.Config{})
	conn := c.Broker().Dial()
	answer := conn.Ask(&kmsg.ApiVersionsRequest{Version: 99}).(*kmsg.ApiVersionsResponse)
	wantErr(t, "version 99", kerr.ErrorForCode(answer.ErrorCode), kerr.UnsupportedVersion)
	conn.Ask(ping())
}

func TestBadTopicIsRefusedAndMakesNoFiles(t *testing.T) {
	withBystander(t, func(c *sim.Cluster, _ *sim.Partition, meanwhile func()) {
		for _, name := range []string{"", ".", "..", "../bad", "bad/topic", "bad\x00", "bad topic", strings.Repeat("bad", 84)} {
			meanwhile()
			_, err := c.TryCreateTopic(name, 1)
			wantErr(t, "the name "+name, err, kerr.InvalidTopicException)
		}
		for _, settings := range []sim.Settings{{"retention.ms": "soon"}, {"segment.bytes": "1"}, {"no.such.setting": "1"}} {
			_, err := c.TryCreateTopic("bad", 1, settings)
			wantErr(t, "a bad setting", err, kerr.InvalidConfig)
		}
		_, err := c.TryCreateTopic("bad", 0)
		wantErr(t, "no partitions", err, kerr.InvalidPartitions)
		wantErr(t, "the refused topic", kerr.ErrorForCode(c.Describe("bad").ErrorCode), kerr.UnknownTopicOrPartition)
		want(t, "files", len(c.Broker().Files("bad")), 0)
	})
}

func TestLongestTopicNameFitsTheFilesystem(t *testing.T) {
	c := sim.New(t, sim.Config{})
	p := c.CreatePartition(strings.Repeat("x", 249))
	p.Produce(sim.AcksAll, "a")
	cutAndRestart(c.Broker())
	p.WantOnEveryReplica("a")
}
