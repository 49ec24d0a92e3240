package host

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Address names a tmux server. The zero value is the default one.
type Address struct {
	sandbox string
	// host is an ssh destination. socket is a path or, on a host, perhaps a name or empty.
	host, socket string
}

// Named returns the address of a sandbox.
func Named(name string) (Address, error) { return Address{sandbox: name}, sandbox.CheckName(name) }

// ParseAddress reads a sandbox's name, unix:///path, or ssh://host with an
// optional /path or #name of a socket there.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	scheme, rest, hasScheme := strings.Cut(text, "://")
	switch scheme = strings.ToLower(scheme); {
	case text == "":
		return Address{}, nil
	case !hasScheme && sandbox.CheckName(text) == nil:
		return Address{sandbox: text}, nil
	case scheme == "unix" && filepath.IsAbs(rest):
		return Address{socket: rest}, nil
	case scheme == "ssh" && rest != "":
		end := strings.IndexAny(rest, "/#")
		if end < 0 {
			return Address{host: rest}, nil
		} else if end > 0 {
			return Address{host: rest[:end], socket: strings.TrimPrefix(strings.TrimSuffix(rest[end:], "/"), "#")}, nil
		}
	}
	return Address{}, fmt.Errorf("%.80q names no server: use a sandbox's name, unix:///path/to/socket or ssh://host", text)
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

func (a Address) String() string {
	switch {
	case a.host != "" && a.socket != "" && !strings.HasPrefix(a.socket, "/"):
		return "ssh://" + a.host + "#" + a.socket
	case a.host != "":
		return "ssh://" + a.host + a.socket
	case a.socket != "":
		return "unix://" + a.socket
	}
	return a.sandbox
}

// Kind names the form of a resolved address, for results that report it.
func (a Address) Kind() string {
	switch {
	case a.host != "":
		return "host"
	case a.socket != "":
		return "socket"
	}
	return "sandbox"
}

func (a Address) isSandbox() bool { return a.host == "" && a.socket == "" }

// Sandbox returns the sandbox's name, if there is one.
func (a Address) Sandbox() string { return a.sandbox }

// Host returns the ssh destination, if there is one.
func (a Address) Host() string { return a.host }

// Socket returns the socket's path or name, unless the server is a sandbox.
func (a Address) Socket() string { return a.socket }
