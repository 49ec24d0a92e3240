package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Difference is a setting that a running sandbox lacks.
type Difference = state.Difference

// Differences names each confinement setting of want that the sandbox lacks.
func (s *Sandbox) Differences(want Spec) ([]Difference, error) {
	want, err := want.Normalize()
	return s.current().Differences(want), err
}

// current returns the record as it is now. The keeper changes its mounts and its network.
func (s *Sandbox) current() state.Record { return reread(s.dir, s.record) }

// reread returns the present record of the same start, or the old one if that has ended.
func reread(dir state.Dir, old state.Record) state.Record {
	r, err := dir.Read()
	if err != nil || r.ID != old.ID {
		return old
	}
	r.Spec.Environ = old.Spec.Environ
	return r
}

// settingsLock is held, shared, by each handle that relies on the running sandbox's settings,
// and exclusively while they are changed.
func settingsLock(dir state.Dir, r state.Record) *flock.Flock {
	if r.Protocol < keeper.Protocol {
		return flock.New(dir.UseFile()) // the only one that an earlier release holds
	}
	return flock.New(dir.Run("settings.lock"))
}

// ensureSettings returns a running sandbox's record with the wanted settings, and a lock that keeps them.
// If they take a restart, it returns the differences and no lock.
func ensureSettings(ctx context.Context, dir state.Dir, r state.Record, want Spec) (_ state.Record, held *flock.Flock, outdated []Difference, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for hasChanged := false; ; hasChanged = true {
		held = settingsLock(dir, r)
		if _, err = held.TryRLockContext(ctx, state.PollInterval); err != nil {
			return r, nil, nil, fmt.Errorf("open sandbox %s: %w", dir.Name(), err)
		}
		r = reread(dir, r)
		if outdated = r.Differences(want); len(outdated) == 0 {
			return r, held, nil, nil
		}
		if _ = held.Close(); hasChanged { // and another process has changed them again
			return r, nil, outdated, nil
		}
		if changed, err := changeSettings(ctx, dir, r, want, outdated); !changed {
			return r, nil, outdated, err
		}
	}
}

// changeSettings gives a running sandbox the wanted settings, if it can do so with no restart.
func changeSettings(ctx context.Context, dir state.Dir, r state.Record, want Spec, differences []Difference) (changed bool, _ error) {
	exclusive, err := lockExclusive(ctx, dir, r, differences)
	if err != nil {
		return false, err
	}
	defer exclusive.Close()
	changedLive := r
	changedLive.Spec.Network, changedLive.Spec.Mounts = want.Network, want.Mounts
	if r.Protocol != keeper.Protocol || len(changedLive.Differences(want)) > 0 {
		return false, nil
	}
	_, err = keeper.Ask(ctx, dir, r, keeper.Request{Kind: keeper.ChangeSettings, Network: want.Network, Mounts: want.Mounts})
	if onlyWidens, _ := NetworkCovers(want.Network, r.Spec.Network); err == nil && !onlyWidens {
		time.Sleep(network.VerdictLifetime)
	}
	return err == nil, nil
}

// lockExclusive takes the [settingsLock] exclusively, or fails if another server has the sandbox open.
func lockExclusive(ctx context.Context, dir state.Dir, r state.Record, differences []Difference) (*flock.Flock, error) {
	if slices.ContainsFunc(differences, func(d Difference) bool { return d.Setting == state.WorkspaceSetting }) {
		return nil, fmt.Errorf("sandbox %s is already running with other settings (%s): use another name, or end it and everything in it with `tmux-mcp stop %[1]s`",
			dir.Name(), describe(differences))
	}
	// A client that reloads its settings may start the new server before the old one has exited.
	const exitGrace = time.Second
	ctx, cancel := context.WithTimeout(ctx, exitGrace)
	defer cancel()
	exclusive := settingsLock(dir, r)
	if _, err := exclusive.TryLockContext(ctx, state.PollInterval); err != nil {
		return nil, fmt.Errorf("sandbox %s is already running with other settings (%s), and another tmux-mcp has it open: "+
			"use the same settings, close that client, or end the sandbox and everything in it with `tmux-mcp stop %[1]s`", dir.Name(), describe(differences))
	}
	return exclusive, nil
}

func describe(differences []Difference) string {
	texts := make([]string, len(differences))
	for i, d := range differences {
		texts[i] = d.Text
	}
	return strings.Join(texts, "; ")
}

// ReleaseSettings lets another [Open] change the settings while this handle exists.
func (s *Sandbox) ReleaseSettings() {
	if s.settingsHeld != nil {
		_ = s.settingsHeld.Close()
	}
}

// Outdated reports whether [Open] was asked for settings that the sandbox gets only by a restart.
// Until then it must be given nothing to run.
func (s *Sandbox) Outdated() bool { return len(s.outdated) > 0 }
