package peer

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"millrace/netio/secure/testca"
)

// cipher is the one that every TLS connection must have. Left alone, Java would pick AES-256.
const cipher = tls.TLS_AES_128_GCM_SHA256

// superuser is whoever uses the plaintext listener.
const superuser = "User:ANONYMOUS"

// Secure gives a lone broker that has never started a second listener, at SecureAddr, which
// needs TLS and a login. The broker will enforce ACLs, with a superuser at Addr.
func (b *Broker) Secure() (err error) {
	if b.SecureAddr, err = freeAddr(); err != nil {
		return err
	}
	authority := testca.New()
	pair := authority.Issue(testca.Subject{CommonName: "broker", Hosts: []string{"127.0.0.1"}})
	b.clientTLS = &tls.Config{
		RootCAs: authority.Pool(), MinVersion: tls.VersionTLS13,
		CurvePreferences: []tls.CurveID{tls.X25519}, VerifyConnection: checkCipher,
	}
	return errors.Join(os.WriteFile(b.certPath(), pair.CertPEM, 0o600), os.WriteFile(b.keyPath(), slices.Concat(pair.KeyPEM, pair.CertPEM), 0o600))
}

func (b *Broker) secure() bool     { return b.SecureAddr != "" }
func (b *Broker) certPath() string { return filepath.Join(b.Dir, "cert.pem") }

// keyPath has the certificate too, since Kafka takes both from one file.
func (b *Broker) keyPath() string { return filepath.Join(b.Dir, "key.pem") }

func checkCipher(state tls.ConnectionState) error {
	if state.CipherSuite != cipher {
		return fmt.Errorf("the broker chose %s, not %s", tls.CipherSuiteName(state.CipherSuite), tls.CipherSuiteName(cipher))
	}
	return nil
}
