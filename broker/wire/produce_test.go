package wire

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wantProduce fails unless kmsg reads from body what p holds.
func wantProduce(t *testing.T, p *Produce, version int16, body []byte) {
	t.Helper()
	req := kmsg.ProduceRequest{Version: version}
	if err := req.ReadFrom(body); err != nil {
		t.Fatal(err)
	}
	want := Produce{Acks: req.Acks, TimeoutMillis: req.TimeoutMillis, Partitions: p.Partitions[:0:0]}
	if req.TransactionID != nil {
		want.TransactionalID = []byte(*req.TransactionID)
	}
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			want.Partitions = append(want.Partitions, ProducePartition{
				Topic: topicOf(topic.Topic, topic.TopicID, version), Index: part.Partition, Records: part.Records,
				BadRecord: -1, BaseOffset: -1, LogAppendTime: -1, LogStartOffset: -1,
			})
		}
	}
	if !reflect.DeepEqual(*p, want) {
		t.Fatalf("version %d: got %+v, want %+v", version, *p, want)
	}
}

func TestProduceDecodesAsKmsgDoes(t *testing.T) {
	var p Produce
	forVersions(kmsg.Produce, 0, MaxProduceVersion, 100, func(h Header, rng *rand.Rand) {
		body := randomRequest(rng, h.Key, h.Version).AppendTo(nil)
		wantCutsRefused(t, h, body, func(cut []byte) error { return p.Decode(h.Version, cut, plenty) })
		if err := p.Decode(h.Version, body, plenty); err != nil {
			t.Fatal(err)
		}
		wantProduce(t, &p, h.Version, body)
		if n := len(p.Partitions); n > 0 && !errors.Is(p.Decode(h.Version, body, n), ErrTooManyElements) {
			t.Fatalf("a topic and %d partitions fit in %d elements", n, n)
		}
	})
}

func kmsgProduceResponse(p *Produce, version int16) kmsg.Response {
	resp := &kmsg.ProduceResponse{Version: version, ThrottleMillis: p.ThrottleMillis}
	for _, e := range p.Endpoints {
		resp.Brokers = append(resp.Brokers, kmsg.ProduceResponseBroker{NodeID: e.ID, Host: e.Host, Port: e.Port, Rack: rackOf(e)})
	}
	for i, in := range p.Partitions {
		if i == 0 || !reflect.DeepEqual(in.Topic, p.Partitions[i-1].Topic) {
			resp.Topics = append(resp.Topics, kmsg.ProduceResponseTopic{Topic: string(in.Topic.Name), TopicID: in.Topic.ID})
		}
		out := kmsg.NewProduceResponseTopicPartition()
		out.Partition, out.ErrorCode, out.BaseOffset = in.Index, in.ErrorCode, in.BaseOffset
		out.LogAppendTime, out.LogStartOffset = in.LogAppendTime, in.LogStartOffset
		if in.Leader.Known {
			out.CurrentLeader.LeaderID, out.CurrentLeader.LeaderEpoch = in.Leader.ID, in.Leader.Epoch
		}
		if in.ErrorMessage != "" {
			out.ErrorMessage = &in.ErrorMessage
		}
		if in.ErrorCode != 0 && in.BadRecord >= 0 {
			out.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: in.BadRecord, ErrorMessage: out.ErrorMessage}}
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, out)
	}
	return resp
}

func TestProduceAnswersAsKmsgDoes(t *testing.T) {
	forVersions(kmsg.Produce, 0, MaxProduceVersion, 100, func(h Header, rng *rand.Rand) {
		p := Produce{ThrottleMillis: rng.Int32()}
		for _, topic := range randomTopics(rng, h.Version, rng.IntN(6)) {
			var part ProducePartition
			randomize(rng, reflect.ValueOf(&part).Elem())
			part.Topic, part.Leader.Known = topic, part.Leader.Known && h.Version >= ProduceLeadersSince
			p.Partitions = append(p.Partitions, part)
		}
		if h.Version >= ProduceLeadersSince {
			randomize(rng, reflect.ValueOf(&p.Endpoints).Elem())
		}
		got, want := p.AppendResponse([]byte("old"), h), AppendResponse([]byte("old"), h, kmsgProduceResponse(&p, h.Version))
		if !bytes.Equal(got, want) || len(got)-len("old") > p.ResponseSize(h) {
			t.Fatalf("version %d: got %x, want %x, in at most %d bytes", h.Version, got, want, p.ResponseSize(h))
		}
	})
}

func TestOverlongErrorMessageIsCut(t *testing.T) {
	p := Produce{Partitions: []ProducePartition{{ErrorCode: 87, ErrorMessage: strings.Repeat("é", math.MaxInt16)}}}
	resp := kmsg.ProduceResponse{Version: 8}
	if err := resp.ReadFrom(p.AppendResponse(nil, Header{Version: 8})[8:]); err != nil {
		t.Fatal(err)
	}
	if got := *resp.Topics[0].Partitions[0].ErrorMessage; got != strings.Repeat("é", math.MaxInt16/2) {
		t.Errorf("the message has %d bytes", len(got))
	}
}

// produceRound decodes and answers a request for 16 partitions.
func produceRound(tb testing.TB) func() {
	in := frame(Header{}, &kmsg.ProduceRequest{Version: 12, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: make([]kmsg.ProduceRequestTopicPartition, 16)},
	}})
	var p Produce
	var out []byte
	return func() {
		h, body, err := ParseHeader(in)
		if err != nil || p.Decode(h.Version, body, plenty) != nil {
			tb.Fatal("refused")
		}
		if out = p.AppendResponse(out[:0], h); len(out) > p.ResponseSize(h) {
			tb.Fatal("the answer is above its bound")
		}
	}
}

func TestProduceAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, produceRound(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkProduce(b *testing.B) {
	b.ReportAllocs()
	for round := produceRound(b); b.Loop(); {
		round()
	}
}
