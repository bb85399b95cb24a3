package serve

import (
	"crypto/x509"
	"net/http"
	"strings"

	"millrace/broker"
	"millrace/tools/metrics"
)

// metrics serves /metrics. The version is as --version prints it: the name, the number, and more.
func (p *plan) metrics(node *broker.Node, version, backend string) http.Handler {
	number, _, _ := strings.Cut(strings.TrimPrefix(version, "millrace "), " ")
	cfg := metrics.Config{Node: node, Version: number, Backend: backend, Certificates: map[string]func() *x509.Certificate{}}
	if own := p.keys.own; own != nil {
		cfg.Certificates["clients"] = func() *x509.Certificate { return own.Current().Leaf }
	}
	if peer := p.keys.peer; peer != p.keys.own {
		cfg.Certificates["peers"] = func() *x509.Certificate { return peer.Current().Leaf }
	}
	return metrics.Handler(cfg)
}
