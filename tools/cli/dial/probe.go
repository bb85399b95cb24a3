package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const probeTime = 3 * time.Second

// probe finds out what kind of listener has hung up without a word. A broker that is
// stopping does that too, so only an answer counts as a finding. No secret is sent.
func (s *Security) probe(address string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTime)
	defer cancel()
	wantsLogin, err := greet(ctx, address, s.TLS)
	switch {
	case err == nil && wantsLogin && s.SASL == nil:
		return fmt.Errorf("%s requires a login; add --user, or set MILLRACE_USER", address)
	case err == nil:
		return nil
	case s.TLS == nil:
		if speaksTLS(ctx, address) {
			return fmt.Errorf("%s expects TLS; add --tls-ca with its authority's certificate, or --tls", address)
		}
		return nil
	}
	if _, plainErr := greet(ctx, address, nil); plainErr == nil {
		return fmt.Errorf("%s is a plaintext listener; leave out the --tls flags and MILLRACE_TLS variables, or name an ssl or sasl_ssl listener", address)
	}
	return s.explain(address, err)
}

// greet asks a listener whether it would begin a login.
func greet(ctx context.Context, address string, config *tls.Config) (wantsLogin bool, _ error) {
	client, err := kgo.NewClient(append((&Security{TLS: config}).Options(),
		kgo.SeedBrokers(address), kgo.ClientID("millrace"), kgo.DisableClientMetrics(), kgo.WithContext(ctx))...)
	if err != nil {
		return false, err
	}
	defer client.Close()
	req := kmsg.NewPtrSASLHandshakeRequest()
	req.Mechanism = "SCRAM-SHA-512"
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	return err == nil && (resp.ErrorCode == 0 || resp.ErrorCode == kerr.UnsupportedSaslMechanism.Code), err
}

func speaksTLS(ctx context.Context, address string) bool {
	conn, err := new(tls.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		conn.Close()
		return true
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || remoteAlert(err) != nil
}
