package core

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// ServerKind says whose a tmux server is.
type ServerKind string

// The kinds of server.
const (
	SandboxServer ServerKind = "sandbox"
	SocketServer  ServerKind = "socket"
	HostServer    ServerKind = "host"
)

// Address names a tmux server. The zero value is the default one.
type Address struct {
	sandbox string
	// host is an ssh destination. socket is a path or, on a host, perhaps a name or empty.
	host, socket string
}

// Ref names a pane, or through it a window or a session. Without a target it is
// the default session's active pane.
type Ref struct {
	Server Address
	Target tmuxsvc.Target
}

// To returns a reference to another target on the same server.
func (r Ref) To(target tmuxsvc.Target) Ref { return Ref{r.Server, target} }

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

// Kind says whose server a resolved address names.
func (a Address) Kind() ServerKind {
	switch {
	case a.host != "":
		return HostServer
	case a.socket != "":
		return SocketServer
	}
	return SandboxServer
}

// Host returns the ssh destination, if there is one.
func (a Address) Host() string { return a.host }

// Socket returns the socket's path or name, unless the server is a sandbox.
func (a Address) Socket() string { return a.socket }

// standInPrefix starts the name of a sandbox that takes an unlisted socket's place.
const standInPrefix = "socket-"

// SocketAddress returns the server that a host and a socket, a path or a name as
// with tmux -L, stand for. Either may be empty, for the operator's own. While
// sandboxing is on, a local socket that is not listed names a sandbox of its own.
func (c *Core) SocketAddress(host, socket string) Address {
	host = cmp.Or(host, c.settings.SSH)
	switch {
	case host == c.settings.SSH && socket == "":
		return Address{}
	case host != "":
		return Address{host: host, socket: socket}
	case !strings.Contains(socket, "/"):
		socket = c.settings.SocketPath(socket)
	case !filepath.IsAbs(socket):
		socket = filepath.Join(c.settings.Workspace, socket)
	}
	if !c.settings.Sandboxed() || c.policy.CheckServer(policy.Server{Socket: socket}) == nil {
		return Address{socket: socket}
	} else if socket == c.settings.SocketPath("default") && c.defaultAddress().Kind() == SandboxServer {
		return Address{}
	}
	sum := sha256.Sum256([]byte(c.home + filepath.Clean(socket)))
	return Address{sandbox: fmt.Sprintf("%s%x", standInPrefix, sum[:6])}
}

func (c *Core) defaultAddress() Address {
	switch own := c.settings.Rules.Own; {
	case own != policy.Server{}:
		return Address{host: own.Host, socket: own.Socket}
	case !c.settings.Sandboxed() && c.conventions.DefaultSession == "":
		return Address{socket: tmuxsvc.SocketPath("")}
	}
	return Address{sandbox: c.home}
}

// Resolve spells out which server an address means to this caller. It checks nothing.
func (c *Core) Resolve(ctx context.Context, a Address) Address {
	if a == (Address{}) {
		a = c.defaultAddress()
	}
	switch a.Kind() {
	case SandboxServer:
		if a.sandbox == "default" {
			a.sandbox = c.home
		}
		a.sandbox = tenantOf(ctx).qualify(a.sandbox, c.home)
	case HostServer:
		listed, _ := c.policy.HostSocket(a.host)
		if own := c.settings.Rules.Own; a.socket == "" || a.socket == own.Socket {
			a.socket = cmp.Or(listed, a.socket, c.settings.SocketName)
			if a.socket == "" && (own.Host == a.host || c.conventions.DefaultSession == "") {
				a.socket = own.Socket
			}
		}
	case SocketServer:
		// Holds, queues and typed lines go by address, so a socket must have only one.
		// A ".." stays, since a symlink may come before it.
		if !slices.Contains(strings.Split(a.socket, "/"), "..") {
			a.socket = filepath.Clean(a.socket)
		}
	}
	return a
}

// DefaultServer returns the server of a call that names none, if the policy allows it.
func (c *Core) DefaultServer(ctx context.Context) (Address, error) {
	a := c.Resolve(ctx, Address{})
	return a, c.authorize(ctx, 0, a)
}
