package peer

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"millrace/bench/internal/testnode"
	"millrace/bench/load"
)

// startSecure has a node in this process serve with the files that Secure writes.
func startSecure(t *testing.T) *Broker {
	t.Helper()
	b := &Broker{Dir: t.TempDir()}
	if err := b.Secure(); err != nil {
		t.Fatal(err)
	}
	cert, err := tls.LoadX509KeyPair(b.certPath(), b.keyPath())
	if err != nil {
		t.Fatal(err)
	}
	// Without AES in the processor, Go prefers another cipher.
	b.clientTLS.VerifyConnection = nil
	b.Addr, b.SecureAddr = testnode.StartSecure(t, cert)
	return b
}

func TestBrokerThatOnlyAuditsItsACLsGetsNoTenant(t *testing.T) {
	b := startSecure(t)
	err := b.With(func(c *Client) error {
		_, err := c.admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "super.users", Value: new(superuser)}, {Name: "acl.mode", Value: new("audit")}})
		return err
	})
	if err == nil {
		_, err = b.NewTenant(t.Context(), 0)
	}
	if err == nil || !strings.Contains(err.Error(), "was not denied") {
		t.Errorf("the error is %v", err)
	}
}

func TestTenantRunsEitherDriverOverTLSWithItsOwnPassword(t *testing.T) {
	b := startSecure(t)
	if err := b.With(func(c *Client) error { return Millrace{}.enforce(t.Context(), c) }); err != nil {
		t.Fatal(err)
	}
	tenant, err := b.NewTenant(t.Context(), 10e6)
	if err != nil {
		t.Fatal(err)
	}
	for _, driver := range []load.Driver{load.Franz, load.Lean} {
		cfg := load.DefaultConfig()
		cfg.Brokers, cfg.Security, cfg.Topic, cfg.Driver = []string{b.SecureAddr}, tenant.Security, tenant.Prefix+string(driver), driver
		cfg.Partitions, cfg.Rate, cfg.Records, cfg.Warmup, cfg.Duration = 2, 0, 2000, 0, 0
		if result, err := load.Run(t.Context(), cfg); err != nil || result.Consumed.Records != cfg.Records {
			t.Errorf("%s: %+v, %v", driver, result, err)
		}
	}

	tenant.Security.SASL = scram.Auth{User: "tenant1", Pass: "mistyped"}.AsSha256Mechanism()
	if _, err := tenant.Security.Dial(t.Context(), b.SecureAddr); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("a wrong password gives %v", err)
	}
}

func TestAnotherCipherIsRefused(t *testing.T) {
	if err := checkCipher(tls.ConnectionState{CipherSuite: cipher}); err != nil {
		t.Error(err)
	}
	if err := checkCipher(tls.ConnectionState{CipherSuite: tls.TLS_AES_256_GCM_SHA384}); err == nil {
		t.Error("AES-256 was accepted")
	}
}
