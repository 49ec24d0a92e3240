package tracking

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lease"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lifecycle"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// Request is a command to run.
type Request struct {
	// ID is the id to give it, in lower case. Empty means a new one.
	ID   ID
	Text string
	// SuppressHistory asks the shell, with a leading space, not to remember it.
	SuppressHistory bool
	// Subshell keeps its cd, export and exit from reaching the pane's shell.
	Subshell bool
	// Suffix is shell text, such as a redirection, that is run after Text and is not reported with it.
	Suffix string
	// Untracked only records the command, which the caller types. It never ends.
	Untracked bool
	// RefuseBusy refuses to queue behind a program that is not a tracked command.
	RefuseBusy bool
	// QueueAtPrompt queues behind a tracked command even while that waits for input.
	QueueAtPrompt bool
	// Label is kept with the record, for the caller's own use.
	Label string
}

// Check refuses a request that could not be run or recorded, whatever the pane.
func (t *Tracker) Check(req Request) error {
	badID := !req.ID.Valid() || strings.ToLower(string(req.ID)) != string(req.ID)
	switch limit := t.opts.MaxCommandBytes; {
	case req.ID != "" && badID:
		return fmt.Errorf("%.60q cannot be a command's id", req.ID)
	case int64(len(req.Text)) > limit:
		return fmt.Errorf("the command is %d bytes, and the limit is %d (TMUX_MCP_MAX_COMMAND): put it in a file and run that", len(req.Text), limit)
	case strings.Contains(req.Text, "\x00"):
		return errors.New(`a shell cannot take a NUL character in a command: write it as an escape, as in printf '\0'`)
	}
	return nil
}

// Submit hands a command to the pane's shell, or queues it if that is busy. info is the pane's
// current state, from tmux. If the pane holds a program that waits for input, the error is a
// [*BusyError].
func (s *Server) Submit(ctx context.Context, info tmuxsvc.Pane, req Request) (Command, error) {
	if err := s.tracker.Check(req); err != nil {
		return Command{}, err
	}
	rec := s.newRecord(info, req)
	if req.Untracked {
		return s.recordUntracked(rec, info)
	}
	p, v, err := s.open(ctx, info)
	if err != nil {
		return Command{}, err
	}
	v, nested := p.awaitPrompt(ctx, v), false
	if err := p.startError(&v); err != nil {
		return Command{}, err
	} else if !p.atPrompt(&v) {
		nested, err = p.admit(ctx, req.RefuseBusy)
		queueAnyway := req.QueueAtPrompt && v.shell.Command != ""
		if err != nil && !queueAnyway {
			return Command{}, err
		}
	}
	d, err := s.enqueue(p, rec)
	if err != nil {
		return Command{}, fmt.Errorf("record the command: %w", err)
	}
	// If the shell is free, send the command before returning, so that later input arrives after it.
	d.view = p.snapshot(d.ahead)
	aheadSeen := d.ahead == "" || d.view.span.Seen
	if aheadSeen && p.atPrompt(&d.view) {
		d.handle(context.WithoutCancel(ctx), event(lifecycle.ShellFree))
	} else {
		_, _ = d.update(store.Record{After: d.ahead, Command: Command{Behind: d.behind(nested)}}) // the queue has the order too
	}
	cmd := d.rec.Command
	d.job.start(d)
	return cmd, nil
}

func (s *Server) newRecord(info tmuxsvc.Pane, req Request) store.Record {
	return store.Record{
		Command: Command{
			ID: cmp.Or(req.ID, store.NewID()), Server: s.cfg.Name, Pane: info.ID, Text: req.Text, Label: req.Label,
			Status: Queued, StartCwd: info.Cwd, Cwd: info.Cwd, Submitted: time.Now(),
		},
		SuppressHistory: req.SuppressHistory,
		Subshell:        req.Subshell,
		Suffix:          req.Suffix,
		OutputCap:       max(s.tracker.opts.MaxOutputBytes, store.MinOutputCap),
	}
}

