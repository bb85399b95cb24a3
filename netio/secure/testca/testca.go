package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// An Authority signs certificates. All keys are ECDSA on P-256.
type Authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// A Subject describes a certificate, which serves both servers and clients.
type Subject struct {
	CommonName string
	Hosts      []string // Names and addresses.
	// Zero stands for the year 2000, and for ten years from now.
	NotBefore, NotAfter time.Time
}

// A Pair is a certificate and its key in PKCS #8.
type Pair struct{ CertPEM, KeyPEM []byte }

// longAgo precedes a simulated clock too.
var longAgo = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// New returns an authority with a name and a key of its own.
func New() *Authority {
	a := &Authority{key: newKey()}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority " + rand.Text()[:8]}, NotBefore: longAgo, NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a.cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, &a.key.PublicKey, a.key))))
	return a
}

// Issue makes a key and signs a certificate for it.
func (a *Authority) Issue(s Subject) Pair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: s.CommonName}, NotBefore: or(s.NotBefore, longAgo), NotAfter: or(s.NotAfter, time.Now().AddDate(10, 0, 0)),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range s.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := newKey()
	return Pair{
		CertPEM: encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, a.cert, &key.PublicKey, a.key))),
		KeyPEM:  encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

// PEM is the authority's own certificate.
func (a *Authority) PEM() []byte { return encode("CERTIFICATE", a.cert.Raw) }

// Pool trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

// TLS is the pair as crypto/tls takes it.
func (p Pair) TLS() tls.Certificate { return must(tls.X509KeyPair(p.CertPEM, p.KeyPEM)) }

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func or(t, fallback time.Time) time.Time {
	if t.IsZero() {
		return fallback
	}
	return t
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
