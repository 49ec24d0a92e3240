package tracking

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lifecycle"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// perform carries out an action, and returns the resulting event, if any. A failure to send
// input gives no event: a closed pane is detected from its spool, and any other failure is
// retried.
func (d *driver) perform(ctx context.Context, action lifecycle.Action) lifecycle.Event {
	switch action.Kind {
	case lifecycle.RecordStart:
		return d.recordStart(ctx)
	case lifecycle.Send:
		return d.send(ctx)
	case lifecycle.LoadHooks:
		return d.loadHooks(ctx)
	case lifecycle.PressFetchKey:
		d.pane.noteInput(typedInput{})
		_ = d.input(ctx, shell.FetchKey)
	case lifecycle.DiscardLine:
		_ = d.input(ctx, shell.Interrupt)
	case lifecycle.ReopenPipe:
		return d.reopenPipe(ctx)
	case lifecycle.Interrupt:
		d.pane.noteInterrupt()
		_ = d.input(ctx, shell.Interrupt)
	case lifecycle.Terminate, lifecycle.Kill, lifecycle.KillShell:
		d.signal(ctx, action.Kind)
	case lifecycle.SetCancelTimer:
		d.cancelDue = time.Now().Add(action.Delay)
	case lifecycle.CancelDone:
		_, _ = d.update(store.Record{CancelDone: d.cancelRequest})
	case lifecycle.Finish:
		d.finish(ctx, action.Result)
	}
	return event(lifecycle.None)
}

// update changes the record, unless another driver has taken over.
func (d *driver) update(change store.Record) (rec store.Record, err error) {
	change.By = d.name
	d.rec, err = d.job.update(change)
	return d.rec, err
}

// input writes bytes to the pane's terminal, unless another driver has taken over or a
// restarted tmux server has reused the pane's id.
func (d *driver) input(ctx context.Context, bytes string, files ...tmuxsvc.File) error {
	d.sampler = newSampler()
	return d.server.tmux.DeliverTagged(ctx, d.pane.id, string(d.pane.key), d.name, bytes, files...)
}

func (d *driver) recordStart(ctx context.Context) lifecycle.Event {
	p := d.pane
	if d.waited {
		p.verify(ctx) // the pane's size may have changed
		before := d.view.shell
		d.view = p.snapshot("")
		if d.view.shell != before {
			return event(lifecycle.None)
		}
	}
	info := p.lastInfo()
	cwd := cmp.Or(d.view.Cwd, info.Cwd)
	change := store.Record{
		Command: Command{Status: Running, Started: time.Now(), StartCwd: cwd, Cwd: cwd},
		SentAt:  d.view.scanned, Width: info.Width, Height: info.Height,
	}
	if !p.dir.Durable(p.key) {
		change.Notes = []string{"This pane's pipe-pane is not ours to use, so the result will not survive a restart of tmux-mcp."}
	}
	rec, err := d.update(change)
	if err != nil {
		return failed(fmt.Errorf("the command was not started, because that could not be recorded: %w", err))
	} else if rec.Status != Running || rec.Driver != d.name {
		return event(lifecycle.None)
	}
	d.output = newCollector(d, rec)
	if start := d.server.cfg.Monitor; start != nil {
		d.monitor = start(d.job.id, info.PID)
	}
	if journal := d.server.cfg.Journal; journal != nil {
		journal.Begin(d.job.id, info.PID)
	}
	return event(lifecycle.Started)
}

func (d *driver) send(ctx context.Context) lifecycle.Event {
	p, rec := d.pane, &d.rec
	command := shell.Command{ID: string(rec.ID), Text: rec.Text + rec.Suffix, SuppressHistory: rec.SuppressHistory, Subshell: rec.Subshell}
	delivery := d.view.shell.Deliver(command, p.dir.Base(p.key))
	files, err := p.dir.Stage(p.key, delivery)
	if err != nil {
		return failed(fmt.Errorf("the command could not be handed to the shell: %w", err))
	}
	p.noteInput(typedInput{tracked: true, atPrompt: true})
	d.sentAt = time.Now()
	_ = d.input(ctx, delivery.Input, files...)
	return event(lifecycle.None)
}

func (d *driver) reopenPipe(ctx context.Context) lifecycle.Event {
	info := d.pane.lastInfo()
	info.ID, info.Tag = d.pane.id, ""
	if _, _, err := d.server.open(ctx, info); err != nil {
		return failed(err)
	}
	return event(lifecycle.None)
}

// loadHooksTimeout is how long a shell has to answer. It allows for a remote or busy machine.
const loadHooksTimeout = 5 * time.Second

