package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// AllowList says where the proxy may connect. The zero value allows nothing.
type AllowList struct {
	rules []rule
}

// A rule has either a domain or addresses.
type rule struct {
	domain    string // with a leading dot for a wildcard
	addresses netip.Prefix
	port      uint16 // 0 for any
}

// ParseAllowList reads entries of these forms, each with an optional ":PORT":
//
//	example.com     that name alone
//	*.example.com   every name below it, at any depth, but not itself
//	10.0.0.7        an address; with a port, IPv6 goes in brackets
//	10.0.0.0/8      a range of addresses
//
// Letter case, surrounding spaces, a final dot and empty entries do not matter.
func ParseAllowList(entries []string) (AllowList, error) {
	var list AllowList
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		if strings.Contains(entry, "@") {
			return AllowList{}, errors.New("an allowed destination holds \"@\": give the domain alone, with no user or password")
		}
		parsed, err := parseRule(entry)
		if err != nil {
			return AllowList{}, fmt.Errorf("allowed destination %q: %w", entry, err)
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

// plain strips what lets one address be written in several ways.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

func (l AllowList) hasName(name string, port uint16) bool {
	return slices.ContainsFunc(l.rules, func(r rule) bool {
		return r.hasPort(port) && (r.domain == name || strings.HasPrefix(r.domain, ".") && strings.HasSuffix(name, r.domain))
	})
}

func (l AllowList) hasAddress(address netip.Addr, port uint16) bool {
	return slices.ContainsFunc(l.rules, func(r rule) bool { return r.hasPort(port) && r.addresses.Contains(address) })
}

func (r rule) hasPort(port uint16) bool { return r.port == 0 || r.port == port }
