package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// The size of a session of ours whose creator gave none.
const (
	defaultWidth  = 120
	defaultHeight = 40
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

// checkStart screens start, and gives it its final environment.
func (c *Core) checkStart(ctx context.Context, start *Start) (err error) {
	if start.Command != "" {
		if err := firstError(c.policy.Allow(ctx, policy.Execute), c.policy.CheckCommand(start.Command)); err != nil {
			return err
		}
	}
	for i, pair := range start.Env {
		name, _, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("environment entry %d is not of the form NAME=value", i+1) // it may be a secret
		} else if err := c.policy.CheckEnv(name); err != nil {
			return err
		}
	}
	if start.NoHistory {
		start.Env, err = withoutHistory(start.Env)
	}
	return err
}

// checkNewStart is checkStart for a pane that does not exist yet.
func (c *Core) checkNewStart(ctx context.Context, start *Start) error {
	if err := c.checkStart(ctx, start); err != nil || start.Command == "" {
		return err
	}
	return c.policy.CheckNewPane()
}

// launch starts a pane through create, under tracking from its first byte.
func (c *Core) launch(ctx context.Context, s *server, start Start, create func(tmuxsvc.Process) (tmuxsvc.Pane, error)) (tmuxsvc.Pane, error) {
	program := tracking.Program{Shell: cmp.Or(start.shell, s.shell), Command: start.Command}
	pane, err := s.track.Launch(ctx, program, func(argv []string) (tmuxsvc.Pane, error) {
		process := tmuxsvc.Process{Argv: argv, Dir: start.Dir, Env: start.Env}
		if s.config.ConfigFile == "" { // ours has set them for every pane
			process.Env = slices.Concat(noPager, start.Env)
		}
		pane, err := create(process)
		if err != nil {
			return pane, err
		}
		if s.box != nil {
			_ = s.box.MarkWork(ctx, pane.PID) // the limit holds either way
		}
		if pane, err = s.dress(ctx, pane, start); err != nil {
			err = errors.Join(err, s.tmux.KillPane(context.WithoutCancel(ctx), pane.ID))
		}
		return pane, err
	})
	if err == nil {
		s.record(ctx, pane)
	}
	return pane, err
}

// dress gives a new pane its title and its size, before its program starts.
func (s *server) dress(ctx context.Context, pane tmuxsvc.Pane, start Start) (tmuxsvc.Pane, error) {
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

// NewSession creates a detached session, and starts the server if there is none.
func (c *Core) NewSession(ctx context.Context, a Address, spec tmuxsvc.SessionSpec, start Start) (tmuxsvc.Pane, error) {
	defer c.warnOfRestart(ctx, a)
	s, err := c.reachFresh(ctx, policy.Create, a)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	err = firstError(c.policy.CheckSessionName(spec.Name), c.policy.CheckWindowName(spec.Name, spec.WindowName), c.checkNewStart(ctx, &start))
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return c.newSession(ctx, s, spec, start)
}

func (c *Core) newSession(ctx context.Context, s *server, spec tmuxsvc.SessionSpec, start Start) (tmuxsvc.Pane, error) {
	if c.conventions.DefaultSession != "" {
		spec.Width, spec.Height = cmp.Or(spec.Width, defaultWidth), cmp.Or(spec.Height, defaultHeight)
	}
	// A pager that is asked for must also be the first pane's own, to win over ours.
	spec.Env, start.Env = start.Env, slices.DeleteFunc(slices.Clone(start.Env), func(pair string) bool {
		return !strings.HasPrefix(strings.TrimPrefix(pair, "GIT_"), "PAGER=")
	})
	pane, err := c.launch(ctx, s, start, func(p tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return s.tmux.NewSession(ctx, spec, p)
	})
	if err == nil && spec.Name == c.conventions.DefaultSession {
		s.used.Store(true)
	}
	if (errors.Is(err, tmuxsvc.ErrDisconnected) || errors.Is(err, tmuxsvc.ErrNoServer)) && s.address.Kind() == SocketServer {
		err = fmt.Errorf("%w; to start a server, the directory of %s must exist and be writable", err, s.address.socket)
	}
	return pane, err
}

// ensureDefaultSession creates the default session, unless another call or process just has.
func (c *Core) ensureDefaultSession(ctx context.Context, s *server, op policy.Group) error {
	name := c.conventions.DefaultSession
	err := c.policy.CheckReach(policy.Target{SessionName: name})
	if err == nil && changes(op) {
		err = c.policy.CheckSessionName(name)
	}
	if err == nil && s.address.Kind() != SandboxServer {
		err = c.policy.CheckNewPane() // only in a sandbox can the operator foresee its id
	}
	if err != nil {
		return err
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	_, err = c.newSession(ctx, s, tmuxsvc.SessionSpec{Name: name}, Start{})
	if errors.Is(err, tmuxsvc.ErrExists) {
		return nil
	}
	return err
}

// NewWindow creates a window in the target's session.
func (c *Core) NewWindow(ctx context.Context, ref Ref, spec tmuxsvc.WindowSpec, start Start) (tmuxsvc.Pane, error) {
	ext := sessionOnly
	if spec.Side != "" || spec.Select {
		ext = theSession // the later windows get new indexes, or the current one is left
	}
	if err := firstError(c.policy.Allow(ctx, policy.Create), c.checkNewStart(ctx, &start)); err != nil {
		return tmuxsvc.Pane{}, err
	}
	defer c.warnOfRestart(ctx, ref.Server)
	p, err := c.locateFresh(ctx, policy.Create, ref, ext)
	if err == nil {
		err = c.policy.CheckWindowName(p.pane.SessionName, spec.Name)
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return c.launch(ctx, p.server, start, func(process tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return p.tmux.NewWindow(ctx, p.pane, spec, process)
	})
}

// Split creates a pane beside the target.
func (c *Core) Split(ctx context.Context, ref Ref, spec tmuxsvc.SplitSpec, start Start) (tmuxsvc.Pane, error) {
	if err := firstError(c.policy.Allow(ctx, policy.Split), c.checkStart(ctx, &start)); err != nil {
		return tmuxsvc.Pane{}, err
	}
	defer c.warnOfRestart(ctx, ref.Server)
	p, err := c.locateFresh(ctx, policy.Split, ref, thePane)
	if err == nil {
		err = c.policy.CheckSplit()
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return c.launch(ctx, p.server, start, func(process tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return p.tmux.Split(ctx, p.pane, spec, process)
	})
}

// Respawn starts a pane afresh, under the same id. Without kill its program must have ended.
func (c *Core) Respawn(ctx context.Context, ref Ref, kill bool, start Start) (tmuxsvc.Pane, error) {
	defer c.warnOfRestart(ctx, ref.Server)
	p, err := c.locateFresh(ctx, policy.Reset, ref, thePane)
	if err == nil {
		err = firstError(p.spareCaller(ctx, tmuxsvc.PaneLevel, "respawn"), c.checkStart(ctx, &start))
	}
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	return c.launch(ctx, p.server, start, func(process tmuxsvc.Process) (tmuxsvc.Pane, error) {
		return p.tmux.Respawn(ctx, p.pane, kill, process)
	})
}
