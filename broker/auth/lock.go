package auth

import (
	"crypto/hmac"
	"crypto/subtle"

	"millrace/coordinator/access"
)

// A lock is a credential with the arithmetic of RFC 5802. A decoy does all the same
// work, and never opens.
type lock struct {
	access.Credential
	mechanism access.Mechanism
	real      bool
}

// lockOf makes the decoy even when it is not needed, so that both cases take as long.
func lockOf(users Users, name string, mechanism access.Mechanism) lock {
	l := lock{Credential: decoy(users, name, mechanism), mechanism: mechanism}
	if stored, ok := users.Credential(name, mechanism); ok {
		l.Credential, l.real = stored, true
	}
	return l
}

func (l *lock) sign(key []byte, message string) []byte {
	mac := hmac.New(l.mechanism.Hash, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

func (l *lock) opensWithKey(clientKey []byte) bool {
	h := l.mechanism.Hash()
	h.Write(clientKey)
	return hmac.Equal(h.Sum(nil), l.StoredKey) && l.real
}

// opensWithPassword takes the password's bytes as they are: Kafka does no SASLprep.
func (l *lock) opensWithPassword(password string) bool {
	salted, err := l.mechanism.SaltPassword(password, l.Salt, l.Iterations)
	return err == nil && l.opensWithKey(l.sign(salted, "Client Key"))
}

func (l *lock) opensWithProof(proof []byte, transcript string) bool {
	clientKey := l.sign(l.StoredKey, transcript)
	if len(proof) != len(clientKey) {
		return false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	return l.opensWithKey(clientKey)
}
