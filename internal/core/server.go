package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/cast"
	"github.com/tmux-mcp/tmux-mcp/internal/hold"
	"github.com/tmux-mcp/tmux-mcp/internal/ssh"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// server is an open tmux server, and the place where it runs.
type server struct {
	address Address
	starter spawn.Starter
	config  tmuxsvc.Config
	track   *tracking.Server
	tmux    *tmuxsvc.Server
	// box is nil unless the server is confined, and remote unless it is on a host.
	box    *sandbox.Sandbox
	remote *ssh.Client
	// shell is that of new panes. Empty leaves the choice to the server's machine.
	shell string
	holds *hold.Store
	// recorder is nil unless panes are recorded.
	recorder *cast.Recorder

	// spec is what box was opened with, and is restarted with.
	spec         sandbox.Spec
	restarting   sync.Mutex
	restartCause atomic.Pointer[string]
	variables    variables

	// used says that tmux has answered, so that having no session is no longer "not yet".
	used     atomic.Bool
	creating sync.Mutex
	copies   bufferCopies
	lines    typedLines
	// lastRead maps the targets that were read to the panes that they gave.
	lastRead sync.Map
	// openLines maps a paneProcess to its openLine.
	openLines sync.Map
	// pipes and typed hold, by pane id, a *pipe and a typedText.
	pipes, typed sync.Map
	waiters      idleWaiters
	// usual is the pane that a call with no target last reached.
	usual atomic.Pointer[tmuxsvc.Target]
}

func (c *Core) open(ctx context.Context, a Address) (*server, error) {
	switch a.Kind() {
	case SandboxServer:
		return c.openSandbox(ctx, a)
	case HostServer:
		return c.openHost(ctx, a)
	default:
		socket := a.socket
		// Only when it is given a name does tmux make, and check, its directory.
		if _, err := os.Lstat(socket); err != nil && path.Dir(socket) == c.settings.SocketDir {
			socket = path.Base(socket)
		}
		return c.localServer(a, tmuxsvc.Config{Socket: socket}), nil
	}
}

func (c *Core) localServer(a Address, tmux tmuxsvc.Config) *server {
	tmux.Program, tmux.Dir = appliance.RealTmux(c.settings.Tmux), c.settings.Workspace
	s := &server{address: a, shell: c.settings.Shell}
	return c.connect(s, tracking.ServerConfig{Starter: spawn.Local{}, Tmux: tmux, ProcDir: "/proc"})
}

func (c *Core) sshOptions(host string) []string {
	if host == c.settings.SSH {
		return slices.Concat(c.settings.OwnSSHOptions, c.settings.SSHOptions)
	}
	return c.settings.SSHOptions
}

func (c *Core) openHost(ctx context.Context, a Address) (*server, error) {
	client, err := ssh.New(ssh.Target{Destination: a.host, Options: c.sshOptions(a.host)})
	if err != nil {
		return nil, err
	}
	s := &server{address: a, remote: client}
	if c.settings.ShellAsked {
		s.shell = path.Base(c.settings.Shell)
	}
	tmux := tmuxsvc.Config{Socket: a.socket}
	// A host that has the workspace at the same path works in it.
	err = spawn.Run(ctx, client, []string{"test", "-d", c.settings.Workspace}, nil, nil)
	if _, absent := errors.AsType[*spawn.ExitError](err); err == nil {
		tmux.Dir = c.settings.Workspace
	} else if !absent {
		return nil, errors.Join(err, client.Close())
	}
	return c.connect(s, tracking.ServerConfig{Starter: client, Tmux: tmux, RemoteTemp: c.settings.RemoteTmpDir}), nil
}

// connect gives s its connection and its tracking. Unless panes are recorded,
// nothing is contacted yet.
func (c *Core) connect(s *server, cfg tracking.ServerConfig) *server {
	cfg.Name, cfg.Turn = s.address.String(), s.awaitTurn
	var epoch time.Time
	if s.box != nil {
		epoch = s.box.Info().Started
	}
	s.holds = hold.Open(c.settings.StateDir, cfg.Name, epoch)
	s.starter, s.config = cfg.Starter, cfg.Tmux
	s.track = c.tracker.Server(cfg)
	s.tmux = s.track.Tmux()
	c.startRecording(s)
	return s
}

// stopped reports whether the server's sandbox has ended under it.
func (s *server) stopped() bool { return s.box != nil && !s.box.Running() }

func (s *server) close() {
	s.stopRecording()
	s.track.Close()
	if s.box != nil {
		_ = s.box.Close()
	}
	if s.remote != nil {
		_ = s.remote.Close()
	}
}

// boxStarter starts processes in a sandbox. When that has ended, or there is
// none, so has its tmux.
type boxStarter struct{ box *sandbox.Sandbox }

func (b boxStarter) Start(ctx context.Context, cmd spawn.Command) (process spawn.Process, err error) {
	if err = sandbox.ErrStopped; b.box != nil {
		process, err = b.box.Start(ctx, cmd)
	}
	if errors.Is(err, sandbox.ErrStopped) {
		err = fmt.Errorf("%w: %w", tmuxsvc.ErrNoServer, err)
	}
	return process, err
}
