package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// backend provides the hosts that have a sandbox's name: [confined], or
// [unconfined] while sandboxing is off.
type backend interface {
	// start starts a sandbox, or joins it if it runs with the same settings.
	start(ctx context.Context, a Address, asked Confinement) (Host, error)
	// join opens a sandbox that was created earlier.
	join(ctx context.Context, a Address) (Host, error)
	exists(ctx context.Context, a Address) bool
	stop(ctx context.Context, a Address) error
	// list returns the servers on this machine that a call could name, besides the listed sockets.
	list(ctx context.Context) []Entry
}

// opener turns a resolved address into a new [Host].
type opener struct {
	*Resolver
	backend backend
}

func (o opener) open(ctx context.Context, a Address) (Host, error) {
	switch {
	case a.host != "":
		return openSSH(ctx, o.opts, a)
	case a.socket != "":
		return openSocket(o.opts, a), nil
	case o.startsOnFirstUse(a):
		return o.backend.start(ctx, a, Confinement{})
	}
	return o.backend.join(ctx, a)
}

// openAsRecorded takes a running sandbox with the settings that it has: a person's
// shell has none of those that the agent's client started it with.
func (o opener) openAsRecorded(ctx context.Context, a Address) (Host, error) {
	if a.sandbox == "" {
		return o.open(ctx, a)
	}
	box, err := sandbox.Find(o.opts.Settings.StateDir, a.sandbox)
	switch off := (unconfined{o.opts}); {
	case err == nil && box.Running():
		return newSandboxed(o.opts.Settings, a, box, box.Spec())
	case err == nil:
		return nil, errors.Join(fmt.Errorf("sandbox %s has stopped; `tmux-mcp diff %[1]s` shows the changes that it left", a), box.Close())
	case !errors.Is(err, sandbox.ErrNotFound):
		return nil, err
	case off.exists(ctx, a):
		return off.join(ctx, a)
	case a.sandbox != o.defaultName:
		return nil, err
	}
	h, err := o.open(ctx, a)
	if started, ok := h.(*Sandboxed); ok && err == nil {
		started.box.ReleaseSettings() // the agent's client may bring its own
	}
	return h, err
}

func notFoundError(a Address) error {
	return fmt.Errorf("%w: %s; list the servers to see those that there are, or create it", sandbox.ErrNotFound, a)
}

func nameTakenError(a Address) error {
	return fmt.Errorf("sandbox %s %w; use it as it is, or choose another name", a, tmuxsvc.ErrExists)
}

// Sandboxes describes the sandboxes of every workspace, also those started with
// sandboxing off. An error comes with those that could be read.
func Sandboxes(ctx context.Context, settings *config.Settings) (infos []Info, _ error) {
	boxes, err := sandbox.List(settings.StateDir)
	for _, box := range boxes {
		infos = append(infos, describeSandbox(box))
	}
	for _, name := range unconfinedNames(ctx, settings) {
		infos = append(infos, Info{Address: Address{sandbox: name}, Running: true, Tier: config.Off, Mode: sandbox.ReadWrite})
	}
	return infos, err
}

// Stop ends a sandbox, whether or not it was started with sandboxing off.
func Stop(ctx context.Context, settings *config.Settings, name string, force bool) error {
	err := sandbox.Stop(ctx, settings.StateDir, name, force)
	if errors.Is(err, sandbox.ErrNotFound) {
		return stopUnconfined(ctx, settings, name)
	}
	return err
}

// StopAll stops every sandbox that it can, and returns their names.
func StopAll(ctx context.Context, settings *config.Settings, force bool) (stopped []string, _ error) {
	stopped, err := sandbox.StopAll(ctx, settings.StateDir, force)
	for _, name := range unconfinedNames(ctx, settings) {
		switch failure := stopUnconfined(ctx, settings, name); {
		case failure == nil:
			stopped = append(stopped, name)
		case !errors.Is(failure, sandbox.ErrNotFound):
			err = errors.Join(err, failure)
		}
	}
	return stopped, err
}
