package tracking

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/ttyprobe"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lease"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lifecycle"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

const (
	// ignoredAfter is how long a shell may show no sign of a command that it was sent.
	ignoredAfter = 500 * time.Millisecond
	// idleSamplePause is the longest interval between samples of a command that prints nothing.
	idleSamplePause = 5 * time.Second
)

// driver runs one command to completion: it turns what it observes into events for
// [lifecycle.Step], and carries out the actions (actions.go). Once a tracked command is
// queued, nothing else changes its recorded status or sends input for it.
//
// A driver that is suspended is replaced. When it resumes it can do no harm: the
// record refuses its changes, tmux refuses its input, and its output file is a copy.
type driver struct {
	job    *job
	server *Server
	pane   *pane
	// name identifies this driver in [store.Record.Driver].
	name  string
	lease *lease.Lease
	state lifecycle.State

	// rec, view and sample are what the last event was made from.
	rec     store.Record
	view    snapshot
	sample  sample
	sampler sampler

	// ahead is the command that must reach the shell before this one, and waited says
	// that this one was not sent at once.
	ahead  ID
	waited bool
	sentAt time.Time
	// output is nil, and monitor too, until the command is sent.
	output  *collector
	monitor func(Status) Observed
	// cancelRequest is the last request that became an event, and cancelDue the cancel timer.
	cancelRequest int64
	cancelDue     time.Time
}

func newDriverName() string { return rand.Text()[:8] }

func (j *job) newDriver(name string, held *lease.Lease, ahead ID) *driver {
	return &driver{job: j, server: j.server, pane: j.pane, name: name, lease: held, rec: j.record(), ahead: ahead, sampler: newSampler()}
}

// takeOver returns a driver in place of the named one, or nil if another process was quicker.
func (j *job) takeOver(previous string, suspended bool) *driver {
	s, name, held := j.server, newDriverName(), lease.Share(j.file.Path())
	rec, _ := j.update(store.Record{Driver: name, By: previous}) // on a full disk, it holds in this process
	if rec.Driver != name {
		held.Release()
		return nil
	}
	j.mu.Lock()
	j.upToDate = false
	j.mu.Unlock()
	d := j.newDriver(name, held, s.previous(rec))
	d.cancelRequest = rec.CancelDone
	if rec.Status == Running {
		d.state.Phase, d.sentAt, d.output = lifecycle.Sent, time.Now(), newCollector(d, rec)
		if suspended {
			d.output.file.Replace(name, func() bool { return j.record().Driver == name })
		} else {
			d.output.file.Reopen()
		}
	}
	if suspended {
		_ = waitFor(s.ctx, func(next *wakeup) bool { // once the server is closed, the driver does nothing
			next.at = time.Now().Add(recheckEvery)
			err := s.tmux.Revoke(s.ctx, rec.Pane, previous)
			return err == nil || isGone(err)
		})
	}
	_ = j.pane.spool.CatchUp(s.ctx) // if the host is down, the driver waits for it
	return d
}

// run drives the command until it ends, another driver takes over or the server is closed.
func (d *driver) run() {
	defer d.lease.Release()
	defer d.pane.hold()()
	ctx := d.server.ctx
	d.waited = true
	d.followAhead(ctx)
	_ = waitFor(ctx, func(next *wakeup) bool { // the command goes on without us
		defer d.job.beginPass()()
		for d.state.Phase != lifecycle.Done {
			*next = wakeup{record: d.job.changed.Next()}
			d.rec = d.job.record()
			if d.rec.Driver != d.name || d.rec.Status.Final() || ctx.Err() != nil {
				break
			}
			event := d.observe(ctx, next)
			if event.Kind == lifecycle.None {
				return false
			}
			d.handle(ctx, event)
		}
		return true
	})
	if d.output != nil {
		d.output.file.Close()
	}
}

// followAhead follows the previous command in the queue, so that it gets a new driver if the
// process that drove it has exited.
func (d *driver) followAhead(ctx context.Context) {
	p := d.pane
	p.mu.Lock()
	ours := p.lastQueued == d.ahead
	p.lastQueued = d.job.id
	p.mu.Unlock()
	if !ours && d.ahead != "" {
		_, _, _ = d.server.follow(ctx, d.ahead)
	}
}

