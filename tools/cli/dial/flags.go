package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"millrace/tools/cli/certs"
	"millrace/tools/cli/clientconfig"
	"millrace/tools/cli/display"
	"millrace/tools/cli/password"
)

var mechanisms = map[string]func(user, pass string) sasl.Mechanism{
	"scram-sha-512": func(user, pass string) sasl.Mechanism { return scram.Auth{User: user, Pass: pass}.AsSha512Mechanism() },
	"scram-sha-256": func(user, pass string) sasl.Mechanism { return scram.Auth{User: user, Pass: pass}.AsSha256Mechanism() },
	"plain":         func(user, pass string) sasl.Mechanism { return plain.Auth{User: user, Pass: pass}.AsMechanism() },
}

// Flags say how to reach a listener. Each has a variable, which the flag overrides.
type Flags struct {
	Unattended bool // Nobody is there to be warned, or asked for a password.

	set  *pflag.FlagSet
	side string // Empty unless the command has two clusters.

	brokers                       []string
	tls                           toggle
	ca, cert, key, serverName     string
	user, mechanism, passwordFile string

	configPath     string
	config         *clientconfig.Config // Nil without a file.
	configPassword string               // Empty unless the file's password is the one to use.
}

// Declare adds the flags to a set.
func (f *Flags) Declare(set *pflag.FlagSet) {
	f.set = set
	set.StringSliceVarP(&f.brokers, "brokers", "b", nil, "`HOST:PORT,...` of any brokers of the cluster; also --bootstrap-server, or MILLRACE_BROKERS (default "+defaultBroker+")")
	if list := os.Getenv("MILLRACE_BROKERS"); list != "" {
		f.brokers = strings.Split(list, ",")
	}
	f.declare(&f.configPath, configFlag, "", "read the brokers, TLS and the login from this Kafka client.properties `FILE`")
	f.tls = toggle(os.Getenv("MILLRACE_TLS"))
	set.VarPF(&f.tls, "tls", "", "connect with TLS, and trust this machine's authorities; also MILLRACE_TLS").NoOptDefVal = "true"
	f.declare(&f.ca, "tls-ca", "", "connect with TLS, and trust only the authorities in this PEM `FILE`")
	f.declare(&f.cert, "tls-client-cert", "", "show the certificate in this PEM `FILE`")
	f.declare(&f.key, "tls-client-key", "", "the PEM `FILE` with that certificate's key, if it is not the same")
	f.declare(&f.serverName, "tls-server-name", "", "expect `NAME` in the brokers' certificates, not their addresses")
	f.declare(&f.user, "user", "u", "log in as `NAME`")
	f.declare(&f.mechanism, "mechanism", "", "log in by `MECHANISM`: scram-sha-512 (the default), scram-sha-256 or plain")
	f.declare(&f.passwordFile, "password-file", "", "read the password from `FILE`, not from MILLRACE_PASSWORD or a prompt")
}

func (f *Flags) declare(value *string, name, shorthand, usage string) {
	variable := f.variable(name)
	f.set.StringVarP(value, f.flag(name), shorthand, "", usage+"; also "+variable)
	*value = os.Getenv(variable) // Help would print a default, and this may be a secret put in the wrong place.
}

// A toggle is a boolean flag that may be unset, and is parsed only when a command needs it.
type toggle string

func (t *toggle) String() string { return string(*t) }
func (t *toggle) Type() string   { return "bool" }

func (t *toggle) Set(text string) error {
	*t = toggle(text)
	return nil
}

func (f *Flags) given(names ...string) bool {
	return f.set != nil && slices.ContainsFunc(names, func(name string) bool { return f.set.Changed(f.flag(name)) })
}

