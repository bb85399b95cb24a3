package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"
)

// The exchange is the example of RFC 7677, section 3.
func TestCredentialChecksTheExampleExchange(t *testing.T) {
	const (
		nonce   = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
		salt64  = "W22ZaJ0SNY7soEsUEjb6gQ=="
		message = "n=user,r=rOprNGfwEbeRWgbNEkqO,r=" + nonce + ",s=" + salt64 + ",i=4096,c=biws,r=" + nonce
	)
	salt, _ := base64.StdEncoding.DecodeString(salt64)
	salted, err := SHA256.SaltPassword("pencil", salt, 4096)
	c := SHA256.Credential(salted, salt, 4096)
	if err != nil || SHA256.Check(c) != nil {
		t.Fatal(err, SHA256.Check(c))
	}
	sign := func(key []byte) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(message))
		return mac.Sum(nil)
	}
	if got := base64.StdEncoding.EncodeToString(sign(c.ServerKey)); got != "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" {
		t.Errorf("the server's signature is %s", got)
	}
	clientKey, _ := base64.StdEncoding.DecodeString("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
	for i, b := range sign(c.StoredKey) {
		clientKey[i] ^= b
	}
	if sha256.Sum256(clientKey) != [32]byte(c.StoredKey) {
		t.Error("the client's proof does not pass")
	}
}

func TestPrintedCredentialShowsNoKey(t *testing.T) {
	const want = "a credential of 4096 iterations"
	c := SHA512.Credential([]byte("salted"), []byte("salt"), 4096)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d"} {
		if got := fmt.Sprintf(verb, c); got != want {
			t.Errorf("%s gives %s", verb, got)
		}
	}
	if got, err := json.Marshal([]Credential{c}); string(got) != `["`+want+`"]` {
		t.Errorf("JSON has %s: %v", got, err)
	}
}
