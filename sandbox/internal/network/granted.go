package network

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// VerdictLifetime is how long the broker may go on using a verdict that is not revocable.
const VerdictLifetime = time.Second

// granted returns what the user has allowed besides the setting. No entry opens a sandbox that has no network.
func (p *Policy) granted() List {
	if p.Granted == nil || len(p.Network.Allow) == 0 {
		return List{}
	}
	list, _ := ParseList(p.Granted()) // the zero list allows nothing
	return list
}

// allowed returns the setting's list together with what the user has allowed.
func (p *Policy) allowed() List {
	set, granted := cmp.Or(p.newList.Load(), &p.list), p.granted()
	return List{set.public || granted.public, slices.Concat(set.rules, granted.rules)}
}

// SetList replaces the setting's entries by others, which must be some and must agree on [spec.Public].
func (p *Policy) SetList(entries []string) error {
	list, err := ParseList(entries)
	if err == nil {
		p.newList.Store(&list)
	}
	return err
}

// IsRevocable reports whether an address may be allowed only by an answer that the user can take back.
func (p *Policy) IsRevocable(to netip.AddrPort) bool {
	granted := p.granted()
	isNamed := func(name string) bool { return granted.hasName(name, to.Port()) }
	return granted.public || granted.hasAddress(to.Addr(), to.Port()) || slices.ContainsFunc(p.names.namesOf(to.Addr()), isNamed)
}

// entryFor returns the entry that would allow a refused address. A name leads only to public addresses.
func entryFor(to netip.AddrPort, name string) string {
	switch {
	case kindHere(to.Addr()) == publicAddress:
		return name
	case to.Addr() == ipv4Loopback, to.Addr() == netip.IPv6Loopback():
		return joinHostPort(localhost, to.Port())
	}
	return joinHostPort(to.Addr().String(), to.Port())
}

// CanonicalEntry checks one entry of a list, and returns it in the form in which equal entries are equal text.
func CanonicalEntry(entry string) (string, error) {
	if strings.Contains(entry, ",") {
		return "", errors.New("give one network entry, not a list")
	}
	list, err := ParseList([]string{entry})
	switch {
	case err != nil:
		return "", err
	case list.public:
		return spec.Public, nil
	case len(list.rules) == 0:
		return "", errors.New("the network entry is empty")
	}
	r := list.rules[0]
	host := r.domain
	switch {
	case r.isWildcard():
		host = "*" + host
	case r.addresses.IsSingleIP():
		host = r.addresses.Addr().String()
	case r.addresses.IsValid():
		host = r.addresses.Masked().String()
	}
	return joinHostPort(host, r.port), nil
}
