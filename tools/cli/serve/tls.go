package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"slices"
	"time"

	"millrace/broker"
	"millrace/replication/peer"
	"millrace/tools/cli/certs"
)

// pollInterval is how often the files are read. A change takes two readings.
const pollInterval = 250 * time.Millisecond

// modernSuites are those of TLS 1.2 that have forward secrecy and authenticated encryption.
var modernSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

// A keyring is the node's certificates. Any of them may be nil.
type keyring struct {
	own, peer        *certs.Pair
	clientCA, peerCA *certs.Authorities
	polls            []func(time.Time, *slog.Logger)
}

func (k *keyring) load(vs values) error {
	var errs [4]error
	k.own, errs[0] = k.loadPair(vs, "tls-cert", "tls-key")
	k.clientCA, errs[1] = k.loadAuthorities(vs, "tls-client-ca")
	k.peer, errs[2] = k.loadPair(vs, "peer-cert", "peer-key")
	k.peerCA, errs[3] = k.loadAuthorities(vs, "peer-ca")
	k.peer, k.peerCA = cmp.Or(k.peer, k.own), cmp.Or(k.peerCA, k.clientCA)
	return cmp.Or(errs[:]...)
}

func (k *keyring) loadPair(vs values, certOption, keyOption string) (*certs.Pair, error) {
	cert, hasCert := vs.one(certOption)
	key, hasKey := vs.one(keyOption)
	switch {
	case !hasCert && !hasKey:
		return nil, nil
	case !hasKey:
		return nil, cert.errorf("a certificate needs its key; give --%s FILE, which may be the same file", keyOption)
	case !hasCert:
		return nil, key.errorf("a key needs its certificate; give --%s FILE", certOption)
	}
	certPath, certErr := pemPath(cert)
	keyPath, keyErr := pemPath(key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := certs.LoadPair(certPath, keyPath, time.Now())
	if err != nil {
		return nil, value{origin: cert.origin + " and " + key.origin}.errorf("%w", err)
	}
	k.polls = append(k.polls, pair.Poll)
	return pair, nil
}

func (k *keyring) loadAuthorities(vs values, option string) (*certs.Authorities, error) {
	v, ok := vs.one(option)
	if !ok {
		return nil, nil
	}
	path, err := pemPath(v)
	if err != nil {
		return nil, err
	}
	authorities, err := certs.LoadAuthorities(path)
	if err != nil {
		return nil, v.errorf("%w", err)
	}
	k.polls = append(k.polls, authorities.Poll)
	return authorities, nil
}

func pemPath(v value) (string, error) {
	if v.text == "" {
		return "", v.errorf("the path is empty")
	}
	if err := certs.CheckPath(v.text); err != nil {
		return "", v.errorf("%w", err)
	}
	path, err := absolute(v.text)
	if err != nil {
		return "", v.errorf("%w", err)
	}
	return path, nil
}

func (k *keyring) poll(logger *slog.Logger) {
	for _, poll := range k.polls {
		poll(time.Now(), logger)
	}
}

// watch polls until ctx ends.
func (k *keyring) watch(ctx context.Context, logger *slog.Logger) {
	for len(k.polls) > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
			k.poll(logger)
		}
	}
}

// server describes a port, which v asked for. It resumes no session, so every connection
// is judged by the authorities of its day.
func (k *keyring) server(v value, auth tls.ClientAuthType) (func() *tls.Config, error) {
	if k.own == nil {
		return nil, v.errorf("%q needs a certificate; give --tls-cert FILE and --tls-key FILE", v.text)
	}
	return func() *tls.Config {
		return &tls.Config{
			MinVersion: tls.VersionTLS12, CipherSuites: modernSuites, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
			Certificates: []tls.Certificate{*k.own.Current()}, ClientAuth: auth, ClientCAs: k.clientCA.Current(),
		}
	}, nil
}

