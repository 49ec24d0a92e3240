package tmuxsvc

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrNoServer means that no tmux server with a session answers on the socket.
	ErrNoServer = errors.New("no tmux server is running")
	// ErrNotFound means that a pane, window, session, client or buffer does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists means that a name is already taken.
	ErrExists = errors.New("already exists")
	// ErrPaneDead means that a pane's program has ended, so it takes no input.
	ErrPaneDead = errors.New("the pane's program has exited")
	// ErrDisconnected means that the connection ended before tmux answered, so
	// the command may or may not have run. The next call reconnects.
	ErrDisconnected = errors.New("the connection to tmux ended")
)

// Error is tmux's own refusal of a command. [errors.Is] matches it against
// this package's sentinel errors.
type Error struct{ Message string }

func (e *Error) Error() string { return "tmux: " + e.Message }

// Is classifies tmux's message.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrNotFound:
		return e.startsWith("can't find ", "no such ", "no buffer", "unknown buffer")
	case ErrExists:
		return e.startsWith("duplicate session", "already set")
	case ErrNoServer:
		noSocket := e.startsWith("error connecting to") && strings.Contains(e.Message, "No such file")
		return noSocket || e.startsWith("no server running", "no sessions", "no current ", "server exited", "lost server")
	}
	return false
}

func (e *Error) startsWith(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(e.Message, prefix) {
			return true
		}
	}
	return false
}

// isRefusal reports whether tmux ran a command and refused it, while the connection held.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*Error](err)
	return refused && !errors.Is(err, ErrDisconnected)
}

// IsMissing reports whether an error says that a thing, or its whole server, is not there.
func IsMissing(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrNoServer) }

// Message returns tmux's own text for an error, for callers that match on it.
func Message(err error) string {
	if missing, ok := errors.AsType[*TargetError](err); ok {
		return fmt.Sprintf("can't find %s: %s", missing.Target.Level(), missing.Target)
	}
	return strings.TrimPrefix(err.Error(), "tmux: ")
}
