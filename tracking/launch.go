package tracking

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
)

// Program is what a new pane runs.
type Program struct {
	// Shell is the shell's path. Empty means the $SHELL of the server's machine.
	Shell string
	// Command, if set, is run by that shell in place of a prompt.
	Command string
}

// openGate is Ctrl-D, for which launch.sh waits so that nothing is printed before the recording begins.
const openGate = "\x04"

// launchWord returns launch.sh's first argument, from which other processes recover the spool's key.
func (s *Server) launchWord(key spool.Key) string {
	return "first-" + s.cfg.Tmux.Owner + "-" + string(key)
}

// Launch calls create with the argv on which to start or respawn a pane. The pane's output is
// recorded from its first byte, and its shell has hooks.
func (s *Server) Launch(ctx context.Context, prog Program, create func(argv []string) (tmuxsvc.Pane, error)) (tmuxsvc.Pane, error) {
	dir, err := s.spoolDir(ctx)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	var command []string
	if prog.Command != "" {
		command = []string{prog.Command}
	}
	if !dir.Reachable() {
		return create(command) // tmux chooses the shell
	}
	scripts, err := dir.Scripts()
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	key := spool.NewKey(command == nil)
	argv := []string{"/bin/sh", path.Join(scripts, "launch.sh"), s.launchWord(key), dir.Base(key), prog.Shell}
	info, err := create(append(argv, command...))
	if err != nil {
		return info, err
	}
	// Even if the caller has given up, the pane must not be left waiting.
	ctx = context.WithoutCancel(ctx)
	// Another process may have found the pane, and begun its recording, at any time since it was made.
	for now := info; err == nil && now.Tag != string(key); {
		err = dir.ReplacePipe(ctx, now, key, openGate)
		if !errors.Is(err, tmuxsvc.ErrChanged) {
			break
		}
		now, err = s.tmux.Resolve(ctx, info.ID.Target())
	}
	if isGone(err) || errors.Is(err, tmuxsvc.ErrPaneDead) {
		return info, fmt.Errorf("pane %s closed before its shell could start, as when its environment is too large for a process: %v", info.ID, err) //nolint:errorlint // callers would take it for a wrong target
	} else if err != nil {
		return info, err
	}
	info.Tag, info.Piped = string(key), true
	p, err := s.pane(ctx, key, info.ID)
	if err == nil {
		p.setInfo(info)
	}
	return info, err
}

// isGone reports whether err says that a pane, or its whole server, does not exist.
func isGone(err error) bool {
	return errors.Is(err, tmuxsvc.ErrNotFound) || errors.Is(err, tmuxsvc.ErrNoServer)
}
