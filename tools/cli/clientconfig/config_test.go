package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"millrace/tools/cli/certs"
)

const scram = "security.protocol=SASL_SSL\nsasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "

func parse(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	paths, err := filepath.Glob("../testdata/saved/*.properties")
	if len(paths) == 0 {
		t.Fatal("no samples:", err)
	}
	for _, path := range paths {
		c, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintln(c.Brokers, c.Protocol, c.Mechanism, c.User, c.Password, c.ClientID, c.Unused); got != "[a:9092 b:9092] sasl_ssl scram-sha-256 zoë p;a=s${s} till []\n" {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestLoginsAreReadAsTheirOwnClientsReadThem(t *testing.T) {
	for text, want := range map[string]string{
		scram + `username='a' password="q\\"b\\\\s\\101";`:                                  `|a|q"b\sA|[]`,
		scram + "username = a password=\"\\u00e9\" ; \nacks=all\n# caf\xe9":                 "|a|é|[acks]",
		strings.Replace(scram, "scram.Scram", "plain.Plain", 1) + `username="a";`:           "plain|a||[]",
		"security.protocol=sasl_ssl\nsasl.password=a\\b\\\nsasl.mechanisms=PLAIN":           `plain||a\b\|[]`,
		"Security.Protocol=SSL\nsasl.username=a\nsasl.username=b\nssl.provider=\nhunter2=x": "|b||[]",
		"session.timeout.ms=45000\ngroup.protocol=consumer":                                 "|||[session.timeout.ms group.protocol]",
	} {
		c, err := parse(t, text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := fmt.Sprintf("%s|%s|%s|%v", c.Mechanism, c.User, c.Password, c.Unused); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAPrintedLoginReadsBack(t *testing.T) {
	const user, password = `zoë "z"\n`, `a;b=c\`
	c, err := parse(t, "security.protocol=SASL_SSL\n"+JAASLine(user, password))
	if err != nil || c.User != user || c.Password != password {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestWhatCannotBeHonouredIsRefusedAndNoSecretIsShown(t *testing.T) {
	const ssl = "security.protocol=SSL\n"
	for text, want := range map[string]string{
		ssl + "ssl.cipher.suites=hunter2":                        "line 2: ssl.cipher.suites: this security setting is not supported",
		ssl + "config.providers=file":                            "line 2: config.providers: this security",
		"consumer.security.protocol=SSL":                         "line 1: consumer.security.protocol: this security",
		"secuirty.protocol=SSL":                                  "line 1: secuirty.protocol: unknown key",
		ssl + "sasl.mechanism=GSSAPI":                            "line 2: sasl.mechanism: the supported values are PLAIN,",
		"security.protocol=SSL sasl.password=hunter2":            "line 1: security.protocol: the supported values",
		ssl + "enable.ssl.certificate.verification=false":        "line 2: enable.ssl.certificate.verification: the supported",
		ssl + "ssl.enabled.protocols=TLSv1.1":                    "must include TLSv1.2 or TLSv1.3",
		"\r\n\r\nsasl.password=hunter2":                          "line 3: sasl.password: it has no effect without security.protocol",
		scram + "\\ \n username=\"a\" password=\"hunter2\";":     "line 2: sasl.jaas.config: expected one entry",
		scram + `password="hunter2;`:                             "expected one entry",
		scram + `tokenauth=true password="hunter2";`:             "the supported options",
		scram + "password=hunter2;\nsasl.password=other":         "two different values of password",
		ssl + "sasl.jaas.config=a.Krb5LoginModule required x=y;": "the supported modules",
		ssl + "=hunter2":                                         "line 2: expected KEY=VALUE",
		ssl + `ssl.key.password=hunter2\users`:                   "line 2: expected KEY=VALUE",
		ssl + "ssl.key.password=hunter2\xe9":                     "line 2: it is not UTF-8",
		"a\x00=\x00":                                             "line 1: it has zero bytes",
		"hunter2":                                                "no properties file",
	} {
		if _, err := parse(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

// openStores reports whose certificate the client would show, if its own authorities vouch for that.
func openStores(t *testing.T, lines string) string {
	t.Helper()
	c, err := parse(t, "security.protocol=SSL\n"+strings.ReplaceAll(lines, "|", "\nssl."))
	if err != nil {
		t.Fatal(err)
	}
	roots, err := c.Authorities()
	if err != nil {
		return err.Error()
	}
	pair, err := c.Certificate()
	if err != nil {
		return err.Error()
	}
	return pair.Leaf.Subject.CommonName + " trusted " + strconv.FormatBool(roots != nil && certs.Vouches(roots, pair))
}

func TestStoresThatKeytoolAndOpenSSLMadeAreOpened(t *testing.T) {
	t.Chdir("../testdata/stores")
	inline := func(path, lineEnd string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", lineEnd)
	}
	const (
		trusted = "alice trusted true"
		jks     = "|keystore.location=alice.jks|keystore.password=store-secret"
		p12     = "|keystore.location=alice.p12|keystore.password=store-secret"
		pem     = "|ca.location=ca.pem|certificate.location=alice.pem"
	)
	for lines, want := range map[string]string{
		"|truststore.location=trust.jks|truststore.password=trust-secret|key.password=key-secret" + jks: trusted,
		"|truststore.location=trust.p12|truststore.password=trust-secret|truststore.type=JKS" + p12:     trusted,
		"|truststore.location=alice.p12|truststore.password=store-secret" + p12:                         trusted,
		pem + "|key.location=alice.key":                                   trusted,
		pem + "|key.location=alice-encrypted.key|key.password=key-secret": trusted,
		"|truststore.certificates=" + inline("ca.pem", " \\\n ") + "|keystore.certificate.chain=" + inline("alice.pem", `\n`) +
			"|keystore.key=" + inline("alice-encrypted.key", "\\\r\n") + "|key.password=key-secret": trusted,

		"|truststore.location=trust.jks|truststore.password=a-secret": "check ssl.truststore.password",
		"|truststore.location=trust.p12|truststore.password=a-secret": "check ssl.truststore.password",
		jks:       "line 3: ssl.keystore.location: cannot decrypt the key",
		p12 + "x": "check ssl.keystore.password",
		pem + "|key.location=alice-encrypted.key|key.password=a-secret": "check ssl.key.password",
		pem + "|key.location=node.key":                                  "does not match",
		pem + "|key.location=" + inline("alice.key", " "):               "not its contents",
		pem + p12:                 "cannot go with ssl.certificate.location",
		"|key.location=alice.key": "certificate is missing",
		"|ca.location=absent.pem": "line 3: ssl.ca.location: open absent.pem",
	} {
		if got := openStores(t, lines); !strings.Contains(got, want) || strings.Contains(got, "-secret") {
			t.Errorf("%.200s: got %s, want %s", lines, got, want)
		}
	}
}