// clientAuth reads an option that says whether clients show certificates.
func (k *keyring) clientAuth(vs values, option string, fallback tls.ClientAuthType) (tls.ClientAuthType, error) {
	v, ok := vs.one(option)
	if !ok {
		return fallback, nil
	}
	word, err := parseWord(v, "required", "requested", "none")
	switch {
	case err != nil || word == "none":
		return tls.NoClientCert, err
	case k.clientCA == nil:
		return 0, v.errorf("clients' certificates need an authority to be checked against; give --tls-client-ca FILE")
	case word == "requested":
		return tls.VerifyClientCertIfGiven, nil
	}
	return tls.RequireAndVerifyClientCert, nil
}

// planTLS gives every port the protocol that its scheme names.
func (p *plan) planTLS(vs values) error {
	if err := p.keys.load(vs); err != nil {
		return err
	}
	for i, v := range vs["listen"] {
		if err := p.planListener(&p.node.Listeners[i], v, vs); err != nil {
			return err
		}
	}
	return cmp.Or(p.planHTTPS(vs), p.planPeerTLS(vs), p.checkUsed(vs))
}

func (p *plan) planListener(l *broker.Listener, v value, vs values) (err error) {
	scheme, _, _ := cutScheme(v.text, kafkaSchemes)
	if l.SASL = scheme == "sasl_plaintext" || scheme == "sasl_ssl"; scheme != "ssl" && scheme != "sasl_ssl" {
		return nil
	}
	auth := tls.NoClientCert
	if p.keys.clientCA != nil && !l.SASL {
		auth = tls.RequireAndVerifyClientCert
	}
	if auth, err = p.keys.clientAuth(vs, "tls-client-auth", auth); err == nil {
		l.TLS, err = p.keys.server(v, auth)
	}
	return err
}

func (p *plan) planHTTPS(vs values) error {
	v := vs["http"][0]
	auth, err := p.keys.clientAuth(vs, "http-client-auth", tls.NoClientCert)
	if scheme, _, _ := cutScheme(v.text, httpSchemes); err == nil && scheme == "https" {
		p.https, err = p.keys.server(v, auth)
	}
	return err
}

func (p *plan) planPeerTLS(vs values) error {
	v, _ := vs.one("peer-listen")
	lenient, err := parseToggle(vs["peer-allow-plaintext"][0])
	k := &p.keys
	switch scheme, _, _ := cutScheme(v.text, peerSchemes); {
	case err != nil || scheme != "ssl":
		return err
	case k.peer == nil:
		return v.errorf("%q needs a certificate; give --tls-cert FILE and --tls-key FILE, or --peer-cert and --peer-key", v.text)
	case k.peerCA == nil:
		return v.errorf("%q needs the authority of the other nodes' certificates; give --peer-ca FILE", v.text)
	}
	p.node.Peers.TLS = peer.TLS{AllowPlaintext: lenient, Config: func() *tls.Config {
		return &tls.Config{Certificates: []tls.Certificate{*k.peer.Current()}, RootCAs: k.peerCA.Current()}
	}}
	return nil
}

// checkUsed refuses an option of TLS that no port heeds, since whoever gave it believes
// that something is encrypted.
func (p *plan) checkUsed(vs values) error {
	clients := slices.ContainsFunc(p.node.Listeners, func(l broker.Listener) bool { return l.TLS != nil })
	peers := p.node.Peers.TLS.Config != nil
	const forClients, forPeers = "--listen ssl://HOST:PORT or sasl_ssl://HOST:PORT", "--peer-listen ssl://HOST:PORT"
	for _, need := range []struct {
		option, port string
		met          bool
	}{
		{"tls-cert", forClients, clients || peers || p.https != nil},
		{"tls-client-ca", forClients, clients || peers || p.https != nil},
		{"tls-client-auth", forClients, clients},
		{"http-client-auth", "--http https://HOST:PORT", p.https != nil},
		{"peer-cert", forPeers, peers},
		{"peer-ca", forPeers, peers},
	} {
		if v, ok := vs.one(need.option); ok && !need.met {
			return v.errorf("no port would use it; give %s", need.port)
		}
	}
	return nil
}
