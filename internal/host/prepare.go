package host

import (
	"context"
	"errors"
	"log/slog"
	"runtime"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Prepare starts the default sandbox, and then sweeps. If the operator has set a restriction,
// it waits for the start, so that one that cannot be enforced is an error. With no
// restriction, or with an image, whose download could outlast a client's start-up timeout, it
// starts the sandbox in the background and calls failed if no tier is available.
func (r *Registry[S]) Prepare(ctx context.Context, failed func(error)) error {
	s, a := r.opts.Settings, r.defaultAddress()
	if !s.Sandboxed() || a.sandbox == "" {
		return nil
	}
	open := func(ctx context.Context) error {
		_, err := r.Open(ctx, a)
		r.workers.Go(r.Sweep)
		return err
	}
	restricted := s.Tier != sandbox.Auto || s.Network.IsRequired() || s.Publish != nil || s.WorkspaceMode != sandbox.ReadWrite ||
		s.Memory != 0 || s.CPUs != 0 || !s.SandboxSpec("").Limits.PidsOptional
	proveFirst := restricted && s.Image == ""
	if proveFirst || runtime.GOOS != "linux" {
		return open(ctx)
	}
	r.workers.Go(func() {
		switch err := open(r.life); {
		case errors.Is(err, sandbox.ErrNoTier):
			failed(err)
		case err != nil && r.life.Err() == nil:
			slog.Warn("cannot open the sandbox; each call will try again", "error", err)
		}
	})
	return nil
}

// Sweep clears crashed sandboxes and stops idle ones.
func (r *Registry[S]) Sweep() {
	stopped, err := sandbox.Sweep(r.life, r.opts.Settings.StateDir, r.opts.Settings.SandboxIdle)
	if err != nil && r.life.Err() == nil {
		slog.Warn("cannot clear old sandboxes", "error", err)
	}
	for _, name := range stopped {
		slog.Info("stopped an idle sandbox", "name", name)
	}
}
