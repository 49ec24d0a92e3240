package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// StaleError says that a sandbox must be restarted before it takes a new command.
type StaleError struct {
	Name string
	// Why completes "because ...".
	Why string
	// EarlierRelease says that the cause is the release that started it, so its files are still the right ones.
	EarlierRelease bool
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("sandbox %s takes no new commands, because %s. It restarts by itself once nothing runs in it; "+
		"`tmux-mcp restart %[1]s` ends what runs and restarts it now", e.Name, e.Why)
}

// Stale returns a [*StaleError] if another release started the sandbox, if it lacks the wanted
// settings, or if its workspace or a mount is no longer the one at that path or no longer allowed.
func (s *Sandbox) Stale() error {
	switch {
	case s.Outdated() && s.record.Protocol <= keeper.Protocol:
		return &StaleError{Name: s.Name(), Why: "it was started with other settings (" + describe(s.outdated) + ")"}
	case s.record.Protocol < keeper.Protocol:
		return &StaleError{s.Name(), "an earlier release of tmux-mcp started it", true}
	case s.record.Protocol > keeper.Protocol:
		return fmt.Errorf("sandbox %s %w", s.Name(), state.ErrNewerRecord)
	}
	return cmp.Or(revoked(s), s.replaced())
}

func (s *Sandbox) replaced() error {
	for path, was := range s.record.Identities {
		switch now := paths.Identify(path); {
		case now == was, s.current().Identities[path] != was: // the latter has been unmounted since
		case now == paths.Identity{}:
			return fmt.Errorf("%s has been moved or removed since sandbox %s started: put it back, or run `tmux-mcp stop %[2]s`", path, s.Name())
		default:
			return &StaleError{s.Name(), path + " has been replaced since it started", false}
		}
	}
	return nil
}

// Restart ends the sandbox's processes and starts it anew with the given settings,
// keeping its home, its unapplied changes and the user's answers. Unless forced, it refuses with
// [ErrUncommitted] to delete a worktree in the sandbox's /tmp. If another process
// has restarted it meanwhile, it opens that sandbox. The old handle stays open.
func (s *Sandbox) Restart(ctx context.Context, want Spec, force bool) (*Sandbox, error) {
	want, dir, err := prepare(want)
	if err != nil {
		return nil, err
	}
	held, err := state.Lock(ctx, dir.LockFile(), timeout)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	r, running, err := awaitRunning(ctx, dir)
	if err != nil {
		return nil, err
	}
	if running && r.ID != s.record.ID {
		return adopt(ctx, dir, r, want)
	}
	if running && !force {
		if err := checkWorktrees(ctx, dir, r, true); err != nil {
			return nil, err
		}
	}
	if err := checkUnapplied(dir, s.record, want); err != nil {
		return nil, err
	}
	if running && s.Outdated() && r.Protocol == keeper.Protocol {
		exclusive, err := lockExclusive(ctx, dir, r, s.outdated)
		if err != nil {
			return nil, err
		}
		defer exclusive.Close()
	}
	answers := request.StoreOf(want)
	restoreAnswers := answers.CarryOver()
	want.Granted = answers.Mounts(want)
	stopping, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := dir.StopKeeper(stopping); err != nil {
		return nil, err
	}
	if r, err = start(ctx, dir, want, true); err != nil {
		return nil, err
	}
	if err := restoreAnswers(); err != nil {
		return nil, err
	}
	return adopt(ctx, dir, r, want)
}

// awaitRestart waits for any [Sandbox.Restart] in progress, during which nothing runs and there is no record.
func awaitRestart(dir state.Dir) {
	if held, err := state.Lock(context.Background(), dir.LockFile(), 10*time.Second); err == nil {
		_ = held.Close()
	}
}

// PassedVariables returns, as NAME=value, the variables that [Spec.PassEnv] handed
// in. It returns none for a sandbox that has stopped, or that is of another release.
func (s *Sandbox) PassedVariables(ctx context.Context) []string {
	reply, _ := keeper.Ask(ctx, s.dir, s.record, keeper.Request{Kind: keeper.PassedVariables})
	return reply.Variables.List()
}