// Load reads the files, and asks for the password if it must. The scheme is the
// one before the brokers' addresses, and may be empty.
func (f *Flags) Load(ctx context.Context, scheme string) (*Security, error) {
	encrypted, err := f.encrypted(scheme)
	if err != nil {
		return nil, err
	}
	s := &Security{User: f.user, ca: f.ca, config: f.configPath, certificateSource: "--tls-client-cert"}
	if f.cert == "" {
		s.certificateSource = f.configPath
	}
	if encrypted {
		if s.TLS, err = f.loadTLS(); err == nil && f.config != nil {
			err = f.completeTLS(s.TLS)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case f.given("user") && strings.Contains(f.user, ":"): // It is neither quoted nor sent, in case it is NAME:PASSWORD.
		err = errors.New(`--user takes only the name, and the password goes in MILLRACE_PASSWORD or --password-file; a name with ":" goes in MILLRACE_USER`)
	case f.user != "":
		s.SASL, s.passwordSource, err = f.loadLogin(ctx)
	case strings.HasPrefix(scheme, "sasl_"):
		err = fmt.Errorf("%s:// needs a login; add --user", scheme)
	case f.wantsLogin() && scheme == "":
		err = fmt.Errorf("security.protocol in %s needs a login; add sasl.jaas.config there, or --user", f.configPath)
	case f.given("mechanism", "password-file"):
		err = errors.New("--mechanism and --password-file need --user")
	}
	return s, err
}

// encrypted lets the scheme override variables, but not flags.
func (f *Flags) encrypted(scheme string) (bool, error) {
	wanted := cmp.Or(f.ca, f.cert, f.key, f.serverName) != ""
	givenFiles := wanted && f.given("tls-ca", "tls-client-cert", "tls-client-key", "tls-server-name")
	if f.tls != "" {
		on, err := strconv.ParseBool(string(f.tls))
		if err != nil {
			return false, fmt.Errorf("--tls and MILLRACE_TLS take true or false, not %q", f.tls)
		}
		if !on && givenFiles && f.given("tls") {
			return false, errors.New("--tls=false cannot go with the other --tls flags")
		}
		wanted = on || givenFiles
	}
	if scheme == "" {
		return wanted, nil
	}
	encrypted := strings.HasSuffix(scheme, "ssl")
	if encrypted != wanted && (givenFiles || f.given("tls")) {
		return false, fmt.Errorf("%s:// in --brokers contradicts the --tls flags", scheme)
	}
	return encrypted, nil
}

func (f *Flags) loadTLS() (_ *tls.Config, err error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: f.serverName}
	if f.ca != "" {
		if config.RootCAs, err = certs.ReadAuthorities(f.ca); err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
	}
	if f.cert == "" {
		if f.key != "" {
			return nil, errors.New("--tls-client-key needs --tls-client-cert")
		}
		return config, nil
	}
	pair, err := certs.ReadPair(f.cert, cmp.Or(f.key, f.cert))
	if err != nil {
		return nil, fmt.Errorf("--tls-client-cert and --tls-client-key: %w", err)
	}
	show(config, pair)
	return config, nil
}

func show(config *tls.Config, pair *tls.Certificate) {
	// Left to itself, a client withholds a certificate whose issuer the broker does not list, and is then told that it has none.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
}

func (f *Flags) loadLogin(ctx context.Context) (_ sasl.Mechanism, source string, _ error) {
	mechanism := mechanisms[strings.ToLower(cmp.Or(f.mechanism, "scram-sha-512"))]
	if mechanism == nil {
		return nil, "", fmt.Errorf("--mechanism: %q is not scram-sha-512, scram-sha-256 or plain", f.mechanism)
	}
	pass, source, err := f.password(ctx)
	if errors.Is(err, password.ErrNoTerminal) {
		err = fmt.Errorf("user %q needs a password, and %w; set MILLRACE_PASSWORD, or add --password-file", f.user, err)
	}
	return mechanism(f.user, pass), source, err
}

// password also says where it was found, since a variable may still hold another user's.
func (f *Flags) password(ctx context.Context) (pass, source string, err error) {
	if f.configPassword != "" {
		return f.configPassword, "in " + f.configPath, nil
	}
	if f.passwordFile != "" {
		if pass, err = password.FromFile(f.passwordFile); err != nil {
			err = fmt.Errorf("--password-file: %w", err)
		}
		return pass, "in " + f.passwordFile, err
	}
	if pass, err = password.FromVariable(f.variable("password")); pass != "" || err != nil {
		return pass, "in MILLRACE_PASSWORD", err
	}
	if f.Unattended {
		return "", "", password.ErrNoTerminal
	}
	pass, err = password.Prompt(ctx, "Password of "+display.Escape(f.user)+f.where()+": ")
	return pass, "that was typed", err
}
