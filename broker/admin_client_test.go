package broker_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An adminConn sends requests exactly as given, which no real client would.
type adminConn struct {
	*testing.T
	conn   net.Conn
	prefix string // Keeps a test's topics apart on a shared broker.
	kafka  bool
}

func dialAdmin(t *testing.T, addr string) *adminConn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &adminConn{T: t, conn: conn}
}

// likeKafka connects to a new node, for a test that Apache Kafka passes too. To
// see that it does, set MILLRACE_TEST_KAFKA to the address of a single Kafka node
// with id 1 and default settings.
func likeKafka(t *testing.T) *adminConn {
	t.Helper()
	addr := os.Getenv("MILLRACE_TEST_KAFKA")
	if addr == "" {
		return dialAdmin(t, startNode(t, nil))
	}
	a := dialAdmin(t, addr)
	a.prefix, a.kafka = fmt.Sprintf("%x-", time.Now().UnixNano()), true
	return a
}

func (a *adminConn) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func askAdmin[R kmsg.Response](a *adminConn, version int16, req kmsg.Request) R {
	a.Helper()
	req.SetVersion(version)
	a.send(req)
	return receive[R](a, req)
}

func (a *adminConn) send(req kmsg.Request) {
	a.Helper()
	a.must(a.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := a.conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, 1))
	a.must(err)
}

func (a *adminConn) readFrame() []byte {
	a.Helper()
	var size int32
	a.must(binary.Read(a.conn, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(a.conn, frame)
	a.must(err)
	return frame
}

func receive[R kmsg.Response](a *adminConn, req kmsg.Request) R {
	a.Helper()
	return decodeFrame(a, req, a.readFrame()).(R)
}

func decodeFrame(a *adminConn, req kmsg.Request, frame []byte) kmsg.Response {
	a.Helper()
	resp, body := req.ResponseKind(), frame[4:]
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	a.must(resp.ReadFrom(body))
	return resp
}

func (a *adminConn) wantCode(what string, got int16, want *kerr.Error) {
	a.Helper()
	if kerr.TypedErrorForCode(got) != want {
		a.Errorf("%s: got %v, want %v", what, kerr.ErrorForCode(got), want)
	}
}

// await holds a test until a change shows. Kafka answers before its own image has
// it; Millrace must show it at once.
func (a *adminConn) await(what string, shows func() bool) {
	a.Helper()
	for deadline := time.Now().Add(10 * time.Second); !shows(); {
		if !a.kafka || time.Now().After(deadline) {
			a.Fatalf("%s does not show", what)
		}
	}
}

func (a *adminConn) topicSpec(name string, partitions int32, settings ...string) kmsg.CreateTopicsRequestTopic {
	spec := kmsg.CreateTopicsRequestTopic{Topic: a.prefix + name, NumPartitions: partitions, ReplicationFactor: -1}
	for i := 0; i < len(settings); i += 2 {
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	return spec
}

func (a *adminConn) tryCreate(specs ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	a.Helper()
	return askAdmin[*kmsg.CreateTopicsResponse](a, 7, &kmsg.CreateTopicsRequest{Topics: specs, TimeoutMillis: 30_000}).Topics
}

func (a *adminConn) create(name string, partitions int32, settings ...string) kmsg.CreateTopicsResponseTopic {
	a.Helper()
	created := a.tryCreate(a.topicSpec(name, partitions, settings...))[0]
	a.must(kerr.ErrorForCode(created.ErrorCode))
	a.await(name, func() bool { return a.lookUp(created.Topic).ErrorCode == 0 })
	return created
}

func metadataFor(names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func (a *adminConn) lookUp(name string) kmsg.MetadataResponseTopic {
	a.Helper()
	return askAdmin[*kmsg.MetadataResponse](a, 13, metadataFor(name)).Topics[0]
}

func (a *adminConn) tryDelete(topics ...kmsg.DeleteTopicsRequestTopic) []kmsg.DeleteTopicsResponseTopic {
	a.Helper()
	return askAdmin[*kmsg.DeleteTopicsResponse](a, 6, &kmsg.DeleteTopicsRequest{Topics: topics, TimeoutMillis: 30_000}).Topics
}
