package core

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// openSandbox starts a sandbox that comes on first use, or adopts one that was created.
func (c *Core) openSandbox(ctx context.Context, a Address) (*server, error) {
	if !c.settings.Sandboxed() {
		return c.openUnconfined(ctx, a, c.comesOnFirstUse(a))
	}
	if c.comesOnFirstUse(a) {
		return c.startSandbox(ctx, a, Confinement{})
	}
	found, err := sandbox.Find(c.settings.StateDir, a.sandbox)
	if errors.Is(err, sandbox.ErrNotFound) {
		return nil, noSuchSandbox(a)
	} else if err != nil {
		return nil, err
	}
	defer found.Close()
	recorded := found.Spec()
	if sandbox.DefaultName(recorded.Workspace) != c.home {
		return nil, fmt.Errorf("sandbox %s belongs to another workspace; use another name", a)
	}
	// Whoever created it may have had looser settings than ours.
	spec, err := c.confine(a.sandbox, confinementOf(recorded))
	if err != nil {
		return nil, fmt.Errorf("sandbox %s cannot be used under these settings: %w", a, err)
	}
	spec.Image = recorded.Image
	return c.openSpec(ctx, a, spec)
}

func noSuchSandbox(a Address) error {
	return fmt.Errorf("%w: %s; list the servers to see those that there are, or create it", sandbox.ErrNotFound, a)
}

func (c *Core) comesOnFirstUse(a Address) bool {
	name := a.sandbox
	if strings.HasPrefix(name, tenantPrefix) {
		_, name, _ = strings.Cut(name, ".")
	}
	// Where a call can name a sandbox, only the operation that the policy guards creates one.
	standIn := c.conventions.DefaultSession == "" && strings.HasPrefix(name, standInPrefix)
	return name == "" || name == c.home || standIn
}

func (c *Core) startSandbox(ctx context.Context, a Address, asked Confinement) (*server, error) {
	spec, err := c.confine(a.sandbox, asked)
	if err != nil {
		return nil, err
	}
	if spec.Image.Reference != "" {
		if spec.Image, err = c.imageFor(ctx, spec); err != nil {
			return nil, err
		}
	}
	return c.openSpec(ctx, a, spec)
}

func (c *Core) openSpec(ctx context.Context, a Address, spec sandbox.Spec) (*server, error) {
	tmux, err := c.tmuxPath()
	if err != nil {
		return nil, err
	}
	spec.Programs = []string{tmux}
	if filepath.IsAbs(c.settings.Shell) {
		spec.Programs = append(spec.Programs, c.settings.Shell)
	}
	before := time.Now()
	box, err := sandbox.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	s, err := c.sandboxServer(a, box)
	if err != nil {
		return nil, err
	}
	s.spec = spec
	if box.Info().Started.Before(before) && box.Stale() == nil {
		s.variables.update(ctx, s.tmux, box.Variables())
	}
	return s, nil
}

// sandboxServer returns the server inside box, and takes the handle over.
func (c *Core) sandboxServer(a Address, box *sandbox.Sandbox) (*server, error) {
	configFile, err := c.writeTmuxConfig(box.SharedDir(), variablesProperty.Default(variablesRecord{Global: checksumsOf(box.Variables())}.encode()))
	if err != nil {
		return nil, errors.Join(err, box.Close())
	}
	spec := box.Spec()
	s := &server{address: a, box: box, shell: box.Program(c.settings.Shell)}
	return c.connect(s, tracking.ServerConfig{
		Starter: boxStarter{box},
		Tmux: tmuxsvc.Config{
			Program:    box.Program(spec.Programs[0]),
			Socket:     path.Join(box.SocketDir(), "tmux"),
			ConfigFile: configFile,
			Dir:        spec.Workspace,
		},
		SharedDir: box.SharedDir(),
		ProcDir:   box.ProcDir(),
		Monitor: func() func() (string, []string) {
			before := box.Events()
			return func() (string, []string) { return box.Events().LimitSince(before), box.Denials(before) }
		},
	}), nil
}

