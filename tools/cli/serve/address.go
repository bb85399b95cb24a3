package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"millrace/broker"
	"millrace/coordinator/metadata"
)

const lookupTimeout = 10 * time.Second

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)

// parseListeners pairs each --listen with its --advertise. A wildcard listener
// that has none advertises the machine's name.
func parseListeners(listens, advertised []value) ([]broker.Listener, error) {
	var listeners []broker.Listener
	for _, v := range listens {
		addr, err := parsePort(v, kafkaSchemes)
		if err != nil {
			return nil, err
		}
		if addr.Port() != 0 && slices.ContainsFunc(listeners, func(l broker.Listener) bool { return l.Addr == addr }) {
			return nil, v.errorf("%s is given twice", addr)
		}
		listeners = append(listeners, broker.Listener{Addr: addr})
	}
	for _, v := range advertised {
		if err := advertise(listeners, v); err != nil {
			return nil, v.errorf("%w", err)
		}
	}
	for i, l := range listeners {
		if l.AdvertiseHost == "" && l.Addr.Addr().IsUnspecified() {
			name, err := os.Hostname()
			if err != nil || !hostName.MatchString(name) {
				return nil, fmt.Errorf("clients cannot connect to %s; name this machine with --advertise HOST:PORT", l.Addr)
			}
			listeners[i].AdvertiseHost = name
		}
	}
	return listeners, nil
}

// The schemes that each kind of port takes. The first is its default, and Kafka's are in
// the order of metadata.Protocol.
var (
	kafkaSchemes = []string{"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}
	peerSchemes  = kafkaSchemes[:2]
	httpSchemes  = []string{"http", "https"}
)

// parsePort reads the address of [SCHEME://]HOST:PORT.
func parsePort(v value, schemes []string) (netip.AddrPort, error) {
	var err error
	if _, v.text, err = cutScheme(v.text, schemes); err != nil {
		return netip.AddrPort{}, v.errorf("%w", err)
	}
	return parseBindAddress(v)
}

func cutScheme(text string, schemes []string) (scheme, address string, err error) {
	typed, address, found := strings.Cut(text, "://")
	if !found {
		return schemes[0], text, nil
	}
	if scheme = strings.ReplaceAll(strings.ToLower(typed), "-", "_"); !slices.Contains(schemes, scheme) {
		return "", "", fmt.Errorf("the scheme %q is not one of %s", typed, strings.Join(schemes, ", "))
	}
	return scheme, address, nil
}

// withScheme writes an address of l as --listen and --brokers read it.
func withScheme(l broker.Listener, address string) string {
	if l.Protocol() == metadata.Plaintext {
		return address
	}
	return kafkaSchemes[l.Protocol()] + "://" + address
}

// parseBindAddress reads HOST:PORT. An empty host means every IPv4 address, and
// a name stands for its first address, IPv4 for choice.
func parseBindAddress(v value) (netip.AddrPort, error) {
	host, port, err := splitAddress(v.text)
	if err != nil {
		return netip.AddrPort{}, v.errorf("%w", err)
	}
	if host == "" {
		return netip.AddrPortFrom(netip.IPv4Unspecified(), port), nil
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return netip.AddrPortFrom(addr.Unmap(), port), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, v.errorf("%w; give one of this machine's IP addresses", err)
	}
	first := max(0, slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() }))
	return netip.AddrPortFrom(addrs[first].Unmap(), port), nil
}

func splitAddress(text string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:9092 or [::1]:9092", text)
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the port of %q is not a number from 0 to 65535", text)
	}
	if _, err := netip.ParseAddr(host); err != nil && host != "" && !hostName.MatchString(host) {
		return "", 0, fmt.Errorf("%q is not a host name or an IP address", host)
	}
	return host, uint16(n), nil
}

// advertise applies one [LISTENER=]HOST:PORT.
func advertise(listeners []broker.Listener, v value) error {
	name, address, named := strings.Cut(v.text, "=")
	if !named {
		name, address = "", v.text
	}
	l, err := findListener(listeners, name)
	if err != nil {
		return err
	}
	if l.AdvertiseHost != "" {
		return fmt.Errorf("the listener on %s is advertised twice", l.Addr)
	}
	if _, address, err = cutScheme(address, kafkaSchemes); err != nil {
		return err
	}
	host, port, err := splitAddress(address)
	if err != nil {
		return err
	}
	if isWildcard(host) {
		return fmt.Errorf("%q is a wildcard, to which clients cannot connect; give the name or address by which they reach this node", address)
	}
	l.AdvertiseHost, l.AdvertisePort = host, int(port)
	return nil
}

// isWildcard also knows the short forms that resolvers accept, such as "0".
func isWildcard(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.Trim(host, "0.") == "" || err == nil && addr.WithZone("").Unmap().IsUnspecified()
}

// findListener finds a listener by its port, or by its address where two share a port.
func findListener(listeners []broker.Listener, name string) (*broker.Listener, error) {
	var found []*broker.Listener
	for i, l := range listeners {
		if name == "" || name == strconv.Itoa(int(l.Addr.Port())) || name == l.Addr.String() {
			found = append(found, &listeners[i])
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0:
		return nil, fmt.Errorf("no listener has the port %q", name)
	case name == "":
		return nil, fmt.Errorf("there are several listeners; name one by its port, as in %d=HOST:PORT", found[0].Addr.Port())
	default:
		return nil, fmt.Errorf("several listeners match %q; name one by its address, as in %s=HOST:PORT", name, found[0].Addr)
	}
}

// advertisedAddress is what clients of a listener bound to addr are told.
func advertisedAddress(l broker.Listener, bound netip.AddrPort) string {
	host, port := l.AdvertiseHost, l.AdvertisePort
	if host == "" {
		host = bound.Addr().String()
	}
	if port == 0 {
		port = int(bound.Port())
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// adviseOnBind adds what to do to the error of binding the address in a flag.
func adviseOnBind(err error, flag string) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the program that holds the port (\"ss -ltnp\" names it), or choose another with %s HOST:PORT", err, flag)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w; give %s one of this machine's addresses, or 0.0.0.0 for all", err, flag)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w; ports below 1024 need CAP_NET_BIND_SERVICE, so choose a higher one with %s HOST:PORT", err, flag)
	default:
		return err
	}
}
