package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"millrace/tools/cli/clientconfig"
)

const (
	defaultBroker = "127.0.0.1:9092"
	configFlag    = "command-config"
)

// A Target is a cluster, and how to get in.
type Target struct {
	Seeds    []string
	ClientID string
	Security *Security
	Warnings []string
}

// Resolve joins the flags, the variables and the properties file.
func (f *Flags) Resolve(ctx context.Context) (*Target, error) {
	t := &Target{ClientID: "millrace"}
	if f.configPath != "" {
		var err error
		if f.config, err = clientconfig.Read(f.configPath); err != nil {
			return nil, fmt.Errorf("--%s: %w", configFlag, err)
		}
		f.adoptTLS()
		f.adoptLogin()
		t.ClientID = cmp.Or(f.config.ClientID, t.ClientID)
		if len(f.config.Unused) > 0 {
			t.Warnings = append(t.Warnings, fmt.Sprintf("these settings of %s are not used: %s", f.configPath, strings.Join(f.config.Unused, ", ")))
		}
	}
	scheme, seeds, err := f.addresses()
	if err != nil {
		return nil, err
	}
	t.Seeds = seeds
	if t.Security, err = f.Load(ctx, scheme); err != nil {
		return nil, err
	}
	if t.Security.ExposesPassword() {
		t.Warnings = append(t.Warnings, "--mechanism plain without TLS shows the password to the network")
	}
	return t, nil
}

// beatsFile reports whether a value wins over the file, which is as strong as what names it:
// weaker than flags, and stronger than variables only if a flag names it.
func (f *Flags) beatsFile(flag, value string) bool {
	return f.given(flag) || value != "" && !f.given(configFlag)
}

func (f *Flags) addresses() (scheme string, seeds []string, err error) {
	brokers := f.brokers
	if f.config != nil && len(f.config.Brokers) > 0 && !f.beatsFile("brokers", strings.Join(brokers, "")) {
		if scheme, seeds, err = ParseBrokers(f.config.Brokers); err != nil {
			return "", nil, fmt.Errorf("bootstrap.servers in %s stands for --brokers: %w", f.configPath, err)
		}
	} else {
		if len(brokers) == 0 && !f.given("brokers") {
			if f.side != "" {
				return "", nil, errors.New("name its brokers with --brokers HOST:PORT")
			}
			brokers = []string{defaultBroker}
		}
		scheme, seeds, err = ParseBrokers(brokers)
	}
	if f.config != nil && f.config.Protocol != "" && scheme != "" && scheme != f.config.Protocol && !f.given("brokers") {
		return "", nil, fmt.Errorf("%s:// before the brokers contradicts security.protocol in %s", scheme, f.configPath)
	}
	return scheme, seeds, err
}

// adoptTLS drops the variables that the file beats, and lets it say whether to use TLS unless something stronger does.
func (f *Flags) adoptTLS() {
	for flag, value := range map[string]*string{
		"tls": (*string)(&f.tls), "tls-ca": &f.ca, "tls-client-cert": &f.cert, "tls-client-key": &f.key, "tls-server-name": &f.serverName,
	} {
		if f.config.Protocol != "" && !f.beatsFile(flag, *value) {
			*value = ""
		}
	}
	if f.config.Protocol != "" && cmp.Or(string(f.tls), f.ca, f.cert, f.key, f.serverName) == "" {
		f.tls = toggle(strconv.FormatBool(strings.HasSuffix(f.config.Protocol, "ssl")))
	}
}

// adoptLogin keeps the file's password for the file's user.
func (f *Flags) adoptLogin() {
	c := f.config
	if !f.wantsLogin() {
		if c.Protocol != "" && !f.beatsFile("user", f.user) {
			f.user = ""
		}
		return
	}
	if c.User != "" && !f.beatsFile("user", f.user) {
		f.user = c.User
	}
	if c.Mechanism != "" && !f.beatsFile("mechanism", f.mechanism) {
		f.mechanism = c.Mechanism
	}
	stronger := f.beatsFile("password-file", cmp.Or(f.passwordFile, os.Getenv(f.variable("password"))))
	if !stronger && (c.User == "" || c.User == f.user) {
		f.configPassword = c.Password
	}
}

func (f *Flags) wantsLogin() bool {
	return f.config != nil && strings.HasPrefix(f.config.Protocol, "sasl_")
}

// completeTLS takes from the file what the flags have left open.
func (f *Flags) completeTLS(config *tls.Config) (err error) {
	config.MinVersion, config.MaxVersion = f.config.Versions()
	if config.RootCAs == nil {
		if config.RootCAs, err = f.config.Authorities(); err != nil {
			return err
		}
	}
	if config.GetClientCertificate == nil {
		pair, err := f.config.Certificate()
		if err != nil {
			return err
		}
		if pair != nil {
			show(config, pair)
		}
	}
	if config.ServerName == "" && !f.config.ChecksNames() {
		// The library checks both the chain and the name, or neither.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the broker showed no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
