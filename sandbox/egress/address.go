package egress

import (
	"net/netip"
	"slices"
)

// A class says which rules can reach an address.
type class int

const (
	forbidden class = iota // none
	private                // only a rule that names the destination exactly; loopback is private
	public                 // wildcards too
)

var (
	forbiddenRanges = prefixes(
		"0.0.0.0/8",          // "this network": Linux connects it to the machine itself
		"240.0.0.0/4",        // reserved
		"192.0.0.0/24",       // protocol assignments, and Oracle Cloud's metadata service
		"100.100.100.200/32", // Alibaba Cloud's metadata service
		"168.63.129.16/32",   // Azure's host agent
		"fd00:ec2::/32",      // AWS's metadata, DNS and pod identity services
		"fd20:ce::254/128",   // Google Cloud's metadata service
		"fd00:c1::/32",       // Oracle Cloud's metadata service
		"::/96",              // IPv4-compatible, withdrawn
		"2001::/32",          // Teredo, which hides an IPv4 address
	)
	// privateRanges adds to what netip calls private.
	privateRanges = prefixes(
		"100.64.0.0/10", // carrier-grade NAT, and VPNs such as Tailscale
		"198.18.0.0/15", // benchmarking, which some VPNs use
	)
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

func classify(addr netip.Addr) class {
	addr = innerAddress(addr.WithZone(""))
	switch {
	case addr.IsLoopback():
		return private
	case !addr.IsGlobalUnicast(), within(forbiddenRanges, addr):
		return forbidden
	case addr.IsPrivate(), within(privateRanges, addr), addr.Is6() && !globalIPv6.Contains(addr):
		return private
	default:
		return public
	}
}

// innerAddress gives the IPv4 address that an IPv6 one stands for, or else addr itself.
func innerAddress(addr netip.Addr) netip.Addr {
	bytes := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	default:
		return addr.Unmap()
	}
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

func prefixes(texts ...string) []netip.Prefix {
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		ranges[i] = netip.MustParsePrefix(text)
	}
	return ranges
}
