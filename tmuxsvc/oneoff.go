package tmuxsvc

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// oneOff runs commands in a client of its own, for what would block the
// connection or does not fit on it.
func (s *Server) oneOff(ctx context.Context, stdin io.Reader, stdout io.Writer, cmds ...command) error {
	err := spawn.Run(ctx, s.cfg.Starter, appendArgv(s.cfg.clientArgv(), cmds), stdin, stdout)
	if status, failed := errors.AsType[*spawn.ExitError](err); failed && status.Stderr != "" {
		return &Error{Message: strings.TrimSpace(status.Stderr)}
	}
	return err
}

// Signal wakes a channel's waiters or, if it has none, the next one.
func (s *Server) Signal(ctx context.Context, channel string) error {
	return s.oneOff(ctx, nil, nil, command{"wait-for", "-S", "--", channel})
}

// AwaitSignal blocks until a channel is signalled or ctx ends. The signal stays
// pending, for every process, until [Server.ClearSignal]: tmux hands it to whoever
// waits at the time, and that may be a caller who has given up.
func (s *Server) AwaitSignal(ctx context.Context, channel string) error {
	wait, err := appendLine(nil, []command{{"wait-for", "--", channel}})
	if err != nil {
		return err
	}
	pending := signalOption(channel)
	return s.oneOff(ctx, nil, nil,
		command{"if-shell", "-F", "#{?" + pending + ",0,1}", string(wait)},
		command{"set-option", "-s", pending, "1"})
}

// ClearSignal uses up the signal that [Server.AwaitSignal] saw. It fails if the
// server has gone, which wakes its waiters as a signal does.
func (s *Server) ClearSignal(ctx context.Context, channel string) error {
	return s.oneOff(ctx, nil, nil, command{"has-session"}, command{"set-option", "-su", signalOption(channel)})
}

func signalOption(channel string) string {
	return ownOptions + "signal-" + hex.EncodeToString([]byte(channel))
}
