package dial

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"millrace/netio/secure/testca"
)

// parseLine reads a line as a shell would: variables first, then flags.
func parseLine(t *testing.T, line string) (_ *Flags, scheme string) {
	t.Helper()
	for _, name := range []string{"BROKERS", "COMMAND_CONFIG", "TLS", "TLS_CA", "TLS_CLIENT_CERT", "TLS_CLIENT_KEY", "TLS_SERVER_NAME", "USER", "MECHANISM", "PASSWORD_FILE"} {
		t.Setenv("MILLRACE_"+name, "")
	}
	t.Setenv("MILLRACE_PASSWORD", "hunter2")
	words := strings.Fields(line)
	for ; len(words) > 0 && !strings.HasPrefix(words[0], "-"); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv("MILLRACE_"+name, value)
	}
	var f Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.Declare(set)
	set.StringVar(&scheme, "scheme", "", "")
	if err := set.Parse(words); err != nil {
		t.Fatal(err)
	}
	return &f, scheme
}

// load describes the outcome of a line.
func load(t *testing.T, line string) string {
	t.Helper()
	f, scheme := parseLine(t, line)
	s, err := f.Load(t.Context(), scheme)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s as %q, exposed %v", s.Scheme(), s.Principal(), s.ExposesPassword())
}

func TestFlagsAndSchemesBeatVariablesAndMustAgree(t *testing.T) {
	t.Chdir(t.TempDir())
	ca := testca.New()
	pair := ca.Issue(testca.Subject{CommonName: "alice"})
	for name, text := range map[string][]byte{"ca": ca.PEM(), "cert": pair.CertPEM, "key": pair.KeyPEM, "other-key": ca.Issue(testca.Subject{}).KeyPEM} {
		if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"":                             `plaintext as "User:ANONYMOUS"`,
		"--tls":                        "ssl as",
		"TLS=1":                        "ssl as",
		"TLS_CA=ca":                    "ssl as",
		"--scheme ssl":                 "ssl as",
		"TLS_CA=ca --tls=false":        "plaintext as",
		"TLS_CA=ca --scheme plaintext": "plaintext as",
		"TLS=false --tls-ca ca":        "ssl as",
		"MECHANISM=plain":              "plaintext as",
		"USER=a:b":                     `sasl_plaintext as "User:a:b", exposed false`,
		"USER=a --user b --tls":        `sasl_ssl as "User:b"`,

		"-u a --mechanism PLAIN":                      `sasl_plaintext as "User:a", exposed true`,
		"-u a --mechanism plain --tls":                `sasl_ssl as "User:a", exposed false`,
		"--tls-client-cert cert --tls-client-key key": `ssl as ""`,

		"TLS=maybe":                      "--tls and MILLRACE_TLS take true or false",
		"--tls=false --tls-ca ca":        "--tls=false cannot go with",
		"--tls --scheme plaintext":       "plaintext:// in --brokers contradicts",
		"--scheme sasl_ssl":              "sasl_ssl:// needs a login",
		"--password-file key":            "--mechanism and --password-file need --user",
		"-u a --mechanism gssapi":        `--mechanism: "gssapi" is not`,
		"-u a:hunter2":                   "--user takes only the name",
		"-u a --password-file key":       "--password-file: key: it has several lines",
		"-u a --password-file /dev/zero": "--password-file: /dev/zero: the password is longer",
		"--tls-ca key":                   `--tls-ca: "key" has no -----BEGIN CERTIFICATE`,
		"--tls-client-key key":           "--tls-client-key needs --tls-client-cert",

		"--tls-client-cert cert --tls-client-key other-key": `--tls-client-cert and --tls-client-key: the key in "other-key" does not match`,
	} {
		if got := load(t, line); !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestBrokersMayShareOneScheme(t *testing.T) {
	for list, want := range map[string]string{
		"a:1, A:1,,b:2":         " [a:1 b:2] <nil>",
		"SASL_SSL://a:1,b:2":    "sasl_ssl [a:1 b:2] <nil>",
		"ssl://a,plaintext://b": "name listeners of one kind",
		"https://a:1":           `the scheme "https" is not`,
		"ssl://me:hunter2@a":    "takes no login",
		" ,":                    "takes HOST:PORT",
	} {
		scheme, seeds, err := ParseBrokers(strings.Split(list, ","))
		if got := fmt.Sprintf("%s %v %v", scheme, seeds, err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", list, got, want)
		}
	}
}
