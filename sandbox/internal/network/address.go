package network

import (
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

// addressKind is what an address leads to, worded to follow "it is".
type addressKind string

const (
	publicAddress    addressKind = "a public address"
	loopbackAddress  addressKind = "a loopback address"
	ownAddress       addressKind = "an address of this machine"
	linkLocalAddress addressKind = "a link-local address"
	privateAddress   addressKind = "a private address"
	groupAddress     addressKind = "a broadcast or multicast address"
	reservedAddress  addressKind = "a reserved address"
)

// kindOf goes by the address alone, whatever this machine's routes are.
func kindOf(address netip.Addr) addressKind {
	// A NAT64 gateway forwards to the IPv4 address in the last four bytes.
	if raw := address.As16(); [12]byte(raw[:12]) == [12]byte{0, 0x64, 0xff, 0x9b} {
		address = netip.AddrFrom4([4]byte(raw[12:]))
	}
	switch {
	case address.IsLoopback():
		return loopbackAddress
	case address.IsLinkLocalUnicast():
		return linkLocalAddress
	case address.IsPrivate():
		return privateAddress
	case address.IsMulticast():
		return groupAddress
	case !address.IsGlobalUnicast(), slices.ContainsFunc(reserved(), func(p netip.Prefix) bool { return p.Contains(address) }):
		return reservedAddress
	}
	return publicAddress
}

// plain strips what lets one address be written in several ways.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }
