package delay

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

// echoThrough connects to a server that sends everything back.
func echoThrough(t *testing.T, roundTrip time.Duration) (*net.TCPConn, *Proxy) {
	t.Helper()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	go func() {
		if conn, err := server.Accept(); err == nil {
			_, _ = io.Copy(conn, conn) // The client sees any failure.
			conn.Close()
		}
	}()
	p, err := Start(server.Addr().String(), roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	conn, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn), p
}

func ping(t testing.TB, conn net.Conn) {
	t.Helper()
	b := []byte{1}
	if _, err := conn.Write(b); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Read(b); err != nil {
		t.Fatal(err)
	}
}

func TestNothingComesBackEarly(t *testing.T) {
	const roundTrip = 10 * time.Millisecond
	conn, _ := echoThrough(t, roundTrip)
	for range 5 {
		sent := time.Now()
		ping(t, conn)
		if took := time.Since(sent); took < roundTrip {
			t.Fatalf("an answer came after %v", took)
		}
	}
}

func TestMoreThanALineHoldsArrivesWholeBeforeTheEnd(t *testing.T) {
	conn, _ := echoThrough(t, 100*time.Millisecond)
	sent := make([]byte, blocks*blockSize+blockSize*3/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = conn.Write(sent) // A failure shows in what comes back.
		_ = conn.CloseWrite()
	}()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came back that differ from the %d sent (%v)", len(got), len(sent), err)
	}
}

func TestCloseDropsConnections(t *testing.T) {
	conn, p := echoThrough(t, 0)
	ping(t, conn)
	p.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the connection is still open")
	}
}
