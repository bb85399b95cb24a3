package serve

import (
	"crypto/tls"
	"net"
	"slices"

	"millrace/broker"
	"millrace/coordinator/access"
	"millrace/tools/cli/certs"
)

// needsCertificate reports whether a port turns away clients that have none.
func needsCertificate(config func() *tls.Config) bool {
	return config != nil && config().ClientAuth == tls.RequireAndVerifyClientCert
}

func needsLogin(l broker.Listener) bool { return l.SASL || needsCertificate(l.TLS) }

// warnOfExposure logs what the options leave open, and certificates that others will refuse.
func (p *plan) warnOfExposure() {
	log := p.node.Logger
	for _, l := range p.node.Listeners {
		switch name := withScheme(l, l.Addr.String()); {
		case l.Addr.Addr().IsLoopback():
		case !needsLogin(l):
			log.Warn("anyone who can reach this listener can use it without a login; docs/security.md shows how to require one", "listener", name)
		case l.TLS == nil:
			log.Warn("passwords and records cross the network unencrypted on this listener; use sasl_ssl://", "listener", name)
		}
		if host := hostOf(advertisedAddress(l, l.Addr)); l.TLS != nil {
			if err := p.keys.own.Current().Leaf.VerifyHostname(host); err != nil {
				log.Warn("clients will refuse the certificate, which does not name the advertised host; correct it or --advertise", "host", host, "cause", err)
			}
		}
	}
	if p.keys.clientCA != nil && !p.usesClientCA() {
		log.Warn("no port asks clients for a certificate, though --tls-client-ca is given; see --tls-client-auth and --http-client-auth")
	}
	p.warnOfPeers()
}

func (p *plan) usesClientCA() bool {
	asks := func(config func() *tls.Config) bool { return config != nil && config().ClientAuth != tls.NoClientCert }
	return asks(p.https) || slices.ContainsFunc(p.node.Listeners, func(l broker.Listener) bool { return asks(l.TLS) }) ||
		p.node.Peers.TLS.Config != nil && p.keys.peerCA == p.keys.clientCA
}

func (p *plan) warnOfPeers() {
	log, peers := p.node.Logger, p.node.Peers
	if peers.TLS.Config == nil {
		if peers.Listen.IsValid() && !peers.Listen.Addr().IsLoopback() && slices.ContainsFunc(p.node.Listeners, needsLogin) {
			log.Warn("records and credentials cross the network unencrypted between nodes; use --peer-listen ssl://HOST:PORT", "peer-listen", peers.Listen)
		}
		return
	}
	if peers.TLS.AllowPlaintext {
		log.Warn("peers may still connect in plaintext; remove --peer-allow-plaintext once every node has --peer-listen ssl://HOST:PORT")
	}
	if len(peers.Secret) == 0 {
		log.Warn("any program on this machine with a certificate of the peers' authority can join the cluster; give --cluster-secret-file FILE")
	}
	if err := certs.VerifyAsPeer(p.keys.peer.Current(), p.keys.peerCA.Current(), hostOf(p.peerAddress(peers.Listen))); err != nil {
		log.Warn("the other nodes will refuse this one's certificate", "file", p.keys.peer.Path(), "cause", err)
	}
}

// warnOfMode is for a node that has started, and so knows the cluster's acl.mode.
func (p *plan) warnOfMode(mode access.Mode) {
	logins := slices.ContainsFunc(p.node.Listeners, needsLogin)
	switch log := p.node.Logger; {
	case logins && mode == access.Off:
		log.Warn("acl.mode is off, so whoever logs in may do anything; start a node with --superuser NAME, or use \"millrace acl mode\"")
	case !logins && mode == access.Enforce:
		log.Warn("ACLs are enforced and no listener requires a login, so clients without one may do only what User:ANONYMOUS may; add --listen sasl_ssl://HOST:PORT")
	}
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
