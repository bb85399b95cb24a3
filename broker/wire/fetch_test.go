package wire

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wantFetch fails unless f holds what req does.
func wantFetch(t *testing.T, f *Fetch, req *kmsg.FetchRequest) {
	t.Helper()
	want := Fetch{
		ReplicaID: req.ReplicaID, MaxWaitMillis: req.MaxWaitMillis, MinBytes: req.MinBytes, MaxBytes: req.MaxBytes,
		SessionID: req.SessionID, SessionEpoch: req.SessionEpoch, IsolationLevel: req.IsolationLevel,
		Partitions: f.Partitions[:0:0], Forgotten: f.Forgotten[:0:0],
	}
	if req.Version >= 11 {
		want.Rack = []byte(req.Rack)
	}
	if req.Version >= 15 {
		want.ReplicaID = req.ReplicaState.ID
	}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			want.Partitions = append(want.Partitions, FetchPartition{
				Topic: topicOf(topic.Topic, topic.TopicID, req.Version), Index: p.Partition, Offset: p.FetchOffset,
				CurrentLeaderEpoch: p.CurrentLeaderEpoch, LastFetchedEpoch: p.LastFetchedEpoch, MaxBytes: p.PartitionMaxBytes,
			})
		}
	}
	for _, topic := range req.ForgottenTopics {
		for _, index := range topic.Partitions {
			want.Forgotten = append(want.Forgotten, Forgotten{topicOf(topic.Topic, topic.TopicID, req.Version), index})
		}
	}
	if !reflect.DeepEqual(*f, want) {
		t.Fatalf("version %d: got %+v, want %+v", req.Version, *f, want)
	}
}

func TestFetchDecodesAsKmsgDoes(t *testing.T) {
	var f Fetch
	forVersions(kmsg.Fetch, MinFetchVersion, MaxFetchVersion, 100, func(h Header, rng *rand.Rand) {
		body := randomRequest(rng, h.Key, h.Version).AppendTo(nil)
		wantCutsRefused(t, h, body, func(cut []byte) error { return f.Decode(h.Version, cut, plenty) })
		req := kmsg.FetchRequest{Version: h.Version}
		if err := errors.Join(f.Decode(h.Version, body, plenty), req.ReadFrom(body)); err != nil {
			t.Fatal(err)
		}
		wantFetch(t, &f, &req)
		if n := len(f.Partitions) + len(f.Forgotten); n > 0 && !errors.Is(f.Decode(h.Version, body, n), ErrTooManyElements) {
			t.Fatalf("a topic and %d partitions fit in %d elements", n, n)
		}
	})
}

func TestVersionsOutOfRangeAreRefused(t *testing.T) {
	body := make([]byte, 100)
	for i, err := range []error{
		new(Fetch).Decode(MinFetchVersion-1, body, plenty), new(Fetch).Decode(MaxFetchVersion+1, body, plenty),
		new(Produce).Decode(-1, body, plenty), new(Produce).Decode(MaxProduceVersion+1, body, plenty),
	} {
		if !errors.Is(err, ErrVersion) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

func recordsOf(p *FetchedPartition) []byte { return bytes.Repeat([]byte{byte(p.Index)}, p.RecordsLen) }

func kmsgFetchResponse(r *FetchResponse, version int16) kmsg.Response {
	resp := &kmsg.FetchResponse{Version: version, ThrottleMillis: r.ThrottleMillis, ErrorCode: r.ErrorCode, SessionID: r.SessionID}
	for _, e := range r.Endpoints {
		resp.Brokers = append(resp.Brokers, kmsg.FetchResponseBroker{NodeID: e.ID, Host: e.Host, Port: e.Port, Rack: rackOf(e)})
	}
	for i, in := range r.Partitions {
		if i == 0 || !reflect.DeepEqual(in.Topic, r.Partitions[i-1].Topic) {
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: string(in.Topic.Name), TopicID: in.Topic.ID})
		}
		out := kmsg.NewFetchResponseTopicPartition()
		out.Partition, out.ErrorCode, out.RecordBatches = in.Index, in.ErrorCode, recordsOf(&in)
		out.HighWatermark, out.LastStableOffset, out.LogStartOffset = in.HighWatermark, in.LastStableOffset, in.LogStartOffset
		if in.Diverged {
			out.DivergingEpoch.Epoch, out.DivergingEpoch.EndOffset = in.DivergingEpoch, in.DivergingEnd
		}
		if in.Leader.Known {
			out.CurrentLeader.LeaderID, out.CurrentLeader.LeaderEpoch = in.Leader.ID, in.Leader.Epoch
		}
		if in.Redirected {
			out.PreferredReadReplica = in.ReadReplica
		}
		if r.ReadCommitted {
			out.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
			for _, a := range in.Aborted {
				out.AbortedTransactions = append(out.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.ProducerID, FirstOffset: int64(a.First)})
			}
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, out)
	}
	return resp
}

func TestFetchAnswersAsKmsgDoes(t *testing.T) {
	forVersions(kmsg.Fetch, MinFetchVersion, MaxFetchVersion, 100, func(h Header, rng *rand.Rand) {
		var r FetchResponse
		randomize(rng, reflect.ValueOf(&r).Elem())
		for i, topic := range randomTopics(rng, h.Version, len(r.Partitions)) {
			r.Partitions[i].Topic, r.Partitions[i].RecordsLen = topic, 1<<rng.IntN(16)-1
			r.Partitions[i].Spliced = r.Partitions[i].RecordsLen * rng.IntN(3) / 2
		}
		if h.Version < FetchLeadersSince {
			r.Endpoints = nil
		}
		got := r.Append([]byte("old"), h)
		if n := len(got) - len("old"); n > r.Size(h) {
			t.Fatalf("version %d: %d bytes, above the bound of %d", h.Version, n, r.Size(h))
		}
		for _, p := range slices.Backward(r.Partitions) {
			copy(got[p.At:], recordsOf(&p)[p.Spliced:])
			got = slices.Insert(got, p.At, recordsOf(&p)[:p.Spliced]...)
		}
		if want := AppendResponse([]byte("old"), h, kmsgFetchResponse(&r, h.Version)); !bytes.Equal(got, want) {
			t.Fatalf("version %d: %+v is encoded differently", h.Version, r)
		}
	})
}

// fetchRound decodes and answers a request for 16 partitions.
func fetchRound(tb testing.TB) func() {
	h := Header{Key: kmsg.Fetch, Version: MaxFetchVersion}
	body := (&kmsg.FetchRequest{Version: h.Version, Topics: []kmsg.FetchRequestTopic{
		{Partitions: make([]kmsg.FetchRequestTopicPartition, 16)},
	}}).AppendTo(nil)
	r := FetchResponse{Partitions: slices.Repeat([]FetchedPartition{{RecordsLen: 100}, {RecordsLen: 1 << 20, Spliced: 1 << 20}}, 8)}
	var f Fetch
	var out []byte
	return func() {
		if err := f.Decode(h.Version, body, plenty); err != nil {
			tb.Fatal(err)
		}
		out = r.Append(slices.Grow(out[:0], r.Size(h)), h)
	}
}

func TestFetchAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, fetchRound(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkFetch(b *testing.B) {
	b.ReportAllocs()
	for round := fetchRound(b); b.Loop(); {
		round()
	}
}
