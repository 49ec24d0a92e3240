package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// List is the parsed form of [spec.Network.Allow]. The zero value allows nothing.
type List struct {
	public bool
	rules  []rule
}

const localhost = "localhost"

// A rule has either a domain or addresses.
type rule struct {
	domain    string // with a leading dot for a wildcard
	addresses netip.Prefix
	port      uint16 // 0 for any
}

// ParseList reads entries of these forms, each with an optional ":PORT":
//
//	public          the internet; it takes no port
//	localhost       this machine's loopback addresses
//	example.com     that name alone
//	*.example.com   every name below it, at any depth, but not itself
//	10.0.0.7        an address; with a port, IPv6 goes in brackets
//	10.0.0.0/8      a range of addresses
//
// Letter case, surrounding spaces, a final dot and empty entries do not matter.
func ParseList(entries []string) (List, error) {
	var list List
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		if strings.EqualFold(entry, spec.Public) {
			list.public = true
			continue
		}
		if strings.Contains(entry, "@") {
			return List{}, errors.New("an allowed destination holds \"@\": give the domain alone, with no user or password")
		}
		parsed, err := parseRule(entry)
		if err != nil {
			return List{}, fmt.Errorf("allowed destination %q: %w", entry, err)
		}
		list.rules = append(list.rules, parsed)
	}
	return list, nil
}

func parseRule(entry string) (parsed rule, err error) {
	if strings.Contains(entry, "://") {
		return rule{}, errors.New("give the domain alone, not a URL")
	}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		if parsed.port, err = parsePort(port); err != nil {
			return rule{}, err
		}
		entry = host
	}
	if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
		address = plain(address)
		parsed.addresses = netip.PrefixFrom(address, address.BitLen())
		return parsed, nil
	}
	if parsed.addresses, err = netip.ParsePrefix(entry); err == nil {
		return parsed, nil
	}
	name, wildcard := strings.CutPrefix(entry, "*.")
	if parsed.domain, err = canonicalName(name); err != nil {
		return rule{}, errors.New("want a domain (example.com, *.example.com) or an address (10.0.0.7, 10.0.0.0/8), with an optional port")
	}
	if parsed.domain == spec.Public {
		return rule{}, errors.New("public takes no port and no wildcard")
	}
	if wildcard {
		parsed.domain = "." + parsed.domain
	}
	return parsed, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

// canonicalName returns a host name as DNS would be asked for it.
func canonicalName(name string) (string, error) {
	// Not idna.Lookup, which refuses the underscores and "r3---sn" labels of real hosts.
	name, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false),
		idna.VerifyDNSLength(true)).ToASCII(strings.TrimSuffix(name, "."))
	if err != nil {
		return "", err
	}
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" || strings.HasSuffix(name, ".") {
		return "", errors.New("not a host name")
	}
	return name, nil
}

// anyPort matches each rule's port.
const anyPort = 0

func (l List) hasName(name string, port uint16) bool {
	return slices.ContainsFunc(l.rules, func(r rule) bool { return r.hasPort(port) && r.hasName(name) })
}

func (l List) hasAddress(address netip.Addr, port uint16) bool {
	return slices.ContainsFunc(l.rules, func(r rule) bool { return r.hasPort(port) && r.hasAddress(address) })
}

// exactNames returns the names that are listed for a port, and can be looked up.
func (l List) exactNames(port uint16) (names []string) {
	for _, r := range l.rules {
		if r.hasPort(port) && r.domain != "" && r.domain != localhost && !r.isWildcard() {
			names = append(names, r.domain)
		}
	}
	return names
}

// Covers reports whether l allows all that other does.
func (l List) Covers(other List) bool {
	isNew := func(r rule) bool {
		inPublic := l.public && r.isPublic()
		return !inPublic && !slices.ContainsFunc(l.rules, func(own rule) bool { return own.covers(r) })
	}
	return (l.public || !other.public) && !slices.ContainsFunc(other.rules, isNew)
}

func (r rule) isWildcard() bool { return strings.HasPrefix(r.domain, ".") }

func (r rule) hasPort(port uint16) bool {
	return r.port == anyPort || port == anyPort || r.port == port
}

func (r rule) hasName(name string) bool {
	if r.isWildcard() {
		return strings.HasSuffix(name, r.domain)
	}
	return r.domain == name
}

func (r rule) hasAddress(address netip.Addr) bool {
	if r.domain == localhost {
		return address.IsLoopback()
	}
	return r.addresses.Contains(address)
}

// isPublic reports whether the rule allows nothing but the internet. A name leads nowhere else by itself.
func (r rule) isPublic() bool {
	if r.domain != "" {
		return r.domain != localhost
	}
	return r.addresses.IsSingleIP() && kindHere(r.addresses.Addr()) == publicAddress
}

func (r rule) covers(other rule) bool {
	switch {
	case r.port != anyPort && r.port != other.port:
		return false
	case other.domain != "":
		return r.hasName(other.domain)
	case other.addresses.IsSingleIP():
		return r.hasAddress(other.addresses.Addr())
	}
	return r.addresses.Overlaps(other.addresses) && r.addresses.Bits() <= other.addresses.Bits()
}