// writeTmuxConfig writes into a directory that a sandbox may be tampering with.
func (c *Core) writeTmuxConfig(dir, more string) (string, error) {
	const name = "tmux.conf"
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	draft := name + "." + rand.Text()[:8]
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.WriteString(file, tmuxsvc.Defaults(c.settings.HistoryLimit)+more)
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	return filepath.Join(dir, name), err
}

// CreateSandbox starts a sandbox, with a session in it, and returns that session's pane.
// An empty name gets a random one.
func (c *Core) CreateSandbox(ctx context.Context, name string, asked Confinement, session tmuxsvc.SessionSpec, start Start) (Address, tmuxsvc.Pane, error) {
	if name == "" {
		name = "box-" + strings.ToLower(rand.Text()[:6])
	}
	a := c.Resolve(ctx, Address{sandbox: name})
	session.Name = c.conventions.DefaultSession
	err := firstError(c.authorize(ctx, policy.Sandbox, a), sandbox.CheckName(name),
		c.policy.CheckSessionName(session.Name), c.checkNewStart(ctx, &start))
	if err != nil {
		return a, tmuxsvc.Pane{}, err
	}
	fresh := false
	s, err := c.serverFrom(ctx, a, func(ctx context.Context, a Address) (*server, error) {
		switch {
		case c.comesOnFirstUse(a) || c.sandboxExists(ctx, a):
			return nil, nameTaken(a)
		case !c.settings.Sandboxed() && asked != (Confinement{}):
			return nil, errors.New("sandboxing is off, so a sandbox cannot have an image or limits; the operator sets TMUX_MCP_SANDBOX")
		case !c.settings.Sandboxed():
			fresh = true
			return c.openUnconfined(ctx, a, true)
		}
		fresh = true
		return c.startSandbox(ctx, a, asked)
	})
	if err != nil {
		return a, tmuxsvc.Pane{}, err
	} else if !fresh {
		return a, tmuxsvc.Pane{}, nameTaken(a)
	}
	pane, err := c.newSession(ctx, s, session, start)
	if err != nil {
		err = errors.Join(err, c.stopSandbox(context.WithoutCancel(ctx), a))
	}
	return a, pane, err
}

func nameTaken(a Address) error {
	return fmt.Errorf("sandbox %s %w; use it as it is, or choose another name", a, tmuxsvc.ErrExists)
}

func (c *Core) sandboxExists(ctx context.Context, a Address) bool {
	if !c.settings.Sandboxed() {
		return answers(ctx, unconfinedSocket(c.settings, a.sandbox))
	}
	box, err := sandbox.Find(c.settings.StateDir, a.sandbox)
	if err == nil {
		_ = box.Close()
	}
	return err == nil
}

// StopSandbox ends a sandbox and everything in it. It never drops an overlay's changes.
func (c *Core) StopSandbox(ctx context.Context, a Address) error {
	if a = c.Resolve(ctx, a); a.Kind() != SandboxServer {
		return fmt.Errorf("%s is not a sandbox; its sessions can be killed one by one", a)
	}
	s, err := c.reach(ctx, policy.Sandbox|policy.Kill, a)
	if err == nil {
		err = c.guard(ctx, s.whole(), policy.Kill, wholeServer)
	}
	if err != nil {
		return err
	}
	return c.stopSandbox(ctx, a)
}

func (c *Core) stopSandbox(ctx context.Context, a Address) (err error) {
	if c.settings.Sandboxed() {
		err = sandbox.Stop(ctx, c.settings.StateDir, a.sandbox, false)
	} else {
		err = StopUnconfined(ctx, c.settings, a.sandbox)
	}
	if err != nil && !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	c.servers.forget(a)
	return nil
}

// Changes writes what a sandbox with an overlay workspace has changed, as a unified diff.
func (c *Core) Changes(ctx context.Context, a Address, w io.Writer) error {
	s, err := c.reach(ctx, policy.Inspect, a)
	if err != nil {
		return err
	} else if s.box == nil {
		return fmt.Errorf("%s has no overlay workspace, so its changes are already made", s.address)
	}
	return s.box.Changes(ctx, w)
}
