// Package core holds every operation that a tool can perform. A dialect only
// translates arguments and results, so each behaviour and each policy check
// exists once, here.
//
// The operations are grouped into the services of a [Core]. Each names its server
// with an [Address] and its pane with a [Ref], and begins at the gate (gate.go),
// which asks the policy, opens the server, resolves the target and respects a
// person's holds. It then hands over to tracking, buffers or tmuxsvc. Their errors,
// and the policy's, pass through for a dialect to word.
package core

import (
	"context"
	"io"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/person/cast"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Types of package host that dialects use.
type (
	// Address names a tmux server. The zero value is the default one.
	Address = host.Address
	// Confinement holds the settings that a call requests for a new sandbox.
	Confinement = host.Confinement
	// ServerEntry is a server that a call may name.
	ServerEntry = host.Entry
)

// ParseAddress is [host.ParseAddress].
func ParseAddress(text string) (Address, error) { return host.ParseAddress(text) }

// BufferDir is where, in a temporary directory, buffer files go that have no workspace.
const BufferDir = host.BufferDir

// Ref names a pane, or through it a window or a session. Without a target it is
// the default session's active pane.
type Ref struct {
	Server Address
	Target tmuxsvc.Target
}

// To returns a reference to another target on the same server.
func (r Ref) To(target tmuxsvc.Target) Ref { return Ref{r.Server, target} }

// Conventions are the few things on which dialects disagree.
type Conventions struct {
	// DefaultSession is what an empty target means, and is created on first use. See also [Core.SeparateClients].
	// Without one, an empty target is tmux's current session.
	DefaultSession string
	// SessionSize is that of a new session whose creator gave none. Zero leaves it to tmux.
	SessionSize tmuxsvc.Resize
	// RelativeTargets lets a target leave out the current session, as tmux's own
	// do: "1", "editor.0", ":2".
	RelativeTargets bool
	// BySocket and UnconfinedFiles are those of [host.Options].
	BySocket        bool
	UnconfinedFiles host.FileRules
}

// Core performs operations. It is safe for concurrent use.
type Core struct {
	Commands  Commands
	Panes     Panes
	Layout    Layout
	Buffers   Buffers
	Options   Options
	People    People
	Servers   Servers
	Sandboxes Sandboxes

	*shared
}

// shared is what all services work with.
type shared struct {
	settings    *config.Settings
	conventions Conventions
	policy      *policy.Policy
	warn        func(context.Context, string)
	progress    func(context.Context, string)
	clientName  func(context.Context) string
	identify    func(context.Context) Client
	log         *cmdlog.Log

	gate      gate
	hosts     *host.Registry[*server]
	tracker   *tracking.Tracker
	waits     waitLimit
	listeners listeners
	// dialogs maps each [dialogKey] to a channel that is closed with the dialog.
	dialogs sync.Map

	// life is cancelled by [Core.Close], which then waits for the workers.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// New returns a core that does nothing until [Core.Start].
func New(settings *config.Settings, conventions Conventions) *Core {
	s := &shared{settings: settings, conventions: conventions, waits: make(waitLimit, settings.MaxWaits), warn: func(context.Context, string) {}}
	s.gate = gate{s}
	s.identify = func(context.Context) Client { return Client{} }
	s.progress = func(context.Context, string) {}
	s.clientName = func(context.Context) string { return "" }
	s.life, s.end = context.WithCancel(context.Background())
	return &Core{Commands{s}, Panes{s}, Layout{s}, Buffers{s}, Options{s}, People{s}, Servers{s}, Sandboxes{s}, s}
}

// Settings returns the settings in force.
func (c *Core) Settings() *config.Settings { return c.settings }

// OnProgress sets the function that tells ctx's client what its call is waiting for. Call it before [Core.Start].
func (c *Core) OnProgress(progress func(ctx context.Context, message string)) { c.progress = progress }

// OnWarning sets the function that adds a warning to the result of ctx's call. Call it before
// [Core.Start].
func (c *Core) OnWarning(warn func(ctx context.Context, line string)) { c.warn = warn }

// Start enables the core's operations under a policy. It is separate from [New] because the
// policy depends on the dialect's tools. Slow work, such as pulling an image, reports to
// stderr.
func (c *Core) Start(ctx context.Context, p *policy.Policy, stderr io.Writer) (err error) {
	s := c.settings
	c.policy = p
	opts := host.Options{Settings: s, Policy: p, Progress: stderr, BySocket: c.conventions.BySocket, UnconfinedFiles: c.conventions.UnconfinedFiles}
	c.hosts, err = host.NewRegistry(ctx, opts, func(ctx context.Context, h host.Host, note string) *server {
		return connect(ctx, c.shared, h, note)
	})
	if err == nil && s.Record != "" {
		err = cast.Prepare(recordingOptions(c.shared)) // now, so that no job runs unrecorded by mistake
	}
	if err != nil {
		return err
	}
	c.log = s.Log()
	c.tracker, err = tracking.New(tracking.Options{
		StateDir:        s.StateDir,
		MaxCommandBytes: s.MaxCommand,
		MaxOutputBytes:  s.MaxOutput,
		Retention:       tracking.Retention{Age: s.MaxRecordAge, Count: s.MaxRecords, Bytes: s.MaxState},
		Observe:         c.logStatus,
		Pruned:          c.listeners.notify,
	})
	return err
}

// Close disconnects from every server. Sandboxes and their commands run on.
func (c *Core) Close() {
	c.end()
	c.workers.Wait()
	if c.hosts != nil {
		c.hosts.Close()
	}
	if c.tracker != nil {
		c.tracker.Close()
	}
}
