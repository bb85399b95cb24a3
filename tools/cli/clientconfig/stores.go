package clientconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	keystore "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	pkcs12 "software.sslmate.com/src/go-pkcs12"

	"millrace/tools/cli/certs"
)

// A store's format is told by its content, as Java tells it: keytool writes PKCS #12 even to a file named .jks.

func isJKS(content []byte) bool { return bytes.HasPrefix(content, []byte("\xfe\xed\xfe\xed")) }

// isPKCS12 looks for an ASN.1 sequence of more than 127 bytes.
func isPKCS12(content []byte) bool {
	return len(content) > 1 && content[0] == 0x30 && content[1] >= 0x80
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func chainPEM(chain []*x509.Certificate) (text []byte) {
	for _, cert := range chain {
		text = append(text, certificatePEM(cert.Raw)...)
	}
	return text
}

func keyPEM(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func unopened(format, passwordKey string, err error) error {
	return fmt.Errorf("cannot open the %s store (%w); check %s", format, err, passwordKey)
}

// trustedPEM returns the certificates that a store vouches for.
func trustedPEM(content []byte, password string) (text []byte, _ error) {
	switch {
	case isJKS(content):
		store := keystore.New()
		if err := store.Load(bytes.NewReader(content), []byte(password)); err != nil {
			return nil, unopened("JKS", "ssl.truststore.password", err)
		}
		for _, alias := range store.Aliases() {
			if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
				text = append(text, certificatePEM(entry.Certificate.Content)...)
			}
		}
		return text, nil
	case isPKCS12(content):
		trusted, err := pkcs12.DecodeTrustStore(content, password)
		if err != nil { // One file may be both stores.
			if _, _, trusted, _ = pkcs12.DecodeChain(content, password); len(trusted) == 0 {
				return nil, unopened("PKCS #12", "ssl.truststore.password", err)
			}
		}
		return chainPEM(trusted), nil
	}
	return content, nil
}

// identityPEM returns a chain and its key, decrypted. Only PEM may have the key apart from the store.
func identityPEM(store, key []byte, storePassword, keyPassword string) ([]byte, error) {
	switch {
	case key == nil && isJKS(store):
		return identityInJKS(store, storePassword, cmp.Or(keyPassword, storePassword))
	case key == nil && isPKCS12(store):
		private, leaf, issuers, err := pkcs12.DecodeChain(store, storePassword)
		if err != nil {
			return nil, unopened("PKCS #12", "ssl.keystore.password", err)
		}
		text, err := keyPEM(private)
		return slices.Concat(certificatePEM(leaf.Raw), chainPEM(issuers), text), err
	}
	return decryptPEM(slices.Concat(key, []byte("\n"), store), keyPassword)
}

func identityInJKS(content []byte, storePassword, keyPassword string) ([]byte, error) {
	store := keystore.New()
	if err := store.Load(bytes.NewReader(content), []byte(storePassword)); err != nil {
		return nil, unopened("JKS", "ssl.keystore.password", err)
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if len(aliases) != 1 {
		return nil, fmt.Errorf("the store has %d private keys; it must have one", len(aliases))
	}
	entry, err := store.GetPrivateKeyEntry(aliases[0], []byte(keyPassword))
	if err != nil {
		return nil, errors.New("cannot decrypt the key; check ssl.key.password")
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: entry.PrivateKey})
	for _, cert := range entry.CertificateChain {
		text = append(text, certificatePEM(cert.Content)...)
	}
	return text, nil
}

// decryptPEM puts the plain key first, where it is the one that counts.
func decryptPEM(text []byte, password string) ([]byte, error) {
	for block, rest := pem.Decode(certs.Tidy(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if err != nil {
			return nil, errors.New("cannot decrypt the key; check ssl.key.password, and that the key is encrypted with PBES2")
		}
		plain, err := keyPEM(key)
		return append(plain, text...), err
	}
	return text, nil
}
