package tracking

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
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

// Wait waits for a command, which any process may have submitted.
func (s *Server) Wait(ctx context.Context, id ID, opts WaitOptions) (Command, error) {
	j, rec, err := s.follow(ctx, id)
	if j == nil {
		return s.tracker.store.NoteDeletedOutput(rec), err
	}
	return j.wait(ctx, opts, func(rec *store.Record) bool { return opts.UntilStart && rec.Status != Queued })
}

// cancelTimeout is longer than a takeover and all the steps of a cancellation.
const cancelTimeout = 15 * time.Second

// Cancel removes a queued command, or interrupts a running one and waits a moment
// for it to end. With force it goes on to SIGTERM and SIGKILL.
func (s *Server) Cancel(ctx context.Context, id ID, force bool) (Command, error) {
	j, rec, err := s.follow(ctx, id)
	if err == nil && rec.Untracked && !rec.Status.Final() {
		return s.cancelUntracked(ctx, rec)
	} else if j == nil {
		return rec.Command, err
	}
	// The driver acts on the request, in whichever process it is.
	request := time.Now().UnixNano()
	_, _ = j.update(store.Record{CancelAsked: true, CancelForce: force, CancelRequest: request}) // on a full disk, it holds in this process
	return j.wait(ctx, WaitOptions{Timeout: cancelTimeout}, func(rec *store.Record) bool { return rec.CancelDone >= request })
}

// askingContext limits a wait's queries to tmux, so that a suspended tmux server cannot delay
// the wait far past its timeout.
func askingContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	const atLeast, grace = 750 * time.Millisecond, 250 * time.Millisecond
	return context.WithTimeout(ctx, max(timeout, atLeast)+grace)
}

// wait observes the command until it ends, enough returns true for its record, or a condition
// in opts is met.
func (j *job) wait(ctx context.Context, opts WaitOptions, enough func(*store.Record) bool) (cmd Command, err error) {
	s, deadline, samples := j.server, time.Now().Add(opts.Timeout), newSampler()
	asking, cancel := askingContext(ctx, opts.Timeout)
	defer cancel()
	waitErr := waitFor(ctx, func(next *wakeup) bool {
		next.record, next.other, next.at = j.changed.Next(), s.ctx.Done(), deadline
		rec, isNew := j.record(), false
		switch {
		case rec.Status.Final():
			cmd = s.tracker.store.NoteDeletedOutput(rec)
		case s.ctx.Err() != nil:
			cmd, err = rec.Command, ErrClosed
		case enough(&rec), passed(deadline):
			cmd = j.present(asking, opts)
		case rec.Status == Running && opts.UntilInput:
			got, taken := samples.take(asking, j.pane, waitSamplePause, next)
			cmd = rec.Command
			if taken {
				cmd, isNew = j.atPrompt(asking, got, true)
			}
			return isNew
		default:
			cmd = rec.Command
			return false
		}
		return true
	})
	if waitErr != nil {
		return cmd, waitErr
	}
	return cmd, err
}

// present returns the command as it is now.
func (j *job) present(ctx context.Context, opts WaitOptions) Command {
	j.refresh(ctx)
	switch rec := j.record(); {
	case rec.Status == Running && !opts.UntilStart:
		cmd, _ := j.atPrompt(ctx, j.pane.sample(ctx), opts.UntilInput)
		return cmd
	case rec.Status == Queued && opts.Timeout > 0:
		if s := j.pane.sample(ctx); s.waiting >= prompt.Asking && s.kind == prompt.NoShell {
			rec.Notes = []string{fmt.Sprintf("It cannot start while %s waits for input in the pane: read the pane, and answer or end that.", s.program)}
		}
		return rec.Command
	default:
		return rec.Command
	}
}

// atPrompt returns the command, with status WaitingForInput if the sample shows a prompt.
// isNew and remember are as for [job.isNewPrompt].
func (j *job) atPrompt(ctx context.Context, s sample, remember bool) (cmd Command, isNew bool) {
	inShell := s.kind != prompt.NoShell
	waits := s.waiting >= prompt.Listening || inShell
	// The output must hold the prompt before that is reported.
	stored := waits && j.refresh(ctx)
	v, rec := j.pane.snapshot(j.id), j.record()
	running := rec.Status == Running && v.began(&rec) && v.span.Outcome == shell.Unfinished
	// In these two cases the command has ended, and its driver is about to record that.
	ownShell := s.kind == prompt.Replaced || s.kind == prompt.HooksRemoved
	if !stored || !running || ownShell || s.id != v.promptID() {
		return rec.Command, false
	}
	cmd = rec.Command
	cmd.Status, cmd.Certain = WaitingForInput, s.waiting == prompt.Reading
	if inShell {
		cmd.Notes = append(slices.Clip(cmd.Notes), "A shell is at its prompt. Commands for this pane run in it until it exits.")
	}
	if s.waiting == prompt.Listening {
		s.id = promptID{printed: -1} // there is no prompt to tell the next by, so report only the first
	}
	return cmd, j.isNewPrompt(s.id, remember)
}