// handle gives the state machine an event, and any that its actions lead to.
func (d *driver) handle(ctx context.Context, event lifecycle.Event) {
	for event.Kind != lifecycle.None && d.server.ctx.Err() == nil {
		var actions []lifecycle.Action
		d.state, actions = lifecycle.Step(d.state, event)
		event = lifecycle.Event{}
		for _, action := range actions {
			event = cmp.Or(d.perform(ctx, action), event)
		}
	}
}

func failed(err error) lifecycle.Event {
	return lifecycle.Event{Kind: lifecycle.Failed, Reason: err.Error()}
}

func event(kind lifecycle.EventKind) lifecycle.Event { return lifecycle.Event{Kind: kind} }

// observe returns the next event or, if there is none yet, says when to look again.
func (d *driver) observe(ctx context.Context, next *wakeup) lifecycle.Event {
	if d.state.Phase != lifecycle.Queued {
		return d.observeSent(ctx, next)
	}
	e := d.observeQueued(d.job.whileQueued, next)
	if d.job.record().CancelAsked { // which may also be why that failed
		return event(lifecycle.CancelRequested)
	}
	return e
}

func (d *driver) observeQueued(ctx context.Context, next *wakeup) lifecycle.Event {
	p := d.pane
	first, err := d.isFirst(ctx, next)
	if turn := d.server.cfg.Turn; first && turn != nil {
		err = turn(ctx, p.id)
	}
	if err != nil {
		return failed(err)
	} else if !first {
		return event(lifecycle.None)
	}
	d.view = p.snapshot("")
	v := &d.view
	next.output = v.changed
	switch {
	case v.ended(), v.Failed.Status != nil:
		if err := p.whyEnded(ctx, v); !errors.Is(err, spool.ErrPipeClosed) {
			return failed(err)
		}
		return event(lifecycle.PipeClosed)
	case p.atPrompt(v):
		return event(lifecycle.ShellFree)
	case !d.takeSample(ctx, recheckEvery, next):
		return event(lifecycle.None)
	}
	lineOpen := v.shell.Phase == shell.Continuing && v.shell.Command == "" && !p.lineEntered(v)
	switch kind := d.sample.kind; {
	case kind == prompt.Hooked:
		return event(lifecycle.ShellFree)
	case kind == prompt.NoShell && lineOpen && d.sample.waiting >= prompt.Listening:
		return event(lifecycle.LineOpen)
	case kind == prompt.Replaced, kind == prompt.HooksRemoved:
		// The driver of the command that did this has yet to find its end.
		if running, _, _ := d.server.follow(ctx, ID(v.shell.Command)); running != nil {
			next.other = running.changed.Next()
			return event(lifecycle.None)
		}
	}
	return lifecycle.Event{Kind: lifecycle.Quiet, Prompt: d.sample.kind}
}

// isFirst reports whether the commands ahead have reached the shell, or never will. It does
// not check that the pane is free again: the shell's markers show that.
func (d *driver) isFirst(ctx context.Context, next *wakeup) (bool, error) {
	for d.ahead != "" {
		ahead, rec, err := d.server.follow(ctx, d.ahead)
		if ahead != nil {
			next.other = ahead.changed.Next()
			rec = ahead.record()
		}
		switch {
		case errors.Is(err, ErrUnknown):
			d.ahead = ""
		case err != nil:
			return false, err
		case rec.Status == Queued:
			return false, nil
		case rec.Started.IsZero(): // it left the queue without running
			d.ahead = d.server.previous(rec)
		case rec.Status.Final():
			d.ahead = ""
		default:
			if v := d.pane.snapshot(d.ahead); !v.span.Seen {
				next.output = v.changed
				return false, nil
			}
			d.ahead = ""
		}
	}
	return true, nil
}

