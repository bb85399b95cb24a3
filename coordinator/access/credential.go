package access

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
)

// A Mechanism is a kind of SCRAM, numbered as in Kafka.
type Mechanism int8

// The mechanisms.
const (
	SHA256 Mechanism = 1
	SHA512 Mechanism = 2
)

// Mechanisms lists them all.
var Mechanisms = []Mechanism{SHA256, SHA512}

// The bounds on a credential. Those on iterations are Kafka's.
const (
	MinIterations = 4096
	MaxIterations = 16384
	MaxSaltBytes  = 256
)

// Known reports whether m is one of Mechanisms. Only those have a hash.
func (m Mechanism) Known() bool { return m == SHA256 || m == SHA512 }

func (m Mechanism) String() string {
	switch m {
	case SHA256:
		return "SCRAM-SHA-256"
	case SHA512:
		return "SCRAM-SHA-512"
	default:
		return "UNKNOWN"
	}
}

// Hash returns a new hash of m's kind.
func (m Mechanism) Hash() hash.Hash {
	if m == SHA512 {
		return sha512.New()
	}
	return sha256.New()
}

// A Credential checks a password without holding it, or anything that logs in (RFC 5802).
type Credential struct {
	Iterations                 int32
	Salt, StoredKey, ServerKey []byte
}

// String says nothing of the salt or the keys.
func (c Credential) String() string {
	return fmt.Sprintf("a credential of %d iterations", c.Iterations)
}

// Format hides them from whatever prints a credential by mistake, with any verb.
func (c Credential) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.String()) }

// MarshalText hides them from a JSON log.
func (c Credential) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// SaltPassword is the slow step from a password to a credential. It takes
// milliseconds, so a loop leaves it to a job.
func (m Mechanism) SaltPassword(password string, salt []byte, iterations int32) ([]byte, error) {
	return pbkdf2.Key(m.Hash, password, salt, int(iterations), m.Hash().Size())
}

// Credential is the quick step that follows. The result does not alias its arguments.
func (m Mechanism) Credential(saltedPassword, salt []byte, iterations int32) Credential {
	key := func(label string) []byte {
		mac := hmac.New(m.Hash, saltedPassword)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	stored := m.Hash()
	stored.Write(key("Client Key"))
	return Credential{iterations, append([]byte(nil), salt...), stored.Sum(nil), key("Server Key")}
}

// Check returns why c cannot be stored for m.
func (m Mechanism) Check(c Credential) error {
	switch size := m.Hash().Size(); {
	case c.Iterations < MinIterations || c.Iterations > MaxIterations:
		return fmt.Errorf("a credential has %d to %d iterations, not %d", MinIterations, MaxIterations, c.Iterations)
	case len(c.Salt) == 0 || len(c.Salt) > MaxSaltBytes:
		return fmt.Errorf("a salt has 1 to %d bytes, not %d", MaxSaltBytes, len(c.Salt))
	case len(c.StoredKey) != size || len(c.ServerKey) != size:
		return fmt.Errorf("the keys of %v have %d bytes", m, size)
	}
	return nil
}
