package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// confined is the [backend] of real sandboxes.
type confined struct {
	opts *Options
	// defaultName is the name of the workspace's default sandbox.
	defaultName string
}

func (c confined) start(ctx context.Context, a Address, asked Confinement) (Host, error) {
	spec, err := c.specFor(a.sandbox, asked)
	if err == nil && spec.Image.Reference != "" {
		spec.Image, err = c.imageFor(ctx, spec)
	}
	if err != nil {
		return nil, err
	}
	return c.open(ctx, a, spec)
}

func (c confined) join(ctx context.Context, a Address) (Host, error) {
	found, err := sandbox.Find(c.opts.Settings.StateDir, a.sandbox)
	if errors.Is(err, sandbox.ErrNotFound) {
		return nil, notFoundError(a)
	} else if err != nil {
		return nil, err
	}
	defer found.Close()
	recorded := found.Spec()
	if sandbox.DefaultName(recorded.Workspace) != c.defaultName {
		return nil, fmt.Errorf("sandbox %s belongs to another workspace; use another name", a)
	}
	// Whoever created it may have had looser settings than ours.
	asked := confinementOf(recorded)
	stale, ok := errors.AsType[*sandbox.StaleError](found.Stale())
	if ok && stale.EarlierRelease && !recorded.Network.Isolated {
		asked.Network = nil // open was that release's default, and it restarts with ours
	}
	spec, err := c.specFor(a.sandbox, asked)
	if err != nil {
		return nil, fmt.Errorf("sandbox %s cannot be used under these settings: %w", a, err)
	}
	spec.Image = recorded.Image
	return c.open(ctx, a, spec)
}

func (c confined) open(ctx context.Context, a Address, spec sandbox.Spec) (Host, error) {
	settings := c.opts.Settings
	tmux, err := exec.LookPath(appliance.RealTmux(settings.Tmux))
	if err != nil {
		return nil, fmt.Errorf("a sandbox needs tmux on this machine: %w", err)
	}
	spec.Programs = []string{tmux}
	if filepath.IsAbs(settings.Shell) {
		spec.Programs = append(spec.Programs, settings.Shell)
	}
	before := time.Now()
	box, err := sandbox.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	h, err := newSandboxed(settings, a, box, spec)
	if err != nil {
		return nil, err
	}
	h.installation = startInstallation(box, c.opts.Progress)
	h.refreshed = h.config.Started.Before(before) && box.Stale() == nil
	return h, nil
}

func (c confined) exists(_ context.Context, a Address) bool {
	box, err := sandbox.Find(c.opts.Settings.StateDir, a.sandbox)
	if err == nil {
		_ = box.Close()
	}
	return err == nil
}

func (c confined) stop(ctx context.Context, a Address) error {
	return sandbox.Stop(ctx, c.opts.Settings.StateDir, a.sandbox, false)
}

func (c confined) list(context.Context) (entries []Entry) {
	boxes, _ := sandbox.List(c.opts.Settings.StateDir) // those that could be read will do
	for _, box := range boxes {
		if sandbox.DefaultName(box.Workspace) == c.defaultName {
			entries = append(entries, Entry{Address: Address{sandbox: box.Name}, Tier: box.Tier})
		}
	}
	return entries
}
