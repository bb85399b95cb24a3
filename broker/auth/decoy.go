package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"math/big"
	"math/rand/v2"

	"millrace/coordinator/access"
)

// plainModel is imitated when nobody has a credential for a mechanism.
var plainModel = access.Credential{Iterations: 4096, Salt: make([]byte, 32)}

// decoy invents a credential for a name. SCRAM shows a salt and an iteration count to
// anyone who asks, so these follow some real credential, and are the same on every node
// and every day.
func decoy(users Users, name string, mechanism access.Mechanism) access.Credential {
	key := users.DecoyKey()
	pick := derive(key, 0, name)
	model, ok := users.CredentialLike(binary.BigEndian.Uint64(pick[:]), mechanism)
	if !ok {
		model = plainModel
	}
	noKey := make([]byte, mechanism.Hash().Size())
	salt := imitate(model.Salt, rand.NewChaCha8(derive(key, byte(mechanism), name)))
	return access.Credential{Iterations: model.Iterations, Salt: salt, StoredKey: noKey, ServerKey: noKey}
}

func derive(key [32]byte, purpose byte, name string) [32]byte {
	mac := hmac.New(sha256.New, key[:])
	mac.Write(append([]byte{purpose}, name...))
	return [32]byte(mac.Sum(nil))
}

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base36 = digits + lower
)

// alphabets are those that tools make salts from, narrowest first.
var alphabets = []string{
	digits + "abcdef", digits + "ABCDEF", upper + "234567", base36,
	base36 + upper, base36 + upper + "+/", base36 + upper + "-_",
	base36 + upper + " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
}

// imitate makes a salt that the maker of model might have made.
func imitate(model []byte, stream *rand.ChaCha8) []byte {
	text := bytes.TrimRight(model, "=") // Padding stays as it is.
	alphabet := alphabetOf(text)
	if alphabet == "" {
		return draw(stream, len(model))
	}
	if alphabet == base36 && len(text) == len(model) && (len(model) == 25 || len(model) == 26 && model[0] == '1') {
		return javaSalt(stream, len(model))
	}
	salt := bytes.Clone(model)
	for i := range text {
		salt[i] = alphabet[stream.Uint64()%uint64(len(alphabet))]
	}
	return salt
}

// alphabetOf is empty for a salt that is not text.
func alphabetOf(salt []byte) string {
	for _, alphabet := range alphabets {
		if len(bytes.Trim(salt, alphabet)) == 0 {
			return alphabet
		}
	}
	return ""
}

// javaSalt is a number of 130 bits in base 36, as Kafka's tools make. Its first digit
// is far from uniform, and would give a simpler decoy away.
func javaSalt(stream *rand.ChaCha8, length int) []byte {
	for {
		number := draw(stream, 17)
		number[0] &= 0b11
		if salt := new(big.Int).SetBytes(number).Append(nil, 36); len(salt) == length {
			return salt
		}
	}
}

func draw(stream *rand.ChaCha8, n int) []byte {
	drawn := make([]byte, n)
	for i := range drawn {
		drawn[i] = byte(stream.Uint64())
	}
	return drawn
}
