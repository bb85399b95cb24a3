package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

const maxFileBytes = 4 << 20 // A system's bundle of authorities has a tenth of that.

// A file is a path and what was read there.
type file struct {
	path string
	text []byte
	err  error
}

// readRegular is for a file that is read again and again, which a pipe cannot be.
func readRegular(path string) file {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // Opening a pipe could block.
		return file{path: path, err: fmt.Errorf("%q is not a regular file", path)}
	}
	return read(path)
}

func read(path string) file {
	if err := CheckPath(path); err != nil {
		return file{err: err}
	}
	f := file{path: path}
	opened, err := os.Open(path)
	if err != nil {
		return file{path: path, err: err}
	}
	defer func() { _ = opened.Close() }() // It was only read.
	if f.text, f.err = io.ReadAll(io.LimitReader(opened, maxFileBytes+1)); len(f.text) > maxFileBytes {
		f.err = fmt.Errorf("%q is too large to be a PEM file", path)
	}
	return f
}

func (f file) same(other file) bool {
	return bytes.Equal(f.text, other.text) && (f.err == nil) == (other.err == nil)
}

// runOn matches a block that is all on one line.
var runOn = regexp.MustCompile(`(-----BEGIN [A-Z ]+-----)([^\n-]+)(-----END)`)

// Tidy gives each block lines of its own, which nothing indents. Files are pasted from
// YAML, and joined into chains with their byte order marks and without a last newline.
// In a properties file they are all on one line.
func Tidy(text []byte) (lines []byte) {
	breaks := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "-----BEGIN", "\n-----BEGIN")
	for line := range strings.Lines(runOn.ReplaceAllString(breaks.Replace(string(text)), "$1\n$2\n$3")) {
		lines = append(append(lines, strings.TrimSpace(line)...), '\n')
	}
	return lines
}

// blocks returns those whose type ends in kind.
func (f file) blocks(kind string) (found []*pem.Block, err error) {
	if f.err != nil {
		return nil, f.err
	}
	text := Tidy(f.text)
	begun := bytes.Count(text, []byte("-----BEGIN"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if begun--; strings.HasSuffix(block.Type, kind) {
			found = append(found, block)
		}
	}
	switch {
	case begun > 0:
		return nil, fmt.Errorf("%q has a PEM block that is damaged or cut short", f.path)
	case len(found) > 0:
		return found, nil
	case len(bytes.TrimSpace(text)) == 0:
		return nil, fmt.Errorf("%q is empty", f.path)
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return nil, fmt.Errorf("%q is UTF-16; save it as UTF-8", f.path)
	case bytes.ContainsRune(text, 0):
		return nil, fmt.Errorf("%q is not PEM; convert DER, PKCS #12 or a Java keystore first", f.path)
	}
	return nil, fmt.Errorf("%q has no -----BEGIN %s----- block", f.path, kind)
}

func (f file) certificates() (chain []*x509.Certificate, err error) {
	blocks, err := f.blocks("CERTIFICATE")
	for i, block := range blocks {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d in %q: %w", i+1, f.path, err)
		}
		chain = append(chain, cert)
	}
	return chain, err
}

func (f file) key() ([]byte, error) {
	blocks, err := f.blocks("PRIVATE KEY")
	if err != nil {
		return nil, err
	}
	if key := blocks[0]; strings.Contains(key.Type+key.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, fmt.Errorf(`the key in %q is encrypted; write it without its passphrase, by "openssl pkey -in FILE -out NEW"`, f.path)
	}
	return pem.EncodeToMemory(blocks[0]), nil
}

func parsePair(files []file) (*tls.Certificate, error) {
	certFile, keyFile := files[0], files[1]
	chain, err := certFile.certificates()
	if err != nil {
		return nil, err
	}
	key, err := keyFile.key()
	if err != nil {
		return nil, err
	}
	pair, err := join(chain, key)
	switch {
	case err == nil:
		return &pair, nil
	case !strings.Contains(err.Error(), "does not match"):
		return nil, fmt.Errorf("the key in %q: %w", keyFile.path, err)
	case slices.ContainsFunc(chain[1:], func(c *x509.Certificate) bool { return fits(c, key) }):
		return nil, fmt.Errorf("the key in %q does not match the first certificate in %q, but a later one; put that first", keyFile.path, certFile.path)
	}
	return nil, fmt.Errorf("the key in %q does not match the certificate %q in %q", keyFile.path, chain[0].Subject, certFile.path)
}

func join(chain []*x509.Certificate, key []byte) (tls.Certificate, error) {
	var text []byte
	for _, cert := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return tls.X509KeyPair(text, key)
}

func fits(cert *x509.Certificate, key []byte) bool {
	_, err := join([]*x509.Certificate{cert}, key)
	return err == nil
}

func parsePool(files []file) (*x509.CertPool, error) {
	authorities, err := files[0].certificates()
	pool := x509.NewCertPool()
	for _, cert := range authorities {
		pool.AddCert(cert)
	}
	return pool, err
}

// ReadPair reads a chain and its key once, so either may be a pipe.
func ReadPair(certPath, keyPath string) (*tls.Certificate, error) {
	cert := read(certPath)
	if keyPath == certPath {
		return parsePair([]file{cert, cert})
	}
	return parsePair([]file{cert, read(keyPath)})
}

// ReadAuthorities reads one or more certificates once, so the file may be a pipe.
func ReadAuthorities(path string) (*x509.CertPool, error) { return parsePool([]file{read(path)}) }

// ParsePair is ReadPair for text that holds both the chain and the key. Errors call it name.
func ParsePair(name string, text []byte) (*tls.Certificate, error) {
	return parsePair([]file{{path: name, text: text}, {path: name, text: text}})
}

// ParseAuthorities is ReadAuthorities for text. Errors call it name.
func ParseAuthorities(name string, text []byte) (*x509.CertPool, error) {
	return parsePool([]file{{path: name, text: text}})
}

// Vouches reports whether clients that trust roots would take pair from a server that it names.
func Vouches(roots *x509.CertPool, pair *tls.Certificate) bool {
	_, err := pair.Leaf.Verify(verifyOptions(pair, roots, ""))
	return err == nil
}

func verifyOptions(pair *tls.Certificate, roots *x509.CertPool, host string) x509.VerifyOptions {
	options := x509.VerifyOptions{Roots: roots, DNSName: host, Intermediates: x509.NewCertPool()}
	for _, der := range pair.Certificate[1:] {
		if cert, err := x509.ParseCertificate(der); err == nil {
			options.Intermediates.AddCert(cert)
		}
	}
	return options
}

// VerifyAsPeer says why nodes that trust roots would refuse pair, from a node at host.
func VerifyAsPeer(pair *tls.Certificate, roots *x509.CertPool, host string) error {
	options := verifyOptions(pair, roots, host)
	if _, err := pair.Leaf.Verify(options); err != nil {
		return err
	}
	options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if _, err := pair.Leaf.Verify(options); err != nil {
		return errors.New("nodes also call one another, so its extended key usage needs clientAuth")
	}
	return nil
}
