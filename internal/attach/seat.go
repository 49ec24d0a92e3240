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
	// keyLimit is how long the start of an escape sequence waits for the rest.
	keyLimit = 500 * time.Millisecond
	// askLimit keeps a server that does not answer from freezing the keyboard.
	askLimit  = 5 * time.Second
	wheelRows = 5
)

// seat is one person's stay. Its methods run on one goroutine, so a key takes
// effect after what was typed before it, and before what follows.
type seat struct {
	Server
	readOnly bool
	relay    *relay
	keyboard keyboard
	// status is nil on someone's own tmux, where told is the last thing said instead.
	status *status
	told   string

	// seen says that the client has attached, and inView what it showed last.
	seen   bool
	inView tmuxsvc.Pane
	// unanswered says that the agent waits for a person who has not come yet.
	unanswered bool
	// displaced maps a pane that we selected to those that were selected before.
	displaced map[tmuxsvc.PaneID][]tmuxsvc.Pane
}

// attend serves the person until they or the client have gone.
func (s *seat) attend(ctx context.Context, holdsChanged <-chan struct{}) {
	pace := newPace()
	defer pace.Stop()
	var keyOverdue <-chan time.Time
	for {
		select {
		case input, open := <-s.relay.typed:
			if !open || !s.handle(ctx, s.keyboard.read(input)) {
				return
			}
			if keyOverdue = nil; s.keyboard.undecided() {
				keyOverdue = time.After(keyLimit)
			}
		case <-keyOverdue:
			if !s.handle(ctx, s.keyboard.flush()) {
				return
			}
		case <-s.relay.drew:
			pace.stir()
		case <-s.relay.resized:
			s.relay.copySize()
		// A failure is a pane that has just closed, which the next round sees, or
		// the end of the server, which ends the client.
		case <-holdsChanged:
			_, _ = s.refresh(ctx)
		case <-pace.C:
			pace.ticked()
			_, _ = s.refresh(ctx)
		case <-s.relay.ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *seat) refresh(ctx context.Context) (scene, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	now, err := s.look(ctx)
	if err != nil {
		return now, err
	}
	s.unanswered = false
	for _, h := range now.holds {
		s.unanswered = s.unanswered || !h.Taken
	}
	viewer, pane, attached := s.locate(now)
	if s.status != nil {
		return now, s.status.show(ctx, now)
	}
	if news := summary(now, pane, s.readOnly); attached && news != s.told {
		if err = s.Tmux.Tell(ctx, viewer, news); err == nil {
			s.told = news
		}
	}
	return now, err
}

// locate finds our client and the pane that it shows.
func (s *seat) locate(now scene) (tmuxsvc.Client, tmuxsvc.Pane, bool) {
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

// handle acts on input, and reports whether the person stays.
func (s *seat) handle(ctx context.Context, input iter.Seq2[intent, []byte]) bool {
	for meaning, piece := range input {
		switch {
		case s.readOnly && meaning == detach:
			return false
		case s.readOnly:
			if meaning.browses() {
				s.act(ctx, func(ctx context.Context, v view) error { return s.browse(ctx, meaning, v) })
			}
		case meaning == turn:
			s.act(ctx, s.takeTurn)
		default:
			if meaning == typing && s.unanswered {
				s.act(ctx, s.answer)
			}
			s.relay.send(piece)
		}
	}
	return true
}

// view is what the person had before them as they pressed a key.
type view struct {
	scene
	client tmuxsvc.Client
	pane   tmuxsvc.Pane
}

// act does something to the pane in view. Input to a client that is not
// attached, such as that of `tmux ls`, means nothing.
func (s *seat) act(ctx context.Context, do func(context.Context, view) error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	now, err := s.look(ctx)
	client, pane, attached := s.locate(now)
	if err == nil && attached {
		err = do(ctx, view{now, client, pane})
	}
	if err != nil {
		_ = s.Tmux.Tell(ctx, client, "tmux-mcp: "+err.Error())
	}
}

// takeTurn hands back the pane in view if it is the person's. If not, it takes
// the pane that the agent is asking about, or else this one.
func (s *seat) takeTurn(ctx context.Context, v view) error {
	if _, held := v.holds.On(v.pane); held {
		if v.pane.InMode {
			_ = s.Tmux.ExitMode(ctx, v.pane.ID) // the turn matters more
		}
		s.unfocus(ctx, v.pane.ID)
		return s.Holds.Return(v.pane)
	}
	pane, asked := v.firstRequest()
	if !asked {
		return s.Holds.Take(v.pane)
	}
	if err := s.Holds.Take(pane); err != nil {
		return err
	}
	if err := s.focus(ctx, v.scene, pane); err != nil {
		return err
	}
	return s.Tmux.Switch(ctx, v.client, pane.Session)
}

// answer takes a pane that the agent asked for, as the person starts to type in it.
func (s *seat) answer(_ context.Context, v view) error {
	if h, held := v.holds.On(v.pane); held && !h.Taken {
		return s.Holds.Take(v.pane)
	}
	return nil
}

// browse does for a read-only person what their keys cannot.
func (s *seat) browse(ctx context.Context, meaning intent, v view) error {
	if meaning == nextSession {
		return s.Tmux.NextSession(ctx, v.client)
	}
	const overlap = 3 // the status lines, and a row to keep one's place by
	page := max(1, min(v.pane.Height, v.client.Height)-overlap)
	rows := map[intent]int{wheelUp: wheelRows, wheelDown: -wheelRows, pageUp: page, pageDown: -page}[meaning]
	return s.Tmux.Scroll(ctx, v.pane, rows)
}

// focus selects a pane until [seat.unfocus]. To the agent, a session's name
// stands for its selected pane, so the selection has to be put back.
func (s *seat) focus(ctx context.Context, now scene, pane tmuxsvc.Pane) error {
	inWindow, _ := now.pane(func(p tmuxsvc.Pane) bool { return p.Session == pane.Session && p.Window == pane.Window && p.Active })
	inSession, _ := now.pane(func(p tmuxsvc.Pane) bool { return p.Session == pane.Session && p.WindowActive && p.Active })
	if inSession.ID == pane.ID {
		return nil
	}
	if s.displaced == nil {
		s.displaced = map[tmuxsvc.PaneID][]tmuxsvc.Pane{}
	}
	s.displaced[pane.ID] = []tmuxsvc.Pane{inWindow, inSession}
	return s.Tmux.Focus(ctx, pane)
}

func (s *seat) unfocus(ctx context.Context, pane tmuxsvc.PaneID) {
	for _, before := range s.displaced[pane] {
		_ = s.Tmux.Focus(ctx, before) // it may have closed
	}
	delete(s.displaced, pane)
}

// leave tidies up after the person, and says what still waits for them.
func (s *seat) leave(ctx context.Context, w io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	for pane := range s.displaced {
		s.unfocus(ctx, pane)
	}
	now, err := s.look(ctx)
	if err != nil {
		return
	}
	others := slices.ContainsFunc(now.viewers, func(v tmuxsvc.Viewer) bool {
		return v.Pane == s.inView.ID && int64(v.PID) != s.relay.pid.Load()
	})
	if s.Sandbox != nil && s.seen && !others {
		_ = s.Tmux.ExitMode(ctx, s.inView.ID) // it may have closed
	}
	for _, h := range now.holds {
		fmt.Fprintf(w, "The agent cannot use pane %s until someone attaches and presses %s there.\n", h.Pane, turnKeyName)
		if h.Message != "" {
			fmt.Fprintf(w, "It asks: %s\n", oneLine(h.Message))
		}
	}
}
