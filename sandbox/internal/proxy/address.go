package proxy

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Ranges that lead to no public host, beyond those that package netip knows.
var reserved = sync.OnceValue(func() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range []string{
		"0.0.0.0/8",        // this network
		"100.64.0.0/10",    // carrier NAT, VPNs, one cloud's metadata
		"168.63.129.16/32", // Azure's host agent
		"192.0.0.0/24",     // protocol assignments
		"198.18.0.0/15",    // benchmarking
		"240.0.0.0/4",      // future use
		"::/96",            // IPv4-compatible
		"64:ff9b:1::/48",   // local NAT64
		"2001::/32",        // Teredo
		"2002::/16",        // 6to4
		"fec0::/10",        // site-local
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
})

// internalKind says why a name must not lead to address, or "" if it may.
func internalKind(address netip.Addr) string {
	// A NAT64 gateway forwards to the IPv4 address in the last four bytes.
	if raw := address.As16(); [12]byte(raw[:12]) == [12]byte{0, 0x64, 0xff, 0x9b} {
		address = netip.AddrFrom4([4]byte(raw[12:]))
	}
	switch {
	case address.IsLoopback():
		return "a loopback address"
	case address.IsLinkLocalUnicast():
		return "a link-local address"
	case address.IsPrivate():
		return "a private address"
	case !address.IsGlobalUnicast(), slices.ContainsFunc(reserved(), func(p netip.Prefix) bool { return p.Contains(address) }):
		return "a reserved address"
	case isOwn(address):
		return "an address of this machine"
	}
	return ""
}

// isOwn covers a public address of this machine, which reaches its services
// from behind any firewall.
func isOwn(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
