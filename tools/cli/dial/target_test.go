package dial

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAFileIsAsStrongAsWhatNamesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"full":     "bootstrap.servers=file:1\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=filed\nsasl.password=hunter3\nclient.id=till",
		"open":     "security.protocol=PLAINTEXT\nsasl.username=filed",
		"nameless": "security.protocol=SASL_SSL",
		"password": "hunter4",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"--command-config full": "[file:1] till sasl_ssl filed PLAIN in full",
		"BROKERS=var:1 TLS=false USER=var MECHANISM=scram-sha-256 PASSWORD_FILE=password --command-config full": "[file:1] till sasl_ssl filed PLAIN in full",
		"BROKERS=var:1 TLS=false USER=var MECHANISM=scram-sha-256 COMMAND_CONFIG=full":                          "[var:1] till sasl_plaintext var SCRAM-SHA-256 in MILLRACE_PASSWORD",
		"PASSWORD= COMMAND_CONFIG=full":                              "[file:1] till sasl_ssl filed PLAIN in full",
		"--command-config full -b flag:1 --tls=false -u flag":        "[flag:1] till sasl_plaintext flag PLAIN in MILLRACE_PASSWORD",
		"--command-config full --password-file password":             "[file:1] till sasl_ssl filed PLAIN in password",
		"BROKERS=var:1 USER=var TLS_CA=absent --command-config open": "[var:1] millrace plaintext",
		"--command-config nameless":                                  "security.protocol in nameless needs a login",
		"BROKERS=plaintext://var:1 --command-config nameless":        "plaintext:// before the brokers contradicts",
	} {
		f, _ := parseLine(t, line)
		target, err := f.Resolve(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			s := target.Security
			if got = fmt.Sprintf("%v %s %s", target.Seeds, target.ClientID, s.Scheme()); s.SASL != nil {
				got += " " + s.User + " " + s.SASL.Name() + " " + s.passwordSource
			}
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
