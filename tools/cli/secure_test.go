package cli_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"

	"millrace/netio/secure/testca"
)

// certificates writes ca.pem, which signs node.pem and alice.pem, and other-ca.pem, which
// signs stranger.pem. Each of the three holds its own key.
func writeCertificates(ts *testscript.TestScript, _ bool, _ []string) {
	ca, other := testca.New(), testca.New()
	issue := func(by *testca.Authority, name string, hosts ...string) []byte {
		pair := by.Issue(testca.Subject{CommonName: name, Hosts: hosts})
		return slices.Concat(pair.CertPEM, pair.KeyPEM)
	}
	for name, pem := range map[string][]byte{
		"ca.pem": ca.PEM(), "node.pem": issue(ca, "node", "127.0.0.1"), "alice.pem": issue(ca, "alice"),
		"other-ca.pem": other.PEM(), "stranger.pem": issue(other, "alice"),
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name), pem, 0o600))
	}
}

// listener VARIABLE [SCHEME://] finds the address of the broker's listener of that scheme.
func findListener(ts *testscript.TestScript, _ bool, args []string) {
	scheme := append(args, "")[1]
	ts.Setenv(args[0], lookUp(ts, "broker").await(ts, `(?m)^ *kafka: +`+scheme+`([\d.:]+)$`)[1])
}

// password FILE saves the password that the last command made up.
func takePassword(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(`password"?: ?"?([A-Z2-7]{26})\b`).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no password was shown")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(match[1]), 0o600))
}

// unescape VARIABLE TEXT sets a variable to TEXT, with Go's escapes.
func setUnescaped(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Setenv(args[0], text)
}
