package host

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

// Resolver says what an address means to a caller, and whether they may use it. It opens nothing.
type Resolver struct {
	opts *Options
	// defaultName is the name of the workspace's default sandbox.
	defaultName string
}

func newResolver(opts *Options) *Resolver {
	return &Resolver{opts, sandbox.DefaultName(opts.Settings.Workspace)}
}

// WorkspaceID tells this workspace from others that share the state directory.
func (r *Resolver) WorkspaceID() string { return r.defaultName }

// socketSandboxPrefix starts the name of a sandbox that is used in place of an unlisted socket.
const socketSandboxPrefix = "socket-"

// SocketAddress returns the server that an ssh destination and a socket, a path or a
// name as with tmux -L, stand for. Either may be empty, for the operator's own. While
// sandboxing is on, a local socket that is not listed names a sandbox of its own.
func (r *Resolver) SocketAddress(destination, socket string) Address {
	s := r.opts.Settings
	destination = cmp.Or(destination, s.SSH)
	switch {
	case destination == s.SSH && socket == "":
		return Address{}
	case destination != "":
		return Address{host: destination, socket: socket}
	case !strings.Contains(socket, "/"):
		socket = s.SocketPath(socket)
	case !filepath.IsAbs(socket):
		socket = filepath.Join(s.Workspace, socket)
	}
	switch {
	case !s.Sandboxed() || r.opts.Policy.CheckServer(policy.Server{Socket: socket}) == nil:
		return Address{socket: socket}
	case socket == s.SocketPath("default") && r.defaultAddress().sandbox != "":
		return Address{}
	}
	sum := sha256.Sum256([]byte(r.defaultName + filepath.Clean(socket)))
	return Address{sandbox: fmt.Sprintf("%s%x", socketSandboxPrefix, sum[:6])}
}

func (r *Resolver) defaultAddress() Address {
	switch own := r.opts.Settings.Rules.Own; {
	case own != policy.Server{}:
		return Address{host: own.Host, socket: own.Socket}
	case r.opts.BySocket && !r.opts.Settings.Sandboxed():
		return Address{socket: tmuxsvc.SocketPath("")}
	}
	return Address{sandbox: r.defaultName}
}

// Resolve returns the one address of the server that a caller means. It checks nothing.
func (r *Resolver) Resolve(ctx context.Context, a Address) Address {
	if a == (Address{}) {
		a = r.defaultAddress()
	}
	switch {
	case a.host != "":
		a.socket = r.remoteSocket(a)
	case a.sandbox == "default":
		a.sandbox = clientOf(ctx).qualify(r.defaultName, r.defaultName)
	case a.sandbox != "":
		a.sandbox = clientOf(ctx).qualify(a.sandbox, r.defaultName)
	case !slices.Contains(strings.Split(a.socket, "/"), ".."): // a symlink may come before a ".."
		a.socket = filepath.Clean(a.socket)
	}
	return a
}

func (r *Resolver) remoteSocket(a Address) string {
	own := r.opts.Settings.Rules.Own
	if a.socket != "" && a.socket != own.Socket {
		return a.socket
	}
	listed, _ := r.opts.Policy.HostSocket(a.host)
	socket := cmp.Or(listed, a.socket, r.opts.Settings.SocketName)
	if own.Host == a.host || r.opts.BySocket {
		return cmp.Or(socket, own.Socket)
	}
	return socket
}

// Allow says whether the caller may read, or also change, the server at a resolved address.
func (r *Resolver) Allow(ctx context.Context, a Address, change bool) error {
	if a.isSandbox() {
		if !clientOf(ctx).owns(a.sandbox) {
			return fmt.Errorf("sandbox names that start with %s are kept for the clients of a shared service", clientPrefix)
		}
		return nil
	}
	err := r.opts.Policy.CheckServer(policy.Server{Host: a.host, Socket: a.socket})
	if err != nil || !change {
		return err
	}
	return r.opts.Policy.CheckHostChange(a.host)
}

// Private reports whether a resolved address, as used from some workspace, is a
// sandbox of another workspace or of another client.
func (r *Resolver) Private(ctx context.Context, a Address, workspaceID string) bool {
	ours := workspaceID == r.defaultName && clientOf(ctx).owns(a.sandbox)
	return a.isSandbox() && !ours
}

// startsOnFirstUse is false for a sandbox that a call names, so that only the
// operation that the policy guards can create one.
func (r *Resolver) startsOnFirstUse(a Address) bool {
	name := a.sandbox
	if strings.HasPrefix(name, clientPrefix) {
		_, name, _ = strings.Cut(name, ".")
	}
	forSocket := r.opts.BySocket && strings.HasPrefix(name, socketSandboxPrefix)
	return name == "" || name == r.defaultName || forSocket
}
