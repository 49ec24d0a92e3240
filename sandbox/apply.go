package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// hasUnapplied reports whether the sandbox holds changes. In doubt it does.
func hasUnapplied(dir state.Dir, r state.Record) bool {
	overlay := dir.Overlay(r.Spec.Workspace)
	if r.Spec.Mode != Overlay || !paths.Exists(overlay.Upper) {
		return false
	}
	list, err := overlay.List()
	return err != nil || len(list) > 0
}

// recoverApply cleans up after an apply that was killed.
func recoverApply(dir state.Dir, r state.Record) error {
	return dir.Overlay(r.Spec.Workspace).Recover()
}

func unappliedError(r state.Record) error {
	return fmt.Errorf("sandbox %s holds %w to %s: review them with `tmux-mcp diff %[1]s`, then keep them with `tmux-mcp apply %[1]s` or drop them with `tmux-mcp stop --force %[1]s`",
		r.Spec.Name, ErrUnapplied, r.Spec.Workspace)
}

func (s *Sandbox) overlay() (changes.Overlay, error) {
	spec := s.record.Spec
	if spec.Mode != Overlay {
		return changes.Overlay{}, fmt.Errorf("sandbox %s holds back no changes, since its workspace mode is %s: start it with TMUX_MCP_WORKSPACE_MODE=overlay to review them", spec.Name, spec.Mode)
	}
	return s.dir.Overlay(spec.Workspace), nil
}

// Choice lists the paths that [Sandbox.Apply] skips or overwrites. Each is absolute or
// relative to the workspace, and covers whatever lies below it.
type Choice struct {
	// Skip leaves changes in the sandbox. It wins over Overwrite.
	Skip []string
	// Overwrite applies changes even though the path has changed outside. It also applies a
	// guarded file, if given its exact path.
	Overwrite []string
}

// Apply makes an [Overlay] sandbox's changes in the real workspace, and returns
// their paths within it. It applies none when a file has also changed outside.
// Changes to guarded files stay in the sandbox, and are returned as held.
func (s *Sandbox) Apply(ctx context.Context, choice Choice) (names, held []string, err error) {
	overlay, err := s.overlay()
	if err != nil {
		return nil, nil, err
	}
	lock, err := state.Lock(ctx, s.dir.LockFile(), timeout)
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	if s.record.Spec.WritableHooks {
		// No guard looks at the changes, so git's settings among them would pass for the user's.
		settings := userSettings(s.record, s.record.Spec.Workspace)
		if err := settings.SetUnwatched(overlay.Upper, true); err != nil {
			return nil, nil, err
		}
		defer func() { err = errors.Join(err, settings.SetUnwatched(overlay.Upper, false)) }()
	}
	named := inWorkspace(s.record.Spec.Workspace, choice.Overwrite)
	applied, err := overlay.Apply(changes.Choice{Skip: inWorkspace(s.record.Spec.Workspace, choice.Skip), Overwrite: named, Hold: func(all []changes.Proposal) []string {
		held = slices.DeleteFunc(guardedAmong(s.dir, s.record, all), func(name string) bool { return slices.Contains(named, name) })
		return held
	}})
	names = make([]string, len(applied))
	for i, change := range applied {
		names[i] = change.Path
	}
	return names, held, err
}

func inWorkspace(workspace string, given []string) []string {
	names := make([]string, len(given))
	for i, path := range given {
		name, err := filepath.Rel(workspace, path)
		if err == nil {
			path = name
		}
		names[i] = filepath.Clean(path)
	}
	return names
}
