package netio_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

// A rekeyer writes a client's records of TLS 1.3 itself, since crypto/tls never starts
// an update of keys (RFC 8446, 4.6.3).
type rekeyer struct {
	*rig
	client *tls.Conn // For reading.
	raw    *rigConn
	secret []byte
	seq    uint64
}

func (r *rig) rekeyer() (*rekeyer, *session) {
	var secrets strings.Builder
	k, cfg := &rekeyer{rig: r}, clientConfig()
	cfg.KeyLogWriter = &secrets
	client, raw, server := r.visit(cfg, serverConfig())
	r.must(client.Handshake())
	r.must(await(r, server.shaken))
	if client.ConnectionState().CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
		r.Skip("this processor has no AES")
	}
	words := strings.Fields(secrets.String())
	secret, err := hex.DecodeString(words[slices.Index(words, "CLIENT_TRAFFIC_SECRET_0")+2])
	r.must(err)
	k.client, k.raw, k.secret = client, raw, secret
	return k, server
}

func (k *rekeyer) expand(label string, size int) []byte {
	label = "tls13 " + label
	out, err := hkdf.Expand(sha256.New, k.secret, string([]byte{0, byte(size), byte(len(label))})+label+"\x00", size)
	k.must(err)
	return out
}

func (k *rekeyer) seal(kind byte, body []byte) []byte {
	block, err := aes.NewCipher(k.expand("key", 16))
	k.must(err)
	aead, err := cipher.NewGCM(block)
	k.must(err)
	nonce := k.expand("iv", aead.NonceSize())
	binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^k.seq)
	k.seq++
	header := binary.BigEndian.AppendUint16([]byte{23, 3, 3}, uint16(len(body)+1+aead.Overhead()))
	return append(header, aead.Seal(nil, nonce, append(body, kind), header)...)
}

// say updates the keys of both ends so many times, and then sends text.
func (k *rekeyer) say(updates int, text string) {
	var records []byte
	for range updates {
		records = append(records, k.seal(22, []byte{24, 0, 0, 1, 1})...)
		k.secret, k.seq = k.expand("traffic upd", sha256.Size), 0
	}
	_, err := k.raw.Write(append(records, k.seal(23, []byte(text))...))
	k.must(err)
}

func TestTLSGoesOnWithNewKeys(t *testing.T) {
	onEveryBackend(t, func(r *rig) {
		k, server := r.rekeyer()
		for _, updates := range []int{0, 1, 5} {
			k.say(updates, "ping")
			server.expect([]byte("ping"), 0)
			r.want(server.send([]byte("pong")), nil)
			got := make([]byte, 4)
			_, err := io.ReadFull(k.client, got)
			r.must(err)
			r.equal(got, []byte("pong"))
		}
		server.close()
	})
}

func TestTLSEndsAFloodOfKeyUpdates(t *testing.T) {
	// crypto/tls itself refuses more than 16 in a row, but a byte of data starts that count anew.
	for _, perByte := range []int{1, 10} {
		r := newSimRig(t)
		k, server := r.rekeyer()
		for range 1000 / perByte {
			k.say(perByte, "x")
		}
		received, got := 0, result{}
		for got.err == nil {
			received += got.n
			got = await(r, server.recv(nil).results)
		}
		if r.wantCause(got.err, "too many TLS records without data"); received*perByte > 100 {
			t.Errorf("%d updates were served", received*perByte)
		}
		server.close()
	}
}

func TestTLSAllowsKeyUpdatesOverTimeUntilTheirAnswersPileUp(t *testing.T) {
	r := newSimRig(t)
	k, server := r.rekeyer()
	updates, got := 0, result{}
	for ; got.err == nil && updates < 2000; updates += 10 {
		r.world.RunFor(time.Minute)
		k.say(10, "x")
		got = await(r, server.recv(nil).results)
	}
	if r.wantCause(got.err, "faster than it takes answers"); updates < 500 {
		t.Errorf("the session ended after %d updates", updates)
	}
	server.close()
}
