package tracking

import (
	"context"
	"fmt"
	"time"
)

// WaitOptions says what ends a wait, besides the command's end.
type WaitOptions struct {
	// Timeout ends only the waiting. With none, Wait reports the present state.
	Timeout time.Duration
	// UntilInput also returns, once for each prompt, when the command waits for input.
	UntilInput bool
	// UntilStart also returns when the command has left the queue.
	UntilStart bool
}

// settleLimit bounds the wait for a command that was just taken over to be read
// up to the present.
const settleLimit = 5 * time.Second

// Wait waits for a command, which any process may have submitted.
func (s *Server) Wait(ctx context.Context, id ID, opts WaitOptions) (Command, error) {
	j, rec, err := s.follow(ctx, id)
	if j == nil {
		return rec.Command, err
	}
	timeout := time.NewTimer(opts.Timeout)
	defer timeout.Stop()
	pace := newPace()
	defer pace.timer.Stop()
	for {
		rec, changed := j.current()
		switch {
		case rec.Status.Final(), opts.UntilStart && rec.Status != Queued:
			return rec.Command, nil
		case j.ctx.Err() != nil && s.ctx.Err() != nil:
			return rec.Command, ErrClosed
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
			<-j.ctx.Done()
		case <-ctx.Done():
			return rec.Command, context.Cause(ctx)
		case <-timeout.C:
			select {
			case <-j.settled:
			case <-time.After(settleLimit):
			}
			cmd, _ := s.sample(ctx, j, opts.UntilInput)
			if cmd.Status == Queued && opts.Timeout > 0 {
				cmd.Notes = j.pane.obstacle(ctx)
			}
			return cmd.Command, nil
		case <-pace.timer.C:
			cmd, fresh := s.sample(ctx, j, opts.UntilInput)
			if fresh && opts.UntilInput {
				return cmd.Command, nil
			}
			pace.next(cmd.activity, lastPause)
		}
	}
}

// obstacle names a program that holds up the queue and will not end by itself.
func (p *pane) obstacle(ctx context.Context) []string {
	if a := p.activity(ctx); a.attention >= asking && a.prompt == notAShell {
		return []string{fmt.Sprintf("It cannot start while %s waits for input in the pane: read the pane, and answer or end that.", a.program)}
	}
	return nil
}

// sampled is a command, with what its pane was seen to do.
type sampled struct {
	Command
	activity activity
}

// sample looks at a command's pane. It reports whether the command waits at a
// prompt that no wait has returned for; remember makes this the one that has.
func (s *Server) sample(ctx context.Context, j *job, remember bool) (cmd sampled, fresh bool) {
	rec, _ := j.current()
	if rec.Status != Running {
		return sampled{Command: rec.Command}, false
	}
	p := j.pane
	a := p.activity(ctx)
	v := p.look(j.id)
	rec, _ = j.current()
	cmd = sampled{rec.Command, a}
	begun := v.span.start != 0 || v.oldest > rec.SentAt
	if rec.Status != Running || !begun || v.span.outcome != unfinished || a.id != v.promptID() {
		return cmd, false
	}
	switch {
	case a.prompt == successorShell && v.shell.command == j.id:
		_ = p.adopt(ctx, a) // its first prompt ends the command
		return cmd, false
	case a.prompt == dormantShell:
		// The key finds nothing new to run, but puts the hooks back.
		p.noteTyping(typing{})
		_ = p.input(ctx, takeKey)
		return cmd, false
	case a.attention < listening && a.prompt == notAShell, !j.hasStored(v.printed):
		return cmd, false
	case a.attention == listening:
		a.id = promptID{printed: -1} // with no prompt to tell by, say so only once
	}
	cmd.Status, cmd.Certain = WaitingForInput, a.attention == reading
	if a.prompt != notAShell {
		cmd.Notes = append(cmd.Notes[:len(cmd.Notes):len(cmd.Notes)],
			"A shell is at its prompt. Commands for this pane run in it until it exits.")
	}
	return cmd, j.firstSight(a.id, remember)
}
