// Package core holds every operation that a tool can perform. A dialect only
// translates arguments and results, so each behaviour and each policy check
// exists once, here.
//
// An operation names its server with an [Address] and its pane with a [Ref]. It
// begins with [Core.reach] or [Core.locate], which ask the policy, open the server
// and resolve the target, and then hands over to tracking, buffers or tmuxsvc.
// Their errors, and the policy's, pass through for a dialect to word.
package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"runtime"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Conventions are the few things on which dialects disagree.
type Conventions struct {
	// DefaultSession is what an empty target means, and is created on first use.
	// Without one, that is tmux's current session and, while sandboxing is off,
	// the default server is the user's own tmux.
	DefaultSession string
	// RelativeTargets lets a target leave out the current session, as tmux's own
	// do: "1", "editor.0", ":2".
	RelativeTargets bool
	// UnconfinedFiles may change where buffer files go, while sandboxing is off.
	UnconfinedFiles func(rules buffers.Rules, remote bool) buffers.Rules
}

// Core performs operations. It is safe for concurrent use.
type Core struct {
	// Warn adds a line to the result of the call that ctx belongs to.
	Warn func(ctx context.Context, line string)

	settings    *config.Settings
	conventions Conventions
	policy      *policy.Policy
	tracker     *tracking.Tracker
	log         *cmdlog.Log
	stderr      io.Writer
	// home is the name of the workspace's default sandbox.
	home string

	servers   registry
	waits     chan struct{}
	listeners listeners
	restarts  restartNotes

	// life ends with Close, which then waits for the workers.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// New returns a core that does nothing until [Core.Start].
func New(settings *config.Settings, conventions Conventions) *Core {
	c := &Core{
		Warn:        func(context.Context, string) {},
		settings:    settings,
		conventions: conventions,
		home:        sandbox.DefaultName(settings.Workspace),
		waits:       make(chan struct{}, settings.MaxWaits),
		log: cmdlog.New(settings.CommandLog, settings.LogLimit(), func(err error) {
			slog.Warn("cannot write the command log", "error", err)
		}),
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Settings returns the settings in force.
func (c *Core) Settings() *config.Settings { return c.settings }

// Start puts the core to work under a policy, which can be made only once the
// dialect's tools are known. Slow work, such as pulling an image, reports to stderr.
func (c *Core) Start(ctx context.Context, p *policy.Policy, stderr io.Writer) (err error) {
	s := c.settings
	c.policy, c.stderr = p, stderr
	if s.SSH == "" {
		if _, err := tmuxsvc.CheckProgram(ctx, spawn.Local{}, appliance.RealTmux(c.settings.Tmux)); err != nil {
			return err
		}
	}
	if err := c.prepareRecording(); err != nil {
		return err
	}
	c.tracker, err = tracking.New(tracking.Options{
		StateDir:        s.StateDir,
		MaxCommandBytes: s.MaxCommand,
		MaxOutputBytes:  s.MaxOutput,
		Retention:       tracking.Retention{Age: s.MaxRecordAge, Count: s.MaxRecords, Bytes: s.MaxState},
		Observe:         c.observe,
		Pruned:          c.listeners.notify,
	})
	return err
}

// Prepare starts the default sandbox. Whatever the operator asked for by name is
// proved before it returns, unless there is an image, whose download could outlast
// a client's start-up timeout. Otherwise clients are answered meanwhile, and failed
// is called if the machine turns out to give no tier at all.
func (c *Core) Prepare(ctx context.Context, failed func(error)) error {
	s := c.settings
	if !s.Sandboxed() || c.defaultAddress().Kind() != SandboxServer {
		return nil
	}
	open := func(ctx context.Context) error {
		_, err := c.server(ctx, c.defaultAddress())
		c.workers.Go(c.Sweep)
		return err
	}
	restricted := s.Tier != sandbox.Auto || s.Network.Isolated || s.WorkspaceMode != sandbox.ReadWrite ||
		s.Memory != 0 || s.CPUs != 0 || !s.SandboxSpec("").Limits.PidsOptional
	proveFirst := restricted && s.Image == ""
	if proveFirst || runtime.GOOS != "linux" {
		return open(ctx)
	}
	c.workers.Go(func() {
		switch err := open(c.life); {
		case errors.Is(err, sandbox.ErrNoTier):
			failed(err)
		case err != nil && c.life.Err() == nil:
			slog.Warn("cannot open the sandbox; each call will try again", "error", err)
		}
	})
	return nil
}

// Sweep clears crashed sandboxes and stops idle ones, as [Core.Prepare] does by itself.
func (c *Core) Sweep() {
	stopped, err := sandbox.Sweep(c.life, c.settings.StateDir, c.settings.SandboxIdle)
	if err != nil && c.life.Err() == nil {
		slog.Warn("cannot clear old sandboxes", "error", err)
	}
	for _, name := range stopped {
		slog.Info("stopped an idle sandbox", "name", name)
	}
}

// Close lets go of every server. Sandboxes and their commands run on.
func (c *Core) Close() {
	c.end()
	c.workers.Wait()
	for _, s := range c.servers.drain() {
		s.close()
	}
	if c.tracker != nil {
		c.tracker.Close()
	}
}

// tmuxPath is where tmux is on this machine, for a sandbox to take in.
func (c *Core) tmuxPath() (string, error) {
	path, err := exec.LookPath(appliance.RealTmux(c.settings.Tmux))
	if err != nil {
		return "", fmt.Errorf("a sandbox needs tmux on this machine: %w", err)
	}
	return path, nil
}
