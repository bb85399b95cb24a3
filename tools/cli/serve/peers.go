package serve

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"millrace/broker"
	"millrace/coordinator/controller"
)

// peerOptions mean nothing without --peer-listen.
var peerOptions = []string{"voters", "join", "peer-advertise", "cluster-secret-file"}

// planPeers decides how the node meets the others. The node's id and its client
// listeners are in the plan already.
func (p *plan) planPeers(vs values) error {
	if err := checkPeerOptions(vs); err != nil {
		return err
	}
	listen, ok := vs.one("peer-listen")
	if !ok {
		return nil
	}
	for _, step := range []func(values) error{p.planPeerListener, p.planVoters, p.planPeerAddress, p.planJoin, p.planSecret} {
		if err := step(vs); err != nil {
			return err
		}
	}
	return p.checkReach(listen)
}

func checkPeerOptions(vs values) error {
	voters, founds := vs.one("voters")
	join, joins := vs.one("join")
	if founds && joins {
		return join.errorf("a node either founds a cluster or joins one, so leave out this or %s", voters.origin)
	}
	if (founds || joins) && vs["node-id"][0].isDefault() {
		return cmp.Or(voters, join).errorf("each node of a cluster needs an id of its own; give it with --node-id N")
	}
	for _, name := range peerOptions {
		if v, ok := vs.one(name); ok && len(vs["peer-listen"]) == 0 {
			return v.errorf("the other nodes need a port on which to reach this one; open it with --peer-listen HOST:PORT")
		}
	}
	return nil
}

func (p *plan) planPeerListener(vs values) error {
	v := vs["peer-listen"][0]
	addr, err := parsePort(v, peerSchemes)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(p.node.Listeners, func(l broker.Listener) bool { return collide(l.Addr, addr) }) {
		return v.errorf("port %d is for clients (--listen); peers need a port of their own", addr.Port())
	}
	p.node.Peers.Listen = addr
	return nil
}

func collide(a, b netip.AddrPort) bool {
	return a.Port() != 0 && a.Port() == b.Port() && (a.Addr() == b.Addr() || a.Addr().IsUnspecified() || b.Addr().IsUnspecified())
}

// planVoters sorts the voters, so that founders may list them in any order.
func (p *plan) planVoters(vs values) error {
	var voters []controller.Voter
	for _, v := range vs["voters"] {
		for _, item := range strings.FieldsFunc(v.text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			voter, err := parseVoter(item, voters)
			if err != nil {
				return v.errorf("%w", err)
			}
			voters = append(voters, voter)
		}
	}
	slices.SortFunc(voters, func(a, b controller.Voter) int { return cmp.Compare(a.ID, b.ID) })
	p.node.Peers.Voters = voters
	if v, ok := vs.one("voters"); ok && p.voterAddress() == "" {
		return v.errorf("this node, %d, is not in the list; correct --node-id, or use --join to add a node to a running cluster", p.node.NodeID)
	}
	return nil
}

func parseVoter(text string, earlier []controller.Voter) (controller.Voter, error) {
	digits, address, found := strings.Cut(text, "@")
	id, err := strconv.ParseUint(digits, 10, 31)
	if !found || err != nil {
		return controller.Voter{}, fmt.Errorf("%q is not ID@HOST:PORT with an id from 0 to %d, such as 1@10.0.0.1:9093", text, math.MaxInt32)
	}
	voter := controller.Voter{ID: int32(id)}
	if voter.Addr, err = parsePeerAddress(address); err != nil {
		return voter, err
	}
	for _, other := range earlier {
		if other.ID == voter.ID {
			return voter, fmt.Errorf("node %d is listed twice", voter.ID)
		}
		if other.Addr == voter.Addr {
			return voter, fmt.Errorf("nodes %d and %d both have the address %s", other.ID, voter.ID, voter.Addr)
		}
	}
	return voter, nil
}

// parsePeerAddress gives an address that nodes dial one spelling, since founders
// compare their lists.
func parsePeerAddress(text string) (string, error) {
	host, port, err := splitAddress(text)
	switch {
	case strings.Contains(text, "://"):
		return "", fmt.Errorf("%q has a scheme, which only --peer-listen takes; a node dials by TLS if it listens by TLS", text)
	case err != nil:
		return "", err
	case isWildcard(host):
		return "", fmt.Errorf("%q is a wildcard, to which nodes cannot connect; give the name or address by which they reach one another", text)
	case port == 0:
		return "", fmt.Errorf("%q has port 0, to which nodes cannot connect", text)
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return netip.AddrPortFrom(addr.Unmap(), port).String(), nil
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.Itoa(int(port))), nil
}

