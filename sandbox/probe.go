package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
)

// Probe tries each tier, strongest first, by starting a sandbox with the spec's
// settings and stopping it again. It ignores the spec's name and tier, and
// leaves existing sandboxes alone.
func Probe(ctx context.Context, spec Spec) []Availability {
	var all []Availability
	for _, tier := range []Tier{Namespaces, Landlock, Container} {
		spec.Tier = tier
		a := Availability{Tier: tier}
		var err error
		a.Gaps, err = probe(ctx, spec)
		if err != nil {
			a.Problem = err.Error()
			if failure, ok := errors.AsType[*keeper.StartError](err); ok && len(failure.Skipped) > 0 {
				a = failure.Skipped[0]
			}
		}
		all = append(all, a)
	}
	return all
}

func probe(ctx context.Context, spec Spec) (gaps []string, err error) {
	// Beside the real sandboxes, since the file system there matters.
	if err := os.MkdirAll(spec.StateDir, 0o700); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(spec.StateDir, "probe")
	if err != nil {
		return nil, err
	}
	defer func() { _ = paths.RemoveTree(scratch) }()
	spec.Hidden = append([]string{spec.StateDir}, spec.Hidden...)
	spec.Name, spec.StateDir = filepath.Base(scratch), scratch
	box, err := Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return box.Info().Gaps, box.Stop(context.WithoutCancel(ctx), true)
}
