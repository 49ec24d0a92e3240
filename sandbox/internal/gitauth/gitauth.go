// Package gitauth lends a sandbox the user's git credentials without handing them in. It runs in
// the keeper, and serves the stubs of package gitstub.
//
// The sandbox only chooses among the remotes that the user has set. Each URL, command line and
// header that is used outside comes from the user's settings, and git is never run on the
// workspace's configuration or objects.
package gitauth

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

const (
	// programTimeout bounds a credential helper or a signer. It leaves time to touch a hardware key.
	programTimeout = 20 * time.Second
	// connectTimeout bounds the wait for a server's first answer.
	connectTimeout = 30 * time.Second

	maxProofs = 64 << 20
	maxSigned = 4 << 20
	maxPush   = 1 << 40
)

// Options describe one sandbox.
type Options struct {
	Spec     spec.Spec
	Settings gitrepo.UserSettings
	Requests request.Gate
	Network  *network.Policy
	// Scratch is a directory that the sandbox cannot see. It need not exist.
	Scratch string
	// Home is the sandbox's home.
	Home string
	// HasOwnSSH says that the user has handed in their ssh keys or agent, so that ssh runs inside.
	HasOwnSSH bool
}

// Service is safe for concurrent use. It does nothing until it is called.
type Service struct {
	Options
	// routes maps a token to its *route.
	routes  sync.Map
	gateway func() (string, error)
	modules moduleCache
	// agent, once it is set, replaces the SSH_AUTH_SOCK that the sandbox started with.
	agent atomic.Pointer[string]
}

// New returns a service that runs until ctx ends.
func New(ctx context.Context, options Options) *Service {
	s := &Service{Options: options}
	s.gateway = sync.OnceValues(func() (string, error) { return s.startGateway(ctx) })
	return s
}

// SetSSHAgent gives the socket of the user's agent, which changes when they log in again.
func (s *Service) SetSSHAgent(socket string) { s.agent.Store(&socket) }

// Handlers returns what the stubs call, by name.
func (s *Service) Handlers() map[string]service.Handler {
	return map[string]service.Handler{
		gitwire.SessionService: {Run: s.serveSession, MaxInput: maxProofs},
		gitwire.SSHService:     {Run: s.serveSSH, MaxInput: maxPush},
		gitwire.SignService:    {Run: s.serveSignature, MaxInput: maxSigned},
	}
}
