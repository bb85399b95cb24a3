package dial

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"millrace/netio/secure/testca"
)

func TestAKeyInThePlaceOfAPathIsNeverPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	pair := testca.New().Issue(testca.Subject{})
	if err := os.WriteFile("cert", pair.CertPEM, 0o600); err != nil {
		t.Fatal(err)
	}
	key, encode := string(pair.KeyPEM), base64.StdEncoding.EncodeToString
	body := strings.TrimSpace(strings.Split(key, "-----")[2])
	for _, text := range []string{key, string(pair.CertPEM) + key, encode(pair.KeyPEM), encode([]byte("\n" + key)), body} {
		for _, variable := range []string{"MILLRACE_TLS_CA", "MILLRACE_TLS_CLIENT_CERT", "MILLRACE_TLS_CLIENT_KEY"} {
			t.Setenv("MILLRACE_TLS_CLIENT_CERT", "cert")
			t.Setenv(variable, text)
			var f Flags
			set := pflag.NewFlagSet("", pflag.ContinueOnError)
			f.Declare(set)
			_, err := f.Load(t.Context(), "")
			if got := fmt.Sprint(err); !strings.HasSuffix(got, "not its contents") || strings.Contains(got+set.FlagUsages(), text[30:50]) {
				t.Errorf("%s: got %s, and the help\n%s", variable, got, set.FlagUsages())
			}
			t.Setenv(variable, "")
		}
	}
}

func TestPastedAndPipedFilesAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	pair := testca.New().Issue(testca.Subject{})
	pasted := []byte("\ufeff  " + strings.ReplaceAll(string(pair.CertPEM)+string(pair.KeyPEM), "\n", "\r\n  "))
	if err := os.WriteFile("pasted", pasted, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pipe.Close() })
	if _, err := feed.Write(pasted); err != nil || feed.Close() != nil {
		t.Fatal("cannot fill the pipe:", err)
	}
	for _, line := range []string{"--tls-ca pasted", "--tls-client-cert pasted", fmt.Sprint("--tls-client-cert /dev/fd/", pipe.Fd())} {
		if got := load(t, line); !strings.HasPrefix(got, "ssl as") {
			t.Errorf("%s: got %s", line, got)
		}
	}
}
