package rs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// verbatim is an error whose text is returned with no prefix.
type verbatim string

func (v verbatim) Error() string { return string(v) }

// errorText returns an error's message, in the original's form.
func errorText(doing string, err error) string {
	path, onPath := errors.AsType[*fs.PathError](err)
	isBufferFile := onPath && (path.Op == "load" || path.Op == "save")
	switch {
	case is[verbatim](err), is[*policy.Denial](err):
		return err.Error()
	case is[*mcpserver.ArgumentError](err):
		return "failed to deserialize parameters: " + err.Error()
	case onPath && isAny(err, buffers.ErrOutside, buffers.ErrAbsolute, buffers.ErrDotDot, buffers.ErrReadOnly, buffers.ErrNotRegular):
		return fmt.Sprintf("policy denied: buffer path '%s' %v", path.Path, path.Err)
	case isBufferFile && errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("policy denied: buffer path '%s' cannot be resolved: %v", path.Path, path.Err)
	case is[*tracking.BusyError](err):
		return fmt.Sprintf("Error %s: invalid argument: %v; talk to that program with rawMode or send-keys, or use another pane", doing, err)
	case core.IsServerFailure(err):
		return fmt.Sprintf("Error %s: tmux error: %s", doing, tmuxsvc.Message(err))
	}
	return fmt.Sprintf("Error %s: invalid argument: %v", doing, err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
