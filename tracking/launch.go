package tracking

import (
	"cmp"
	"context"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Program is what a new pane runs.
type Program struct {
	// Shell is the shell's path. Empty means the $SHELL of the server's machine.
	Shell string
	// Command, if set, is run by that shell in place of a prompt.
	Command string
}

// Launch has create start a pane, or respawn one, on the argv that it is given.
// The pane's output is recorded from its first byte, and its shell has hooks.
func (s *Server) Launch(ctx context.Context, prog Program, create func(argv []string) (tmuxsvc.Pane, error)) (tmuxsvc.Pane, error) {
	// The lock keeps others from taking the pane for a stranger before it is tagged.
	lock, err := s.lock()
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	defer lock.Close()
	st, err := s.openSite(ctx)
	if err != nil {
		return tmuxsvc.Pane{}, err
	}
	if st.apart {
		return create(prog.plainArgv())
	}
	if err := st.install(); err != nil {
		return tmuxsvc.Pane{}, err
	}
	key := newKey(prog.Command == "")
	argv := []string{"/bin/sh", st.scriptPath("launch.sh"), "gate", st.base(key), prog.Shell}
	if prog.Command != "" {
		argv = append(argv, prog.Command)
	}
	info, err := create(argv)
	if err != nil {
		return info, err
	}
	// Even if the caller has given up, the pane must not be left at the gate.
	ctx = context.WithoutCancel(ctx)
	info.Piped = false
	p, err := s.pane(ctx, key, info.ID)
	if err == nil {
		err = p.feed(ctx, info, 0)
	}
	if err == nil {
		info.Tag, info.Piped = string(key), true
		p.remember(info)
	}
	const endOfFile = "\x04"
	return info, cmp.Or(err, s.tmux.Deliver(ctx, info.ID, endOfFile))
}

// plainArgv leaves the choice of shell to tmux, whose files we cannot see.
func (p Program) plainArgv() []string {
	if p.Command != "" {
		return []string{p.Command}
	}
	return nil
}
