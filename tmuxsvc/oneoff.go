package tmuxsvc

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// oneOff runs a command in a client of its own, for what would block the
// connection or does not fit on it.
func (s *Server) oneOff(ctx context.Context, stdin io.Reader, stdout io.Writer, cmd command) error {
	err := spawn.Run(ctx, s.cfg.Starter, appendArgv(s.cfg.clientArgv(), []command{cmd}), stdin, stdout)
	if status, failed := errors.AsType[*spawn.ExitError](err); failed && status.Stderr != "" {
		return &Error{Message: strings.TrimSpace(status.Stderr)}
	}
	return err
}

// Signal wakes those who wait on a channel or, if none does, the next who will.
func (s *Server) Signal(ctx context.Context, channel string) error {
	return s.oneOff(ctx, nil, nil, command{"wait-for", "-S", "--", channel})
}

// AwaitSignal blocks until a channel is signalled or ctx ends.
func (s *Server) AwaitSignal(ctx context.Context, channel string) error {
	if err := s.oneOff(ctx, nil, nil, command{"wait-for", "--", channel}); err != nil {
		return err
	}
	// A server that exits wakes its waiters as if they had been signalled.
	return s.oneOff(ctx, nil, nil, command{"has-session"})
}
