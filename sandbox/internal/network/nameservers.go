package network

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// nameservers is what this machine's resolv.conf says. Earlier entries stay,
// since a sandbox keeps seeing a file that was replaced outside.
type nameservers struct {
	mu        sync.Mutex
	addresses []netip.Addr
	search    []string
}

func (n *nameservers) update() {
	text, _ := os.ReadFile("/etc/resolv.conf")
	addresses, search := parseResolvConf(string(text))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses, n.search = union(n.addresses, addresses), union(n.search, search)
}

func union[T comparable](all, more []T) []T {
	return append(all, slices.DeleteFunc(more, func(item T) bool { return slices.Contains(all, item) })...)
}

func parseResolvConf(text string) (addresses []netip.Addr, search []string) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch address, err := netip.ParseAddr(words[1]); {
		case words[0] == "nameserver" && err == nil:
			addresses = append(addresses, plain(address))
		case words[0] == "search", words[0] == "domain":
			for _, domain := range words[1:] {
				search = append(search, strings.ToLower(strings.Trim(domain, ".")))
			}
		}
	}
	if addresses == nil { // what resolvers then use
		addresses = []netip.Addr{ipv4Loopback, netip.IPv6Loopback()}
	}
	return addresses, search
}

func (n *nameservers) has(address netip.Addr) bool {
	n.update()
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.addresses, address)
}

// withoutSearchDomain returns the name to which a resolver may have appended a search domain.
func (n *nameservers) withoutSearchDomain(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	shortest := name
	for _, domain := range n.search {
		if short := strings.TrimSuffix(name, "."+domain); len(short) < len(shortest) {
			shortest = short
		}
	}
	return shortest
}