// admit refuses a command for a pane that only a person, or raw input, can free.
// It reports whether the command will run in a shell that has yet to get hooks.
func (p *pane) admit(ctx context.Context, refuseBusy bool) (nested bool, err error) {
	v, info := p.awaitProgram(ctx), p.lastInfo()
	betweenCommands := v.shell.Hooked() && v.shell.Phase != shell.Running && !p.lineEntered(&v)
	if v.starting || betweenCommands {
		return false, nil
	}
	s := p.sample(ctx)
	if s.retryIn > 0 {
		// A quiet pane can be classified quickly. One that is printing is busy.
		p.await(ctx, prompt.QuietNeeded(s.fg), func(v *snapshot) bool { return v.printed != s.id.printed })
		s = p.sample(ctx)
	}
	// tmux names busybox's ash "busybox", and may have looked before the shell began.
	inShell := IsShell(info.Command) || IsShell(s.program)
	switch {
	case s.kind != prompt.NoShell, p.snapshot("").shell != v.shell:
		return s.kind == prompt.Unhooked, nil
	case s.waiting >= prompt.Asking:
	case inShell:
		return false, nil
	case info.AlternateScreen:
	case !v.shell.Hooked() && s.fg.Leader == info.PID: // no shell will come after it
	case refuseBusy && v.shell.Command == "":
	default:
		return false, nil
	}
	return false, &BusyError{Pane: p.id, Program: cmp.Or(s.program, info.Command)}
}

// awaitProgram waits for a new pane to exec its final program, so that tmux's fork or a
// wrapper is not mistaken for it.
func (p *pane) awaitProgram(ctx context.Context) (v snapshot) {
	pause := firstSamplePause / 2
	_ = waitFor(ctx, func(next *wakeup) bool { // the pane is then judged as it is
		v = p.snapshot("")
		if v.starting || v.shell.Hooked() || v.ended() {
			return true
		} else if pause >= firstSamplePause {
			p.verify(ctx)
		}
		next.output, next.at, pause = v.changed, time.Now().Add(pause), min(2*pause, waitSamplePause)
		info := p.lastInfo()
		fg, _ := p.foreground()
		return info.AlternateScreen || time.Since(p.firstSeen) >= prompt.StartupTimeout(fg, info.PID, info.Command)
	})
	return v
}

// keptInQueue is how many entries a queue's file keeps. An older command that still
// waits has the one before it in its record.
const keptInQueue = 1024

// enqueue records a command at the end of its pane's queue, and returns its driver.
func (s *Server) enqueue(p *pane, rec store.Record) (*driver, error) {
	rec.Key, rec.Driver = string(p.key), newDriverName()
	file, err := s.tracker.store.Create(rec)
	if err != nil {
		return nil, err
	}
	// Add the job before the queue entry, or a command that queues behind this one would add a duplicate.
	held := lease.Share(file.Path())
	j, _ := s.addJob(file, p)
	ahead, count, err := s.queue(p.key).Append(rec.ID)
	if err == nil {
		err = s.tracker.store.Publish(rec.ID)
	}
	d := j.newDriver(rec.Driver, held, ahead)
	if err != nil {
		d.handle(s.ctx, failed(err))
		j.start(d)
		return nil, err
	}
	if count%keptInQueue == 0 {
		seen := 0
		s.queue(p.key).Erase(func(ID) bool { seen++; return seen > keptInQueue })
	}
	s.tracker.opts.Observe(rec.Command)
	return d, nil
}

// behind returns the tracked command that a queued one has to wait for, if there is one.
func (d *driver) behind(nested bool) ID {
	unfinished := func(id ID) bool {
		rec, err := d.server.tracker.record(id)
		return err == nil && !rec.Status.Final()
	}
	if running := ID(d.view.shell.Command); !nested && unfinished(running) {
		return running
	} else if !d.view.span.Seen && unfinished(d.ahead) {
		return d.ahead
	}
	return ""
}
