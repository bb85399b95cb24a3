package netio_test

import (
	"crypto/tls"
	"io"
	"strings"
	"testing"

	"millrace/netio"
)

func TestTLSCarriesBytesWhateverTheBuffers(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.sessions()
		for i, sizes := range [][]int{{0}, {1 << 20}, {16 << 10, 0, 1, 70_000, 5000}} {
			there, back := noise(i, 600_000), noise(i+10, 40_000)
			sent, answered := client.send(there), server.send(shred(back)...)
			server.expect(there, sizes...)
			client.expect(back, sizes...)
			if n, m := r.want(sent, nil).n, r.want(answered, nil).n; n != len(there) || m != len(back) {
				r.Fatalf("the sends report %d and %d bytes", n, m)
			}
		}
		r.want(client.send(), nil)
		waiting := server.recv(nil)
		if n := client.held() + server.held(); n != 0 {
			r.Errorf("idle sessions hold %d bytes", n)
		}
		client.close()
		r.want(waiting, io.EOF)
		server.close()
	})
}

func TestTLSTakesRecordsInFragments(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			cfg := clientConfig()
			cfg.MaxVersion, cfg.CurvePreferences = version, []tls.CurveID{tls.X25519}
			client, raw, server := r.visit(cfg, serverConfig())
			raw.piece = 3
			r.must(client.Handshake())
			r.must(await(r, server.shaken))

			raw.piece = 1
			want, waiting := noise(1, 30), server.recv(nil)
			_, err := client.Write(want)
			r.must(err)
			r.equal(r.want(waiting, nil).lent, want)
			server.close()
		}
	})
}

func TestTLSSendsAFileBehindItsHeader(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		data := noise(1, 2<<20+77)
		file := r.file("log", 0, data)
		client, server := r.sessions()
		for _, scarce := range []bool{false, true} {
			r.do(func() { client.scarce, server.scarce = scarce, scarce })
			r.want(server.start(netio.Op{Kind: netio.Send, Flags: netio.More, Bufs: [][]byte{data[:5]}}), nil)
			sent := server.start(netio.Op{Kind: netio.SendFile, File: file, Pos: 5, Len: int64(len(data) - 5)})
			if n := server.held(); scarce && n > 64<<10 {
				r.Errorf("short of memory, a transfer holds %d bytes", n)
			}
			client.expect(data, 1<<20)
			if n := r.want(sent, nil).n; n != len(data)-5 {
				r.Fatalf("the send reports %d bytes", n)
			}
		}
		r.want(server.start(netio.Op{Kind: netio.SendFile, File: file, Pos: int64(len(data) - 1), Len: 2}), io.ErrUnexpectedEOF)
		server.close()
		client.close()
	})
}

func TestTLSLosesNothingToACanceledRecv(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.sessions()
		for i, buf := range [][]byte{nil, make([]byte, 10), make([]byte, 1<<20)} {
			r.cancel(server.recv(buf))
			r.want(client.send(noise(i, 100)), nil)
			server.expect(noise(i, 100), 0)
		}
		server.close()
		client.close()
	})
}

func TestTLSClosesThoughTheOtherEndReadsNothing(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.sessions()
		stuck := server.send(make([]byte, overflow))
		r.want(client.recv(make([]byte, 1)), nil)
		r.cancel(stuck)
		server.close()
		client.close() // With bytes that it has received and not opened.
	})
}

func TestTLSRefusesAChangedRecord(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		client, server := r.sessions()
		r.want(client.send([]byte("true")), nil)
		r.run(sendOp(client.sock, append([]byte{23, 3, 3, 0, 30}, noise(1, 30)...)))
		server.expect([]byte("true"), 0)
		for range 2 {
			if got := await(r, server.recv(nil).results); got.err == nil || !strings.Contains(got.err.Error(), "bad record MAC") {
				r.Fatalf("got %d bytes and %v", got.n, got.err)
			}
		}
		server.close()
		client.close()
	})
}
