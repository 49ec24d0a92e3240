package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// How soon, and then how often, a queued command's pane is checked for a server.
const (
	firstServerCheck = 30 * time.Millisecond
	serverCheckEvery = 300 * time.Millisecond
)

// behindServerError ends a wait.
type behindServerError struct{ port uint16 }

func (e behindServerError) Error() string {
	return fmt.Sprint("queued behind a server on port ", e.port)
}

// WaitUnlessBehindServer is [Commands.Wait], but also returns if the command is queued behind
// one that listens on a port, and so is unlikely to end.
func (svc Commands) WaitUnlessBehindServer(ctx context.Context, id tracking.ID, opts tracking.WaitOptions) (Command, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	timer := time.AfterFunc(firstServerCheck, func() {
		if port := svc.awaitServerInFront(waiting, id); port != 0 {
			stop(behindServerError{port})
		}
	})
	defer timer.Stop()
	cmd, err := svc.Wait(waiting, id, opts)
	behind, found := errors.AsType[behindServerError](context.Cause(waiting))
	if found && err != nil {
		cmd, err = svc.Wait(ctx, id, tracking.WaitOptions{})
	}
	cmd.BehindPort = behind.port
	return cmd, err
}

// awaitServerInFront returns a port of the foreground job in a command's pane, once it has one.
// It returns zero when the command has left the queue, or where ports cannot be listed.
func (svc Commands) awaitServerInFront(ctx context.Context, id tracking.ID) uint16 {
	// Listing ports is slow, and would hold up a shell that is only starting.
	if tracked, _ := svc.tracker.Get(id); tracked.Behind == "" && sleep(ctx, serverCheckEvery) != nil {
		return 0
	}
	for {
		tracked, err := svc.tracker.Get(id)
		if err != nil || tracked.Status != tracking.Queued {
			return 0
		}
		s, err := svc.hosts.Open(ctx, commandOf(tracked).Server)
		if err != nil {
			return 0
		}
		ports, err := s.host.Ports()
		if err != nil {
			return 0
		}
		if port := s.foregroundPort(ctx, tracked, ports); port != 0 {
			return port
		}
		if sleep(ctx, serverCheckEvery) != nil {
			return 0
		}
	}
}

func (s *server) foregroundPort(ctx context.Context, cmd tracking.Command, ports []Port) uint16 {
	if len(ports) == 0 {
		return 0
	}
	pane, err := s.tmux.Resolve(ctx, cmd.Pane.Target())
	for _, port := range ports {
		// A pane's first process leads the session of all that is started there.
		if err == nil && port.ForegroundOf == pane.PID {
			return port.Address.Port()
		}
	}
	return 0
}