func (d *driver) observeSent(ctx context.Context, next *wakeup) lifecycle.Event {
	d.view = d.pane.snapshot(d.job.id)
	v, sent := &d.view, d.state.Phase == lifecycle.Sent
	next.output = v.changed
	next.by(d.cancelDue)
	if !v.span.Seen && v.Forgotten > d.rec.SentAt {
		return failed(errors.New("no process followed the command until too many others had run in its pane"))
	}
	if err := d.output.advance(v); err != nil {
		return failed(fmt.Errorf("the pane's output cannot be read: %w", err))
	}
	switch {
	case v.span.Outcome != shell.Unfinished:
		return lifecycle.Event{Kind: lifecycle.Ended, Ending: d.ending(v.span)}
	case v.GapAt >= d.rec.SentAt, v.err != nil:
		return failed(d.pane.whyEnded(ctx, v))
	case v.shell.Phase == shell.Continuing && ID(v.shell.Command) == d.job.id:
		return event(lifecycle.Incomplete)
	case sent && v.began(&d.rec):
		return lifecycle.Event{Kind: lifecycle.Began, QuietFor: v.quietFor()}
	}
	d.output.storePending()
	switch {
	case d.rec.CancelRequest != d.cancelRequest:
		d.cancelRequest = d.rec.CancelRequest
		return lifecycle.Event{Kind: lifecycle.CancelRequested, Force: d.rec.CancelForce, Age: time.Since(d.rec.Started), QuietFor: v.quietFor()}
	case !d.cancelDue.IsZero() && passed(d.cancelDue):
		d.cancelDue = time.Time{}
		return lifecycle.Event{Kind: lifecycle.CancelDue, Job: d.foregroundJob()}
	case sent:
		return d.observeIgnored(ctx, next)
	}
	return d.observeQuiet(ctx, next)
}

// began reports whether a command's output has begun, for a snapshot taken with its id.
func (v *snapshot) began(rec *store.Record) bool { return v.span.Start != 0 || v.oldest > rec.SentAt }

// takeSample samples the pane if that is due. It reports whether the sample is conclusive, and
// is of the same prompt as d.view.
func (d *driver) takeSample(ctx context.Context, longest time.Duration, next *wakeup) (ok bool) {
	d.sampler.hurry(&d.view)
	d.sample, ok = d.sampler.take(ctx, d.pane, longest, next)
	return ok && d.sample.retryIn == 0 && d.sample.id == d.view.promptID()
}

func (d *driver) observeIgnored(ctx context.Context, next *wakeup) lifecycle.Event {
	if !d.takeSample(ctx, ignoredAfter/2, next) || d.sample.kind == prompt.NoShell || d.view.span.Seen {
		return event(lifecycle.None)
	}
	// A shell that we cannot see may only be slow, and the command would then read our hooks.
	mayBeSlow := d.sample.fg.Input == ttyprobe.Unknown && d.view.quietFor() < drainTimeout
	if time.Since(d.sentAt) < ignoredAfter || mayBeSlow || d.pane.spool.CatchUp(ctx) != nil {
		return event(lifecycle.None)
	}
	return event(lifecycle.Ignored)
}

func (d *driver) observeQuiet(ctx context.Context, next *wakeup) lifecycle.Event {
	v := &d.view
	switch {
	case !d.takeSample(ctx, idleSamplePause, next):
		return event(lifecycle.None)
	case !v.span.Seen && d.sample.kind == prompt.Hooked:
		return failed(errors.New("the command's start and end were dropped from the pane's spool before any process read them"))
	case ID(v.shell.Command) != d.job.id:
		return event(lifecycle.None) // a shell that it started has the terminal
	}
	e := lifecycle.Event{Kind: lifecycle.Quiet, Prompt: d.sample.kind, QuietFor: v.quietFor()}
	if span := v.span; e.Prompt == prompt.HooksRemoved && span.PromptStatus != nil {
		span.Outcome, span.Status = shell.Returned, *span.PromptStatus
		e.Ending = d.ending(span)
	}
	return e
}

func (d *driver) ending(span shell.Span) *lifecycle.Ending {
	v := &d.view
	return &lifecycle.Ending{
		Span: span, Fish: v.shell.Family == shell.Fish, Tail: d.output.tail(v), CancelAsked: d.job.record().CancelAsked,
		Interrupted: v.typed.interruptedAt >= d.rec.SentAt, InRead: v.typed.interruptedRead,
	}
}

func (d *driver) foregroundJob() lifecycle.Job {
	fg, _ := d.pane.foreground()
	sh := &d.view.shell
	inFishRead := sh.ReadAt != 0 && fg.Leader == sh.PID
	return lifecycle.Job{
		Leader: fg.Leader, Asking: fg.Input == ttyprobe.Reading || inFishRead,
		Printed: d.output.file.HasText(), Over: d.view.span.OutputLimit != 0, Trapped: shell.TrapsInterrupt(d.rec.Text),
	}
}
