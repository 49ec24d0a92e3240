// Package attach connects a person's terminal to a tmux server that is not to
// be trusted with it.
//
// A tmux client obeys its server, and hands it the descriptor of its terminal.
// So the client runs where the server does, inside the sandbox, on a pty made
// for it, and this process relays between that and the real terminal. The
// relay filters the output, enforces read-only mode, and intercepts
// the one key that takes a pane or hands it back. It stores no keystroke.
//
// The relay also updates the status lines, so that the agent's calls do not have
// to, and nothing is updated while nobody watches.
package attach

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/internal/person/hold"
	"github.com/tmux-mcp/tmux-mcp/internal/person/view"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// ErrNoTerminal is returned when stdin or stdout is not a terminal.
var ErrNoTerminal = errors.New("attaching needs a terminal on stdin and stdout: use `docker exec -it`, `kubectl exec -it` or `ssh -t`")

// Server is what a person attaches to. It has at least one session.
type Server struct {
	Tmux    *tmuxsvc.Server
	Starter spawn.Starter
	Holds   *hold.Store
	// Session is the one to show, unless the agent is asking for a person in another.
	Session tmuxsvc.SessionID
	// Sandbox is nil for the user's own tmux, whose status lines are not changed.
	Sandbox *Sandbox
	// Inbox is nil unless the server is sandboxed.
	Inbox *ask.Inbox
}

// Sandbox is what the status lines show, and what the view follows.
type Sandbox struct {
	Name, Tier string
	Commands   Commands
	View       view.Store
}

// Commands reads the records of tracked commands.
type Commands interface {
	// Recent returns the latest commands of every server, newest first.
	Recent(limit int) ([]tracking.Command, error)
	// Current returns a command as it is now, or fails if it is another server's.
	Current(ctx context.Context, cmd tracking.Command) (tracking.Command, error)
}

// Person holds the person's standard streams.
type Person struct {
	In       io.Reader
	Out, Err io.Writer
	// TrueColour says that their terminal can show it.
	TrueColour bool
}

// Run runs a tmux client for the person until it ends, or ctx does. If the
// client fails, it has printed the reason, and the error is a [*spawn.ExitError].
func Run(ctx context.Context, srv Server, person Person, inv tmuxsvc.Invocation) error {
	in, out := terminal(person.In), terminal(person.Out)
	if in != nil && out != nil {
		return runOnTerminal(ctx, srv, person, inv, screen{in, out})
	} else if inv.Attach {
		return ErrNoTerminal
	}
	argv, err := srv.Tmux.ClientArgv(ctx, inv, tmuxsvc.ClientOptions{})
	if err != nil {
		return err
	}
	return runOnPipes(ctx, srv.Starter, argv, person)
}

// HasTerminal reports whether the person could attach.
func (p Person) HasTerminal() bool { return terminal(p.In) != nil && terminal(p.Out) != nil }

func terminal(stream any) *os.File {
	if f, ok := stream.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}

func runOnTerminal(ctx context.Context, srv Server, person Person, inv tmuxsvc.Invocation, scr screen) error {
	changed, stop, err := srv.Holds.Changes()
	if err != nil {
		return err
	}
	defer stop()
	s := &attachment{Server: srv, readOnly: inv.ReadOnly}
	s.follower.paused = inv.Targeted || !inv.Attach
	if srv.Sandbox != nil {
		s.status = &status{tmux: srv.Tmux, sandbox: srv.Sandbox}
	}
	// This pins the windows' sizes, so it must come before the client starts.
	now, err := s.refresh(ctx)
	if err != nil {
		return err
	}
	if pane, asked := now.firstRequest(); asked && inv.Attach && !inv.Targeted {
		srv.Session = pane.Session
		if !inv.ReadOnly {
			if err := s.focus(ctx, now, pane); err != nil {
				return err
			}
		}
	}
	argv, err := srv.Tmux.ClientArgv(ctx, inv, tmuxsvc.ClientOptions{
		Session: srv.Session, TrueColour: person.TrueColour, IgnoreSize: srv.Sandbox != nil,
	})
	if err != nil {
		return err
	}
	r, err := startRelay(ctx, srv.Starter, argv, scr)
	if err != nil {
		return err
	}
	s.relay = r
	s.questions = questions{relay: r, postponed: map[sandbox.RequestID]time.Time{}}
	if !inv.ReadOnly {
		s.questions.inbox = srv.Inbox
	}
	s.serve(ctx, changed)
	s.questions.close()
	err = r.close()
	if s.seen || inv.Attach { // the client may have detached before the first refresh
		s.leave(context.WithoutCancel(ctx), person.Err)
	}
	return err
}

// snapshot is a server's state at one moment.
type snapshot struct {
	panes   []tmuxsvc.Pane
	viewers []tmuxsvc.Viewer
	// holds are those on panes that exist.
	holds hold.Holds
}

func (s *Server) readSnapshot(ctx context.Context) (snapshot, error) {
	holds, err := s.Holds.Read()
	if err != nil {
		return snapshot{}, err
	}
	var now snapshot
	if now.panes, err = s.Tmux.Panes(ctx); err != nil {
		return snapshot{}, err
	}
	if now.viewers, err = s.Tmux.Viewers(ctx); err != nil {
		return snapshot{}, err
	}
	now.holds, err = s.Holds.Prune(holds, now.panes)
	return now, err
}

func (snap snapshot) pane(match func(tmuxsvc.Pane) bool) (tmuxsvc.Pane, bool) {
	if i := slices.IndexFunc(snap.panes, match); i >= 0 {
		return snap.panes[i], true
	}
	return tmuxsvc.Pane{}, false
}

// firstRequest returns the pane in which the agent has been waiting longest.
func (snap snapshot) firstRequest() (tmuxsvc.Pane, bool) {
	for _, h := range snap.holds {
		if h.Message != "" {
			return snap.pane(h.Covers)
		}
	}
	return tmuxsvc.Pane{}, false
}