// loadHooks loads the hooks into the shell that the last sample found at its prompt.
func (d *driver) loadHooks(ctx context.Context) lifecycle.Event {
	p := d.pane
	before := p.snapshot("")
	if before.printed != d.sample.id.printed {
		return event(lifecycle.None)
	}
	var inputErr error
	ask := func(input string, answered func(*snapshot) bool) (ok bool) {
		inputErr = d.input(ctx, input)
		if inputErr == nil {
			d.view, ok = p.await(ctx, loadHooksTimeout, func(v *snapshot) bool { return v.ended() || answered(v) })
		}
		return ok
	}
	newShell := func(v *snapshot) bool { return v.shell.Hooked() && v.shell.Token != before.shell.Token }

	family, loaded := shell.FamilyOf(d.sample.program), false
	if family == "" { // it is behind ssh or the like
		if ask(shell.FamilyQuery(string(p.key), before.Hello.N+1), func(v *snapshot) bool { return v.Hello.N > before.Hello.N }) {
			family = shell.AnsweredFamily(d.view.Hello)
		}
	} else if p.dir.Reachable() {
		scripts, err := p.dir.Scripts()
		if err != nil {
			return failed(err)
		}
		loaded = ask(family.LoadHooks(scripts, p.dir.Base(p.key), p.lastInfo().PID), newShell)
		// The shell may be unable to read the hook files (another user or root directory). If it is
		// still at its prompt, type the hooks instead.
		if !loaded && p.sample(ctx).kind == prompt.NoShell {
			family = ""
		}
	}
	if !loaded && family != "" && inputErr == nil {
		loaded = ask(family.TypeHooks(string(p.key)), newShell)
	}
	if inputErr != nil || d.view.ended() {
		return event(lifecycle.None)
	} else if !loaded {
		return failed(fmt.Errorf("%s in pane %s looked like a shell at its prompt, but did not answer as one", d.sample.program, p.id))
	}
	p.await(ctx, ignoredAfter, func(v *snapshot) bool { return v.shell.Phase >= shell.Ready })
	d.view = p.snapshot(d.job.id)
	if d.view.span.Seen {
		return event(lifecycle.None)
	}
	return event(lifecycle.HooksLoaded)
}

func (d *driver) signal(ctx context.Context, kind lifecycle.ActionKind) {
	if !d.pane.dir.Reachable() {
		const quit = "\x1c" // Ctrl-\ is the strongest that we can do
		_ = d.input(ctx, quit)
		return
	}
	sig := paneSignal{name: "KILL", panePID: d.pane.lastInfo().PID, spared: d.view.shell.PID}
	if kind == lifecycle.Terminate {
		sig.name = "TERM"
	} else if kind == lifecycle.KillShell && d.view.shell.Launched { // no other would be restarted
		sig.also = d.view.shell.PID
	}
	_ = sig.send(ctx, d.server.cfg.Starter) // the command is then seen to run on
}

// finish completes the output and records the command's end.
func (d *driver) finish(ctx context.Context, result lifecycle.Result) {
	v := &d.view
	end := store.Record{Command: Command{Status: result.Status, ExitCode: result.ExitCode, Reason: result.Reason}}
	notes := result.Notes
	if d.monitor != nil {
		seen := d.monitor(result.Status)
		end.Limit, end.Blocked, end.Explanation = seen.Limit, seen.Blocked, seen.Explanation
	}
	if journal := d.server.cfg.Journal; journal != nil && d.output != nil {
		end.Changes = journal.End(ctx, d.job.id, d.pane.lastInfo().PID)
	}
	if out := d.output; out != nil {
		notes = append(notes, out.finish(v)...)
		end.Cwd, end.Incomplete, end.OutputBytes = v.span.Cwd, out.incomplete, out.file.Len()
		if end.Cwd == "" && end.ExitCode != nil && !v.shell.Far && d.pane.check(ctx) == nil {
			end.Cwd = d.pane.lastInfo().Cwd
		}
	}
	if len(notes) > 0 {
		end.Notes = slices.Concat(d.rec.Notes, notes)
	}
	end.Ended = time.Now()
	if end.Explanation == nil { // a cause that was seen beats one that is read from the output
		end.Explanation = d.explain(end.Command)
	}
	_, _ = d.update(end) // on a full disk, it holds in this process
	if out := d.output; out != nil && out.at/spool.SegmentBytes > d.rec.SentAt/spool.SegmentBytes {
		out.trimSpool()
	}
	d.server.tracker.pruneIfDue(d.job.id, min(end.OutputBytes, d.rec.OutputCap))
}

func (d *driver) explain(end Command) []string {
	if d.server.cfg.Explain == nil || end.ExitCode == nil || d.view.shell.Far {
		return nil
	}
	out, err := d.server.tracker.Output(d.job.id)
	if err != nil {
		return nil // whoever reads the output reports that
	}
	defer out.Close()
	cmd := d.rec.Command
	cmd.ExitCode, cmd.Cwd = end.ExitCode, end.Cwd
	return d.server.cfg.Explain(cmd, out)
}
