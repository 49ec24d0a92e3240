package policy

import (
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Server is a tmux server that is not a sandbox.
type Server struct {
	// Host is an ssh destination, [user@]host[:port], or empty for this machine.
	Host string
	// Socket is the socket's path. On a host it may be a name (tmux -L), or
	// empty for the default there.
	Socket string
}

// HostSocket says which socket to use on the hosts that match.
type HostSocket struct {
	Hosts Glob
	// Socket is a path if it starts with /, and otherwise a name (tmux -L).
	Socket string
}

// CheckServer says whether a call may use a server. Ask before connecting.
func (p *Policy) CheckServer(server Server) error {
	if server.Host != "" {
		if err := p.checkHost(server.Host); err != nil {
			return err
		}
		// Whoever may use a host is outside the sandbox already.
		listed, _ := p.HostSocket(server.Host)
		if p.rules.AllowedSockets == nil || server.Socket == "" || server.Socket == listed {
			return nil
		}
	}
	isSocket := func(allowed string) bool { return samePath(allowed, server.Socket) }
	switch {
	case server.Host == p.rules.Own.Host && isSocket(p.rules.Own.Socket),
		p.rules.AllowedSockets == nil && !p.rules.Sandboxed,
		slices.ContainsFunc(p.rules.AllowedSockets, isSocket):
		return nil
	}
	return deny(DeniedSocket, server.Socket, "socket '%s' is not in allowed sockets list%s",
		server.Socket, p.sandboxHint("TMUX_MCP_ALLOWED_SOCKETS"))
}

// samePath does not resolve "..", whose meaning depends on symlinks before it.
func samePath(allowed, given string) bool {
	if allowed == "" {
		return false
	}
	sameCleaned := !hasDotDot(given) && path.Clean(allowed) == path.Clean(given)
	return allowed == given || sameCleaned
}

func hasDotDot(file string) bool { return slices.Contains(strings.Split(file, "/"), "..") }

func (p *Policy) sandboxHint(setting string) string {
	if !p.rules.Sandboxed {
		return ""
	}
	return "; it is outside the sandbox, so the operator must list it in " + setting
}

func (p *Policy) checkHost(destination string) error {
	if strings.HasPrefix(destination, "-") {
		return deny(DeniedHost, destination, "host '%s' begins with '-', which ssh would take for an option", destination)
	}
	if destination == p.rules.Own.Host {
		return nil
	}
	host, ok := splitDestination(destination)
	if !ok {
		return deny(DeniedHost, destination, "host %q is not of the form [user@]host[:port]", destination)
	}
	if p.rules.AllowedHosts == nil && !p.rules.Sandboxed {
		return nil
	}
	denial := deny(DeniedHost, destination, "host '%s' is not in allowed hosts list%s",
		destination, p.sandboxHint("TMUX_MCP_ALLOWED_HOSTS"))
	for _, glob := range p.rules.AllowedHosts {
		// prod-* must not let prod-1@elsewhere through.
		coversHost := strings.Contains(glob.text, "@") || glob.matchFold(host.withPort)
		if glob.matchFold(destination) && coversHost {
			return nil
		}
		denial.Patterns = append(denial.Patterns, glob.text)
	}
	return denial
}

// hostNames holds the host part of a destination, with and without its port.
type hostNames struct{ withPort, bare string }

// splitDestination also reports whether the destination is well formed.
func splitDestination(destination string) (hostNames, bool) {
	rest := destination[strings.LastIndexByte(destination, '@')+1:]
	names := hostNames{withPort: rest, bare: strings.Trim(rest, "[]")}
	ok := !strings.ContainsFunc(destination, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+@:[]%", r)
	})
	if host, port, err := net.SplitHostPort(rest); err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
		names.bare, ok = host, ok && err == nil
	}
	if strings.Contains(names.bare, ":") {
		_, err := netip.ParseAddr(names.bare)
		ok = ok && err == nil
	}
	names.bare = strings.TrimSuffix(names.bare, ".")
	return names, ok && names.bare != "" && !strings.HasPrefix(names.bare, "-")
}

// HostSocket returns the socket that the operator set for a host.
func (p *Policy) HostSocket(destination string) (string, bool) {
	host, _ := splitDestination(destination)
	for _, entry := range p.rules.HostSockets {
		if entry.Hosts.matchFold(destination) || entry.Hosts.matchFold(host.bare) {
			return entry.Socket, true
		}
	}
	return "", false
}

// CheckHostChange refuses every change on a protected host. It needs no
// connection. An empty destination is this machine, which passes.
func (p *Policy) CheckHostChange(destination string) error {
	if destination == "" {
		return nil
	}
	host, _ := splitDestination(destination)
	withoutPort := strings.TrimSuffix(destination, host.withPort) + host.bare
	for _, glob := range p.rules.Protected {
		for _, name := range []string{destination, withoutPort, host.withPort, host.bare} {
			if glob.matchFold("host:" + name) {
				return protected("host:"+name, glob)
			}
		}
	}
	return nil
}

// CheckImage says whether a call may name an image as a sandbox's root.
func (p *Policy) CheckImage(image string) error {
	// An image may be a path, where /images/* must not reach /images/../home.
	for _, glob := range p.rules.AllowedImages {
		matches := !hasDotDot(image) && glob.match(image)
		if image == glob.text || matches {
			return nil
		}
	}
	return deny(DeniedImage, image,
		"image '%s' is not in allowed images list; the operator lists images in TMUX_MCP_ALLOWED_IMAGES", image)
}
