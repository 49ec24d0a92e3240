package attach

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	// escapeTimeout is how long the start of an escape sequence waits for the rest.
	escapeTimeout = 500 * time.Millisecond
	// tmuxTimeout keeps an unresponsive tmux from freezing the keyboard.
	tmuxTimeout = 5 * time.Second
	wheelRows   = 5
)

// attachment is the state of one attach session. Its methods run on one goroutine, so
// keys take effect in the order that they were typed.
type attachment struct {
	Server
	readOnly  bool
	relay     *relay
	keyboard  keyboard
	questions questions
	// status is nil on the user's own tmux, which gets messages in its place.
	status      *status
	lastMessage string
	follower    follower

	// seen says that the client has attached, and inView is the pane that it last showed.
	seen   bool
	inView tmuxsvc.Pane
	// requestPending says that nobody has taken a pane that the agent handed off.
	requestPending bool
	// previousFocus maps a pane that we selected to those that were selected before.
	previousFocus map[tmuxsvc.PaneID][]tmuxsvc.Pane
}

// serve handles input and refreshes until the person detaches or the client exits.
func (s *attachment) serve(ctx context.Context, holdsChanged <-chan struct{}) {
	ticker := newRefreshTicker()
	defer ticker.Stop()
	var keyOverdue <-chan time.Time
	for {
		select {
		case input, open := <-s.relay.typed:
			if open && s.questions.take(ctx, input) {
				continue
			}
			if !open || !s.handle(ctx, s.keyboard.read(input)) {
				return
			}
			keyOverdue = nil
			if s.keyboard.undecided() {
				keyOverdue = time.After(escapeTimeout)
			}
		case <-keyOverdue:
			if !s.handle(ctx, s.keyboard.flush()) {
				return
			}
		case <-s.relay.drew:
			ticker.speedUp()
		case <-s.relay.resized:
			s.relay.copySize()
			s.questions.draw()
		case <-s.questions.arming:
			s.questions.arm()
		// A refresh fails if a pane has just closed, which the next one corrects, or
		// if the server has exited, which ends the client.
		case <-holdsChanged:
			_, _ = s.refresh(ctx)
		case <-ticker.C:
			ticker.ticked()
			if _, _ = s.refresh(ctx); s.seen {
				s.questions.update()
			}
		case <-s.relay.ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *attachment) refresh(ctx context.Context) (snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, tmuxTimeout)
	defer cancel()
	now, err := s.readSnapshot(ctx)
	if err != nil {
		return now, err
	}
	s.requestPending = false
	for _, h := range now.holds {
		s.requestPending = s.requestPending || !h.Taken
	}
	viewer, pane, attached := s.locate(now)
	if s.status != nil {
		if err = s.status.show(ctx, now); err == nil && attached {
			err = s.follow(ctx, now, viewer)
		}
		return now, err
	}
	if message := summary(now, pane, s.readOnly); attached && message != s.lastMessage {
		if err = s.Tmux.ShowMessage(ctx, viewer, message); err == nil {
			s.lastMessage = message
		}
	}
	return now, err
}

// locate finds our client and the pane that it shows.
func (s *attachment) locate(now snapshot) (tmuxsvc.Client, tmuxsvc.Pane, bool) {
	i := slices.IndexFunc(now.viewers, func(v tmuxsvc.Viewer) bool {
		return s.relay != nil && int64(v.PID) == s.relay.pid.Load()
	})
	if i < 0 {
		return tmuxsvc.Client{}, tmuxsvc.Pane{}, false
	}
	v := now.viewers[i]
	pane, found := now.pane(func(p tmuxsvc.Pane) bool { return p.ID == v.Pane && p.Session == v.Session })
	s.seen, s.inView = true, pane
	return v.Client, pane, found
}

// handle acts on input. It returns false to detach.
func (s *attachment) handle(ctx context.Context, input iter.Seq2[keyKind, []byte]) bool {
	for kind, piece := range input {
		s.follower.notice(kind, piece, s.readOnly)
		switch {
		case s.readOnly && kind == detach:
			return false
		case s.readOnly:
			if kind.browses() {
				s.act(ctx, func(ctx context.Context, v keyContext) error { return s.browse(ctx, kind, v) })
			}
		case kind == toggleHold:
			s.act(ctx, s.toggleHold)
		default:
			if kind == typing && s.requestPending {
				s.act(ctx, s.takeRequested)
			}
			s.relay.send(piece)
		}
	}
	return true
}

// keyContext is the server's state, the person's client and its pane when a key was pressed.
type keyContext struct {
	snapshot
	client tmuxsvc.Client
	pane   tmuxsvc.Pane
}

// act calls do for the pane in view, and shows any error. It does nothing for a
// client that is not attached, such as that of `tmux ls`.
func (s *attachment) act(ctx context.Context, do func(context.Context, keyContext) error) {
	ctx, cancel := context.WithTimeout(ctx, tmuxTimeout)
	defer cancel()
	now, err := s.readSnapshot(ctx)
	client, pane, attached := s.locate(now)
	if err == nil && attached {
		err = do(ctx, keyContext{now, client, pane})
	}
	if err != nil {
		_ = s.Tmux.ShowMessage(ctx, client, "tmux-mcp: "+err.Error())
	}
}

// toggleHold hands back the pane in view if it is the person's. If not, it takes
// the pane that the agent is asking about, or else this one.
func (s *attachment) toggleHold(ctx context.Context, v keyContext) error {
	if _, held := v.holds.On(v.pane); held {
		if v.pane.InMode {
			_ = s.Tmux.ExitMode(ctx, v.pane.ID) // hand the pane back even if this fails
		}
		s.unfocus(ctx, v.pane.ID)
		s.follower.paused = false
		return s.Holds.Return(v.pane)
	}
	pane, asked := v.firstRequest()
	if !asked {
		return s.Holds.Take(v.pane)
	}
	if err := s.Holds.Take(pane); err != nil {
		return err
	}
	if err := s.focus(ctx, v.snapshot, pane); err != nil {
		return err
	}
	return s.Tmux.Switch(ctx, v.client, pane.Session)
}

// takeRequested takes a pane that the agent asked for, as the person starts to type in it.
func (s *attachment) takeRequested(_ context.Context, v keyContext) error {
	if h, held := v.holds.On(v.pane); held && !h.Taken {
		return s.Holds.Take(v.pane)
	}
	return nil
}

// browse scrolls or switches session for a read-only client, whose keys never reach tmux.
func (s *attachment) browse(ctx context.Context, kind keyKind, v keyContext) error {
	if kind == nextSession {
		return s.Tmux.NextSession(ctx, v.client)
	}
	const overlap = 3 // the status lines, and one row of the previous page
	page := max(1, min(v.pane.Height, v.client.Height)-overlap)
	rows := map[keyKind]int{wheelUp: wheelRows, wheelDown: -wheelRows, pageUp: page, pageDown: -page}[kind]
	return s.Tmux.Scroll(ctx, v.pane, rows)
}

// focus selects a pane until [attachment.unfocus]. To the agent, a session's name
// stands for its selected pane, so the selection has to be put back.
func (s *attachment) focus(ctx context.Context, now snapshot, pane tmuxsvc.Pane) error {
	inWindow, _ := now.pane(func(p tmuxsvc.Pane) bool { return p.Session == pane.Session && p.Window == pane.Window && p.Active })
	inSession, _ := now.pane(func(p tmuxsvc.Pane) bool { return p.Session == pane.Session && p.WindowActive && p.Active })
	if inSession.ID == pane.ID {
		return nil
	}
	if s.previousFocus == nil {
		s.previousFocus = map[tmuxsvc.PaneID][]tmuxsvc.Pane{}
	}
	s.previousFocus[pane.ID] = []tmuxsvc.Pane{inWindow, inSession}
	return s.Tmux.Focus(ctx, pane)
}

func (s *attachment) unfocus(ctx context.Context, pane tmuxsvc.PaneID) {
	for _, before := range s.previousFocus[pane] {
		_ = s.Tmux.Focus(ctx, before) // it may have closed
	}
	delete(s.previousFocus, pane)
}

// leave restores the selection, exits copy-mode, and prints the panes that are still held.
func (s *attachment) leave(ctx context.Context, w io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, tmuxTimeout)
	defer cancel()
	for pane := range s.previousFocus {
		s.unfocus(ctx, pane)
	}
	now, err := s.readSnapshot(ctx)
	if err != nil {
		return
	}
	if s.Sandbox != nil {
		s.stopFollowing(ctx, now)
	}
	others := slices.ContainsFunc(now.viewers, func(v tmuxsvc.Viewer) bool {
		return v.Pane == s.inView.ID && int64(v.PID) != s.relay.pid.Load()
	})
	if s.Sandbox != nil && s.seen && !others {
		_ = s.Tmux.ExitMode(ctx, s.inView.ID) // it may have closed
	}
	for _, h := range now.holds {
		fmt.Fprintf(w, "The agent cannot use pane %s until someone attaches and presses %s there.\n", h.Pane, holdKeyName)
		if h.Message != "" {
			fmt.Fprintf(w, "It asks: %s\n", oneLine(h.Message))
		}
	}
}
