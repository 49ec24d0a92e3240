package network

import (
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
)

// kindHere is [kindOf] on this machine. Its own public address reaches its services from behind any firewall.
func kindHere(address netip.Addr) addressKind {
	kind := kindOf(address)
	if kind == loopbackAddress || kind == linkLocalAddress {
		return kind
	}
	switch route, err := netstat.Route(address); {
	case err != nil, route == netstat.Local:
		return ownAddress
	case route == netstat.Broadcast:
		return groupAddress
	}
	return kind
}

// isNeighbourContainer reports whether an address is on one of this container's own networks, and is not the host's.
func isNeighbourContainer(address netip.Addr) bool {
	routes, err := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err != nil || slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.Gw.Equal(address.AsSlice()) }) {
		return false
	}
	own, _ := netlink.AddrList(nil, netlink.FAMILY_ALL)
	return slices.ContainsFunc(own, func(a netlink.Addr) bool {
		subnet, err := netip.ParsePrefix(a.IPNet.String())
		// Only one network's gateway is in the routes. Engines give each the first address.
		if err != nil || !subnet.Contains(address) || address == subnet.Masked().Addr().Next() {
			return false
		}
		link, err := netlink.LinkByIndex(a.LinkIndex)
		return err == nil && link.Type() == "veth"
	})
}
