package auth

import "net/netip"

// A Source is the addresses that count as one client: one of IPv4, or a /64 of IPv6,
// which is what a single host is given.
type Source netip.Prefix

// SourceOf returns the source that host belongs to.
func SourceOf(host netip.Addr) Source {
	host = host.Unmap()
	prefix, _ := host.Prefix(min(host.BitLen(), 64)) // It fails only for a length out of range.
	return Source(prefix)
}

func (s Source) String() string {
	if prefix := netip.Prefix(s); !prefix.IsSingleIP() {
		return prefix.String()
	}
	return netip.Prefix(s).Addr().String()
}
