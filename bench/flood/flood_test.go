package flood

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/internal/testnode"
	"millrace/bench/machine"
	"millrace/bench/peer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// moved runs a flood until it has moved a few batches, and returns its bytes.
func moved(t *testing.T, cfg Config, client Client) int64 {
	t.Helper()
	f := Start(t.Context(), cfg, client)
	err := machine.Await(t.Context(), "the flood's bytes", time.Millisecond, time.Minute, func() bool {
		return f.Bytes() > 4*batchBytes || f.failure.Load() != nil
	})
	must(t, errors.Join(err, f.Stop()))
	return f.Bytes()
}

func TestEveryClientWritesWhatItCountsAndReads(t *testing.T) {
	broker := peer.Broker{Addr: testnode.Start(t, 0)}
	must(t, broker.With(func(c *peer.Client) error {
		for name, client := range map[string]Client{"stock": Stock, "obedient": Obedient, "deaf": Deaf, "reconnecting": Reconnecting} {
			cfg := Config{Addr: broker.Addr, Topic: name, Partitions: 1, Clients: 2}
			must(t, c.CreateTopic(t.Context(), name, cfg.Partitions, nil))
			counted := moved(t, cfg, client)
			ends, err := c.Ends(t.Context(), name)
			must(t, err)
			if stored := ends[0] * RecordSize; stored < counted {
				t.Errorf("%s counted %d bytes, and %d are stored", name, counted, stored)
			}
			cfg.Fetch = true
			moved(t, cfg, client)
		}
		return nil
	}))
}

func TestRefusalEndsAFlood(t *testing.T) {
	cfg := Config{Addr: testnode.Start(t, 0), Topic: "missing", Partitions: 1, Clients: 2}
	for _, cfg.Fetch = range []bool{false, true} {
		f := Start(t.Context(), cfg, Deaf)
		f.running.Wait()
		if err := f.Stop(); !errors.Is(err, kerr.UnknownTopicOrPartition) || f.Bytes() != 0 {
			t.Errorf("fetching %v: %d bytes, and %v", cfg.Fetch, f.Bytes(), err)
		}
	}
}

// A script is a broker whose every step the test takes itself.
type script struct {
	*testing.T
	listener net.Listener
}

// floodScript starts one client, which writes.
func floodScript(t *testing.T, client Client) script {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := Start(context.Background(), Config{Addr: listener.Addr().String(), Topic: "t", Partitions: 1, Clients: 1}, client)
	t.Cleanup(func() {
		_ = f.Stop() // It may have seen the script's connections close.
		listener.Close()
	})
	return script{t, listener}
}

func (s script) accept() net.Conn {
	c, err := s.listener.Accept()
	must(s.T, err)
	s.Cleanup(func() { c.Close() })
	must(s.T, c.SetDeadline(time.Now().Add(time.Minute)))
	return c
}

func (s script) readRequest(c net.Conn) {
	var size int32
	must(s.T, binary.Read(c, binary.BigEndian, &size))
	_, err := io.CopyN(io.Discard, c, int64(size))
	must(s.T, err)
}

// throttleFirst answers a connection's first request, and asks for a pause of an hour.
func (s script) throttleFirst(c net.Conn) {
	s.readRequest(c)
	resp := kmsg.ProduceResponse{Version: produceVersion, ThrottleMillis: int32(time.Hour.Milliseconds())}
	body := resp.AppendTo([]byte{0, 0, 0, 1})
	_, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	must(s.T, err)
}

func TestObedientClientPausesAsLongAsItIsTold(t *testing.T) {
	pauses := make(chan time.Duration, 1)
	s := floodScript(t, func(ctx context.Context, f *Flood) error {
		return f.obey(ctx, func(_ context.Context, d time.Duration) error {
			pauses <- d
			return nil
		})
	})
	c := s.accept()
	s.throttleFirst(c)
	if pause := <-pauses; pause != time.Hour {
		t.Errorf("it paused for %v", pause)
	}
	s.readRequest(c)
}

func TestDeafClientWaitsForNeitherThrottleNorAnswer(t *testing.T) {
	s := floodScript(t, Deaf)
	c := s.accept()
	s.throttleFirst(c)
	for range 10 {
		s.readRequest(c)
	}
}

func TestReconnectingClientLeavesAThrottledConnection(t *testing.T) {
	s := floodScript(t, Reconnecting)
	first := s.accept()
	s.throttleFirst(first)
	if more, err := io.ReadAll(first); len(more) > 0 || err != nil {
		t.Errorf("it sent %d more bytes (%v)", len(more), err)
	}
	s.readRequest(s.accept())
}
