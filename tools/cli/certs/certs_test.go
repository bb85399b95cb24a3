package certs_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"millrace/netio/secure/testca"
	"millrace/tools/cli/certs"
)

var authority = testca.New()

func issue(name string) testca.Pair { return authority.Issue(testca.Subject{CommonName: name}) }

// A folder holds a pair of files, and keeps what polling them logs.
type folder struct {
	*testing.T
	cert, key string
	pair      *certs.Pair
	now       time.Time
	log       strings.Builder
}

func newFolder(t *testing.T) *folder {
	dir := t.TempDir()
	return &folder{T: t, cert: filepath.Join(dir, "cert.pem"), key: filepath.Join(dir, "key.pem"), now: time.Now()}
}

func (f *folder) write(path string, text []byte) {
	f.Helper()
	if err := os.WriteFile(path, text, 0o600); err != nil {
		f.Fatal(err)
	}
}

func (f *folder) load(cert, key []byte) (err error) {
	f.write(f.cert, cert)
	f.write(f.key, key)
	f.pair, err = certs.LoadPair(f.cert, f.key, f.now)
	return err
}

func (f *folder) mustLoad(p testca.Pair) {
	f.Helper()
	if err := f.load(p.CertPEM, p.KeyPEM); err != nil {
		f.Fatal(err)
	}
}

// settle polls for a while. name must then be in use, and one line must have said logged, if anything.
func (f *folder) settle(name, logged string) {
	f.Helper()
	f.log.Reset()
	for range 4 {
		f.pair.Poll(f.now, slog.New(slog.NewTextHandler(&f.log, nil)))
	}
	got, log := f.pair.Current().Leaf.Subject.CommonName, f.log.String()
	if got != name || !strings.Contains(log, logged) || strings.Count(log, "\n") != min(len(logged), 1) {
		f.Errorf("%s is in use, and the log has %q; want %s and %q", got, log, name, logged)
	}
}

func TestPEMIsReadAsPeopleSaveIt(t *testing.T) {
	p := issue("node")
	chain := string(p.CertPEM) + string(authority.PEM())
	for name, resave := range map[string]func(string) string{
		"as it is":        func(s string) string { return s },
		"Windows":         strings.NewReplacer("\n", "\r\n", "-----BEGIN", "\ufeff-----BEGIN").Replace,
		"old Mac":         strings.NewReplacer("\n", "\r").Replace,
		"from YAML":       func(s string) string { return "    " + strings.ReplaceAll(s, "\n", " \n\t  ") },
		"no last newline": func(s string) string { return strings.ReplaceAll(strings.TrimSpace(s), "-\n-", "--") },
		"from PKCS #12":   strings.NewReplacer("-----BEGIN", "Bag Attributes\n    friendlyName: node\n-----BEGIN").Replace,
		"one file":        func(string) string { return string(p.KeyPEM) + chain },
	} {
		f := newFolder(t)
		if err := f.load([]byte(resave(chain)), []byte(resave(string(p.KeyPEM)))); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := f.pair.Current(); len(got.Certificate) != 2 || got.Leaf.Subject.CommonName != "node" {
			t.Errorf("%s: got %d certificates, the first of %s", name, len(got.Certificate), got.Leaf.Subject)
		}
	}
}

func TestAKeyMayFollowItsCurveAsOpenSSLWritesIt(t *testing.T) {
	p := issue("node")
	key, _ := p.TLS().PrivateKey.(*ecdsa.PrivateKey)
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	const curve = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
	p.KeyPEM = append([]byte(curve), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})...)
	newFolder(t).mustLoad(p)
}

func TestUnusableFilesAreNamedWithTheirCause(t *testing.T) {
	p, other := issue("node"), issue("other")
	block, _ := pem.Decode(p.CertPEM)
	early := authority.Issue(testca.Subject{NotBefore: time.Now().Add(time.Hour)})
	for cause, files := range map[string][2][]byte{
		`key.pem" does not match the certificate "CN=node"`: {p.CertPEM, other.KeyPEM},
		`but a later one; put that first`:                   {append(authority.PEM(), p.CertPEM...), p.KeyPEM},
		`cert.pem" has no -----BEGIN CERTIFICATE`:           {p.KeyPEM, p.CertPEM},
		`key.pem" has no -----BEGIN PRIVATE KEY`:            {p.CertPEM, p.CertPEM},
		`key.pem" has a PEM block that is damaged or cut`:   {p.CertPEM, p.KeyPEM[:150]},
		`cert.pem" has a PEM block that is damaged or cut`:  {bytes.Join([][]byte{p.CertPEM, authority.PEM()[:100]}, nil), p.KeyPEM},
		`key.pem" is encrypted`:                             {p.CertPEM, bytes.ReplaceAll(p.KeyPEM, []byte("PRIVATE"), []byte("ENCRYPTED PRIVATE"))},
		`key.pem" is empty`:                                 {p.CertPEM, []byte("\n")},
		`cert.pem" is UTF-16`:                               {[]byte("\xff\xfe-\x00-\x00"), p.KeyPEM},
		`cert.pem" is not PEM`:                              {block.Bytes, p.KeyPEM},
		`cert.pem" is too large`:                            {make([]byte, 4<<20+1), p.KeyPEM},
		`is the clock right?`:                               {early.CertPEM, early.KeyPEM},
	} {
		err := newFolder(t).load(files[0], files[1])
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), string(p.KeyPEM[30:50])) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

func TestThePairInUseStaysUntilTheNewOneIsWhole(t *testing.T) {
	f, next := newFolder(t), issue("new")
	f.mustLoad(issue("old"))
	f.settle("old", "")

	f.write(f.cert, next.CertPEM[:200])
	f.settle("old", "cut short")
	f.write(f.cert, next.CertPEM)
	f.settle("old", "does not match")
	if err := os.Remove(f.key); err != nil {
		t.Fatal(err)
	}
	f.settle("old", "no such file")
	f.write(f.key, next.KeyPEM)
	f.settle("new", "reloaded")
}

func TestAPairThatIsReplacedBetweenTwoPollsCausesNoComplaint(t *testing.T) {
	f, next := newFolder(t), issue("new")
	f.mustLoad(issue("old"))
	f.write(f.cert, next.CertPEM)
	f.pair.Poll(f.now, slog.New(slog.NewTextHandler(&f.log, nil)))
	if f.log.Len() > 0 {
		t.Error(f.log.String())
	}
	f.write(f.key, next.KeyPEM)
	f.settle("new", "reloaded")
}

func TestDatesDecideWhichPairIsInUse(t *testing.T) {
	f := newFolder(t)
	f.mustLoad(authority.Issue(testca.Subject{CommonName: "old", NotAfter: f.now.Add(-time.Hour)}))
	f.settle("old", "expired at")

	next := authority.Issue(testca.Subject{CommonName: "new", NotBefore: f.now.Add(time.Hour), NotAfter: f.now.Add(3 * time.Hour)})
	f.write(f.cert, next.CertPEM)
	f.write(f.key, next.KeyPEM)
	f.settle("old", "is not valid until")
	f.now = f.now.Add(2 * time.Hour)
	f.settle("new", "reloaded")
	f.now = f.now.Add(2 * time.Hour)
	f.settle("new", "expired at")
}
