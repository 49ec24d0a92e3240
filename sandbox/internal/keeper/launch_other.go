//go:build !linux

package keeper

import (
	"context"
	"errors"
	"os"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Launch fails where there are no sandboxes.
func Launch(context.Context, state.Dir, spec.Spec, *os.File) error { return errors.ErrUnsupported }
