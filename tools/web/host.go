package web

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// hosts are the names that the port answers to. Any site can point a name of its own at
// this machine, and its pages could then read the port through a browser that may (DNS
// rebinding). Such a request still bears that name.
type hosts struct {
	names       map[string]bool
	certificate func() *x509.Certificate
}

func newHosts(cfg Config) hosts {
	h := hosts{names: map[string]bool{"localhost": true}, certificate: cfg.Certificate}
	for _, name := range cfg.Hosts {
		h.names[hostName(name)] = true
	}
	return h
}

var dnsName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

// ParseHost reads a name for Config.Hosts. A port does not count, and is dropped.
func ParseHost(text string) (string, error) {
	name := hostName(text)
	if strings.Contains(text, "/") || !dnsName.MatchString(name) && !isAddress(name) {
		return "", fmt.Errorf("%q is not a host name, such as kafka.example.com; give no scheme, path or wildcard", text)
	}
	return name, nil
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// allow passes a request with no name, as from an HTTP/1.0 health check: a browser always gives one.
func (h hosts) allow(name string) bool {
	return name == "" || h.names[name] || isAddress(name) || h.certificate != nil && h.certificate().VerifyHostname(name) == nil
}

func (h hosts) check(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := hostName(r.Host); !h.allow(name) {
			fail(w, r, http.StatusForbidden, fmt.Sprintf("this node does not answer to the name %.255q; use its address, or start it with that name in --http-host", name))
			return
		}
		next.ServeHTTP(w, r)
	})
}
