package mirror

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
)

// emptyHanded is a broker that answers every fetch of t-0 with a high watermark of 5 and no records.
func emptyHanded(t *testing.T, millrace bool) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	versions := kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.Fetch), MaxVersion: 11}}}
	if millrace {
		versions.ApiKeys = append(versions.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(mirrorwire.AppendKey)})
	}
	fetch := kmsg.FetchResponse{Version: 11, Topics: []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 5}}}}}
	answers := map[kmsg.Key]kmsg.Response{kmsg.ApiVersions: &versions, kmsg.Fetch: &fetch}
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		var size int32
		for binary.Read(socket, binary.BigEndian, &size) == nil {
			request := make([]byte, size)
			if _, err := io.ReadFull(socket, request); err != nil {
				return
			}
			answer := answers[kmsg.Key(binary.BigEndian.Uint16(request))].AppendTo(request[4:8:8])
			_, _ = socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...)) // The next read fails too.
		}
	}()
	return listener.Addr().String()
}

func TestOnlyACompactedLogOfKafkaIsTakenToEndInAGap(t *testing.T) {
	t.Parallel()
	target := newSite(t)
	for _, c := range []struct {
		topic, policy string
		millrace      bool
		want          string
		err           error
	}{
		{"gap", "compact", false, "start 0, stable 5, end 5", nil},
		{"tiered", "delete", false, "start 0, stable 0, end 0", errWithheld},
		{"withheld", "compact", true, "start 0, stable 0, end 0", errWithheld},
	} {
		from := Place{Topic: "t", Leader: emptyHanded(t, c.millrace)}
		source, err := Open("source", Endpoint{Seeds: []string{from.Leader}})
		must(t, err)
		t.Cleanup(source.Close)
		target.plantable(c.topic, elsewhere)
		target.awaitBounds(c.topic, "start 0, stable 0, end 0")
		to, err := target.Locate(target.ctx, c.topic, 0)
		must(t, err)
		p := &partition{mirror: &mirror{Config: Config{Source: source, Target: target.Side}}, run: new(run), state: progress{epoch: -1}}
		p.run.learnPolicy(Settings{Values: map[string]string{"cleanup.policy": c.policy}})
		if err := (&stream{partition: p, ctx: target.ctx, from: from, to: to}).resume(); !errors.Is(err, c.err) {
			t.Errorf("%s: got %v, want %v", c.topic, err, c.err)
		}
		target.awaitBounds(c.topic, c.want)
	}
}
