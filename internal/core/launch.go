package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// noPager keeps commands from stopping to ask for a key.
var noPager = []string{"PAGER=cat", "GIT_PAGER=cat"}

// Start says what a new pane runs.
type Start struct {
	// Command is shell text to run in place of a prompt. The pane ends with it.
	Command string
	// Dir may be relative to the workspace, or start with "~".
	Dir string
	// Env holds K=V pairs: for a new session's every pane, and otherwise for this one.
	Env []string
	// NoHistory asks the shell to keep no history file.
	NoHistory bool

	// Title is the new pane's, and Size that of a new window. Both are optional.
	Title string
	Size  tmuxsvc.Resize

	// shell replaces the server's.
	shell string
}

// checkStart checks start, and gives it its final environment.
func (g gate) checkStart(ctx context.Context, a Address, start *Start) (err error) {
	if start.Command != "" {
		if err := g.checkCommand(ctx, a, start.Command); err != nil {
			return err
		}
	}
	for i, pair := range start.Env {
		name, _, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("environment entry %d is not of the form NAME=value", i+1) // it may be a secret
		} else if err := g.policy.CheckEnv(name); err != nil {
			return err
		}
	}
	if start.NoHistory {
		start.Env, err = withoutHistory(start.Env)
	}
	return err
}

// checkNewStart is checkStart for a pane that does not exist yet.
func (g gate) checkNewStart(ctx context.Context, a Address, start *Start) error {
	err := g.checkStart(ctx, a, start)
	if err != nil || start.Command == "" {
		return err
	}
	return g.policy.CheckNewPane()
}

// launch starts a pane through create, under tracking from its first byte.
func (s *server) launch(ctx context.Context, start Start, create func(tmuxsvc.Process) (tmuxsvc.Pane, error)) (tmuxsvc.Pane, error) {
	program := tracking.Program{Shell: cmp.Or(start.shell, s.config.Shell), Command: start.Command}
	pane, err := s.track.Launch(ctx, program, func(argv []string) (tmuxsvc.Pane, error) {
		process := tmuxsvc.Process{Argv: argv, Dir: start.Dir, Env: start.Env}
		if s.config.Tmux.ConfigFile == "" { // ours has set them for every pane
			process.Env = slices.Concat(noPager, start.Env)
		}
		pane, err := create(process)
		if err != nil {
			return pane, err
		}
		s.host.PaneStarted(ctx, pane)
		if pane, err = s.setTitleAndSize(ctx, pane, start); err != nil {
			err = errors.Join(err, s.tmux.KillPane(context.WithoutCancel(ctx), pane.ID))
		}
		return pane, err
	})
	if err == nil {
		s.record(ctx, pane)
	}
	return pane, err
}

// setTitleAndSize runs before a new pane's program starts.
func (s *server) setTitleAndSize(ctx context.Context, pane tmuxsvc.Pane, start Start) (tmuxsvc.Pane, error) {
	if start.Title != "" {
		if err := s.tmux.SetTitle(ctx, pane.ID, start.Title); err != nil {
			return pane, err
		}
	}
	if start.Size == (tmuxsvc.Resize{}) {
		return pane, nil
	}
	pane.Width, pane.Height = cmp.Or(start.Size.Width, pane.Width), cmp.Or(start.Size.Height, pane.Height)
	return pane, s.tmux.ResizeWindow(ctx, pane.Window, start.Size)
}

func (s *server) newSession(ctx context.Context, conventions Conventions, spec tmuxsvc.SessionSpec, start Start) (tmuxsvc.Pane, error) {
	spec.Width, spec.Height = cmp.Or(spec.Width, conventions.SessionSize.Width), cmp.Or(spec.Height, conventions.SessionSize.Height)
	// Set a requested PAGER or GIT_PAGER on the first pane too, where noPager would override the session's.
	spec.Env, start.Env = start.Env, slices.DeleteFunc(slices.Clone(start.Env), func(pair string) bool {
		return !strings.HasPrefix(strings.TrimPrefix(pair, "GIT_"), "PAGER=")
	})
	pane, err := s.launch(ctx, start, func(p tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return s.tmux.NewSession(ctx, spec, p)
	})
	if err == nil && spec.Name == conventions.DefaultSession {
		s.session.seen.Store(true)
	}
	failedToStart := errors.Is(err, tmuxsvc.ErrDisconnected) || errors.Is(err, tmuxsvc.ErrNoServer)
	if failedToStart && s.config.StartHint != "" {
		err = fmt.Errorf("%w; %s", err, s.config.StartHint)
	}
	return pane, err
}
