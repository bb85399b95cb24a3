package differential

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"hash"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// What the harness chooses for every credential and login.
const (
	salt        = "a pinch of salt"
	iterations  = 4096
	clientNonce = "client-nonce"
)

// A scramMechanism does the client's sums of RFC 5802. No library would send the wrong messages that logins try.
type scramMechanism struct {
	name   string
	code   int8
	hash   func() hash.Hash
	salted []byte // The password.
}

var scramMechanisms = []scramMechanism{newSCRAM("SCRAM-SHA-256", 1, sha256.New), newSCRAM("SCRAM-SHA-512", 2, sha512.New)}

func newSCRAM(name string, code int8, h func() hash.Hash) scramMechanism {
	salted, err := pbkdf2.Key(h, password, []byte(salt), iterations, h().Size())
	if err != nil {
		panic(err)
	}
	return scramMechanism{name, code, h, salted}
}

func (m scramMechanism) credential(user string) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: m.code, Iterations: iterations, Salt: []byte(salt), SaltedPassword: m.salted}
}

func (m scramMechanism) sign(key []byte, text string) []byte {
	mac := hmac.New(m.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// proof and verifier take the messages so far, joined by commas.
func (m scramMechanism) proof(messages string) string {
	key, stored := m.sign(m.salted, "Client Key"), m.hash()
	stored.Write(key)
	subtle.XORBytes(key, key, m.sign(stored.Sum(nil), messages))
	return "p=" + base64.StdEncoding.EncodeToString(key)
}

func (m scramMechanism) verifier(messages string) string {
	return "v=" + base64.StdEncoding.EncodeToString(m.sign(m.sign(m.salted, "Server Key"), messages))
}

var escapeName = strings.NewReplacer("=", "=3D", ",", "=2C").Replace
