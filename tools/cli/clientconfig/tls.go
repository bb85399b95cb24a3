package clientconfig

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"slices"
	"strings"

	"millrace/tools/cli/certs"
)

var storeTypes = []string{"jks", "pkcs12", "pem"}

func (c *Config) checkTLS() error {
	for _, rule := range []struct {
		key     string
		choices []string
	}{
		{"ssl.truststore.type", storeTypes},
		{"ssl.keystore.type", storeTypes},
		{"ssl.endpoint.identification.algorithm", []string{"https", "none"}},
		{"enable.ssl.certificate.verification", []string{"true"}},
		{"ssl.protocol", []string{"tls", "tlsv1.2", "tlsv1.3"}},
	} {
		if _, err := c.choice(rule.key, rule.choices); err != nil {
			return err
		}
	}
	if oldest, newest := c.Versions(); oldest > newest {
		return c.settings["ssl.enabled.protocols"].errorf("it must include TLSv1.2 or TLSv1.3")
	}
	return nil
}

// Versions bounds the versions of TLS, both included.
func (c *Config) Versions() (oldest, newest uint16) {
	enabled := strings.ToLower(cmp.Or(c.value("ssl.enabled.protocols"), "TLSv1.2,TLSv1.3"))
	oldest, newest = tls.VersionTLS13, tls.VersionTLS12
	if strings.Contains(enabled, "tlsv1.2") {
		oldest = tls.VersionTLS12
	}
	if strings.Contains(enabled, "tlsv1.3") {
		newest = tls.VersionTLS13
	}
	return oldest, newest
}

// ChecksNames reports whether a broker's certificate must be for its address.
func (c *Config) ChecksNames() bool {
	s := c.settings["ssl.endpoint.identification.algorithm"]
	return !s.present() || strings.EqualFold(s.value, "https")
}

// Authorities is nil if the file leaves them to the machine.
func (c *Config) Authorities() (*x509.CertPool, error) {
	source, content, err := c.load("ssl.truststore.location", "ssl.truststore.certificates")
	if err != nil || !source.present() {
		return nil, err
	}
	text, err := trustedPEM(content, c.value("ssl.truststore.password"))
	if err != nil {
		return nil, source.errorf("%w", err)
	}
	pool, err := certs.ParseAuthorities(source.key, text)
	if err != nil {
		return nil, source.errorf("%w", err)
	}
	return pool, nil
}

// Certificate is nil if the client has none to show.
func (c *Config) Certificate() (*tls.Certificate, error) {
	source, chain, err := c.load("ssl.keystore.location", "ssl.keystore.certificate.chain", "ssl.certificate.location")
	keySource, key, keyErr := c.load("ssl.keystore.key", "ssl.key.location")
	switch {
	case err != nil || keyErr != nil:
		return nil, cmp.Or(err, keyErr)
	case !source.present() && keySource.present():
		return nil, keySource.errorf("the key's certificate is missing")
	case !source.present():
		return nil, nil
	}
	text, err := identityPEM(chain, key, c.value("ssl.keystore.password"), c.value("ssl.key.password"))
	if err != nil {
		return nil, source.errorf("%w", err)
	}
	pair, err := certs.ParsePair(source.key, text)
	if err != nil {
		return nil, source.errorf("%w", err)
	}
	return pair, nil
}

// load returns the one of some keys that is given, and the file that it names or the text that it holds.
func (c *Config) load(keys ...string) (setting, []byte, error) {
	keys = slices.DeleteFunc(keys, func(key string) bool { return c.value(key) == "" })
	if len(keys) == 0 {
		return setting{}, nil, nil
	}
	s := c.settings[keys[0]]
	if len(keys) > 1 {
		return s, nil, s.errorf("it cannot go with %s; keep one", c.settings[keys[1]].key)
	}
	if !strings.HasSuffix(s.key, ".location") {
		return s, []byte(s.value), nil
	}
	if err := certs.CheckPath(s.value); err != nil {
		return s, nil, s.errorf("%w", err)
	}
	content, err := readBounded(s.value, func(file io.Reader) io.Reader { return file })
	if err != nil {
		return s, nil, s.errorf("%w", err)
	}
	return s, content, nil
}