// CheckHost refuses what cannot be advertised as a node's host.
func CheckHost(host string) error {
	if _, err := netip.ParseAddr(host); isWildcard(host) || err != nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is not the name or IP address of one machine, such as n4 or 10.0.0.4", host)
	}
	return nil
}

// voterAddress is this node's entry in --voters, if it has one.
func (p *plan) voterAddress() string {
	for _, voter := range p.node.Peers.Voters {
		if voter.ID == p.node.NodeID {
			return voter.Addr
		}
	}
	return ""
}

// planPeerAddress decides what the other nodes dial: --peer-advertise, or else the
// entry in --voters, or else the listener, with the machine's name for a wildcard.
func (p *plan) planPeerAddress(vs values) (err error) {
	peers := &p.node.Peers
	if v, ok := vs.one("peer-advertise"); ok {
		if peers.Advertise, err = parsePeerAddress(v.text); err != nil {
			return v.errorf("%w", err)
		}
		return nil
	}
	if peers.Advertise = p.voterAddress(); peers.Advertise != "" && !mayLeadTo(peers.Advertise, peers.Listen) {
		return vs["voters"][0].errorf("node %d is at %s, but --peer-listen is %s; correct one, or add --peer-advertise %[2]s if that address leads here",
			p.node.NodeID, peers.Advertise, peers.Listen)
	}
	if peers.Advertise != "" || !peers.Listen.Addr().IsUnspecified() {
		return nil
	}
	name, _ := os.Hostname() // Without a name the address is a wildcard.
	if peers.Advertise, err = parsePeerAddress(net.JoinHostPort(name, strconv.Itoa(int(peers.Listen.Port())))); err != nil {
		return vs["peer-listen"][0].errorf("nodes cannot connect to %s; name this machine with --peer-advertise HOST:PORT", peers.Listen)
	}
	return nil
}

// mayLeadTo reports whether dialling address can reach a listener with no
// translation on the way.
func mayLeadTo(address string, listener netip.AddrPort) bool {
	host, port, _ := splitAddress(address)
	addr, err := netip.ParseAddr(host)
	return port == listener.Port() && (err != nil || listener.Addr().IsUnspecified() || addr == listener.Addr())
}

// peerAddress is what the other nodes dial, given the address that was bound.
func (p *plan) peerAddress(bound netip.AddrPort) string {
	return cmp.Or(p.node.Peers.Advertise, bound.String())
}

func (p *plan) planJoin(vs values) (err error) {
	v, ok := vs.one("join")
	if !ok {
		return nil
	}
	peers := &p.node.Peers
	if strings.ContainsAny(v.text, ",@") {
		return v.errorf("%q is not one HOST:PORT; give the peer address of any running node, without its id", v.text)
	}
	if peers.Join, err = parsePeerAddress(v.text); err != nil {
		return v.errorf("%w", err)
	}
	if peers.Join == p.peerAddress(peers.Listen) || peers.Join == peers.Listen.String() {
		return v.errorf("%s is this node's own peer address; give that of a node which is in the cluster already", peers.Join)
	}
	return nil
}

// checkReach refuses addresses that mean another machine to whoever is told them.
func (p *plan) checkReach(listen value) error {
	peers := p.node.Peers
	own := p.peerAddress(peers.Listen)
	others := []string{peers.Join}
	for _, voter := range peers.Voters {
		others = append(others, voter.Addr)
	}
	if IsLoopback(own) {
		if i := slices.IndexFunc(others, isRemoteIP); i >= 0 {
			return listen.errorf("the node at %s cannot reach this one at %s, which is loopback; give an address of this machine's network", others[i], own)
		}
		return nil
	}
	reachable := func(l broker.Listener) bool { return !IsLoopback(advertisedAddress(l, l.Addr)) }
	if peers.Listen.Addr().IsLoopback() || slices.ContainsFunc(p.node.Listeners, reachable) {
		return nil
	}
	host, _, _ := splitAddress(own)
	first := p.node.Listeners[0]
	return fmt.Errorf("clients of the other nodes would be sent to %s, which is loopback, though the cluster is not; use --listen 0.0.0.0:%d --advertise %s",
		advertisedAddress(first, first.Addr), first.Addr.Port(), net.JoinHostPort(host, strconv.Itoa(int(first.Addr.Port()))))
}

// IsLoopback reports whether HOST:PORT can only mean the machine that dials it.
func IsLoopback(address string) bool {
	host, _, _ := splitAddress(address)
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || err == nil && addr.Unmap().IsLoopback()
}

// isRemoteIP is false for a name, which may stand for loopback.
func isRemoteIP(address string) bool {
	addr, err := netip.ParseAddrPort(address)
	return err == nil && !addr.Addr().IsLoopback()
}
