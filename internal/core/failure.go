package core

import (
	"errors"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/ssh"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// IsServerFailure reports whether an error is tmux's answer, or a failure to
// reach it, and not a fault found in the request itself.
func IsServerFailure(err error) bool {
	_, refused := errors.AsType[*tmuxsvc.Error](err)
	_, unreachable := errors.AsType[*ssh.ConnectError](err)
	_, exited := errors.AsType[*spawn.ExitError](err)
	answers := []error{tmuxsvc.ErrNoServer, tmuxsvc.ErrNotFound, tmuxsvc.ErrExists, tmuxsvc.ErrPaneDead, tmuxsvc.ErrDisconnected}
	return refused || unreachable || exited || slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(err, answer) })
}
