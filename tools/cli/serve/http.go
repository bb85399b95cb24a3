package serve

import (
	"crypto/x509"
	"os"

	"millrace/broker"
	"millrace/tools/web"
)

// httpConnections and visitorFiles are the HTTP port's part of the process's descriptors:
// for its clients, and for the Kafka connections that it makes in their name.
func httpConnections(files int) int { return min(max(files/32, 16), 128) }

func visitorFiles(files int) int { return min(files/8, 1024) }

func parseHTTPHosts(vs []value) ([]string, error) {
	var hosts []string
	for _, v := range vs {
		host, err := web.ParseHost(v.text)
		if err != nil {
			return nil, v.errorf("%w", err)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// site describes the HTTP port of node.
func (p *plan) site(node *broker.Node) web.Config {
	site := web.Config{Node: node, Profiling: p.pprof, Hosts: append([]string{hostOf(p.node.Peers.Advertise)}, p.httpHosts...)}
	if name, err := os.Hostname(); err == nil {
		site.Hosts = append(site.Hosts, name)
	}
	for _, l := range p.node.Listeners {
		site.Hosts = append(site.Hosts, l.AdvertiseHost)
	}
	if own := p.keys.own; own != nil {
		site.Certificate = func() *x509.Certificate { return own.Current().Leaf }
	}
	return site
}

// warnOfHTTP is for a node that has started, and so knows whether its visitors log in.
func (p *plan) warnOfHTTP(loginNeeded bool) {
	switch log := p.node.Logger; {
	case p.http.Addr().IsLoopback() || needsCertificate(p.https):
	case !loginNeeded:
		log.Warn("anyone who can reach the HTTP port can read every record without a login; docs/http.md shows how to require one", "http", p.http)
	case p.https == nil:
		log.Warn("passwords and records cross the network unencrypted on the HTTP port; use --http https://HOST:PORT", "http", p.http)
	}
}
