package tracking

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Request is a command to run.
type Request struct {
	// ID is the id to give it; empty means a new one.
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
	// Patient queues behind a tracked command even while that waits for input.
	Patient bool
	// Label is kept with the record, for the caller's own use.
	Label string
}

// Submit hands a command to the pane's shell, or queues it if that is busy.
// info is what tmux just said of the pane. If the pane holds a program that
// waits for input, the error is a [*BusyError].
func (s *Server) Submit(ctx context.Context, info tmuxsvc.Pane, req Request) (Command, error) {
	rec, err := s.newRecord(info, req)
	if err != nil {
		return Command{}, err
	}
	if req.Untracked {
		rec.Occupant = occupant{info.PID, info.Tag}
		return s.recordUntracked(rec)
	}
	p, v, err := s.open(ctx, info)
	if err != nil {
		return Command{}, err
	}
	nested := false
	if v = p.awaitPrompt(ctx, v); !p.atPrompt(&v) {
		if nested, err = p.admit(ctx, req.RefuseBusy); err != nil && (!req.Patient || v.shell.command == "") {
			return Command{}, err
		}
	}
	j, sh, err := s.enqueue(p, rec, nested)
	if err != nil {
		return Command{}, fmt.Errorf("record the command: %w", err)
	}
	rec, _ = j.current()
	s.tracker.opts.Observe(rec.Command)
	var monitor monitor
	if sh != nil {
		monitor = s.startMonitor()
		s.send(j, sh)
	}
	if !s.background(func() { s.drive(j, monitor) }) {
		s.release(j)
	}
	return rec.Command, nil
}

func (s *Server) newRecord(info tmuxsvc.Pane, req Request) (record, error) {
	id := req.ID
	if id == "" {
		id = newID()
	}
	switch limit := s.tracker.opts.MaxCommandBytes; {
	case !id.valid():
		return record{}, fmt.Errorf("%.60q cannot be a command's id", id)
	case int64(len(req.Text)) > limit:
		return record{}, fmt.Errorf("the command is %d bytes, and the limit is %d: put it in a file and run that", len(req.Text), limit)
	case strings.Contains(req.Text, "\x00"):
		return record{}, errors.New(`a shell cannot take a NUL character in a command: write it as an escape, as in printf '\0'`)
	}
	return record{
		Version: recordVersion,
		Command: Command{
			ID: id, Server: s.cfg.Name, Pane: info.ID, Text: req.Text, Label: req.Label,
			Status: Queued, StartCwd: info.Cwd, Cwd: info.Cwd, Submitted: time.Now(),
		},
		SuppressHistory: req.SuppressHistory,
		Subshell:        req.Subshell,
		Suffix:          req.Suffix,
		Untracked:       req.Untracked,
		OutputCap:       max(s.tracker.opts.MaxOutputBytes, minOutputCap),
	}, nil
}

func (s *Server) recordUntracked(rec record) (Command, error) {
	rec.Status, rec.Started = Running, rec.Submitted
	file, err := s.tracker.store.create(rec.ID, s.tracker.opts.Retention.begin(&rec))
	if err != nil {
		return Command{}, fmt.Errorf("record the command: %w", err)
	}
	s.tracker.opts.Observe(rec.Command)
	s.tracker.finished(rec.ID, 0)
	return rec.Command, file.Close()
}

// admit refuses a command for a pane that only a person, or raw input, can free.
// It reports whether the command will run in a shell that has yet to get hooks.
func (p *pane) admit(ctx context.Context, refuseBusy bool) (nested bool, err error) {
	p.awaitProgram(ctx)
	v, info := p.look(""), p.known()
	if v.starting || v.shell.token != "" && v.shell.phase != running && p.stillEditing(&v) {
		return false, nil
	}
	a := p.activity(ctx)
	if a.attention == unsettled {
		// A quiet pane can be judged in a moment, and a noisy one is at work.
		p.await(ctx, "", a.quietNeeded(), func(v *view) bool { return v.printed != a.id.printed })
		a = p.activity(ctx)
	}
	// tmux names busybox's ash "busybox", and may have looked before the shell began.
	inShell := IsShell(info.Command) || IsShell(a.program)
	shellless := v.shell.token == "" && !inShell
	switch {
	case a.prompt != notAShell, p.look("").shell != v.shell:
		return a.prompt == strangeShell, nil
	case a.attention >= asking, info.AlternateScreen && !inShell, shellless && a.fg.Leader == info.PID,
		refuseBusy && !inShell && v.shell.command == "":
		return false, &BusyError{Pane: p.id, Program: cmp.Or(a.program, info.Command)}
	}
	return false, nil
}

func (s *Server) queuePath(key spoolKey) string { return filepath.Join(s.dir, string(key)+".queue") }

// lockQueue opens the file that names a pane's last command. Its lock also
// decides whether a queued command is started or cancelled.
func (s *Server) lockQueue(key spoolKey) (*os.File, error) {
	return openLocked(s.queuePath(key), os.O_RDWR|os.O_CREATE)
}

func parseQueueEntry(entry []byte) ID { return ID(strings.TrimSpace(string(entry))) }

// enqueue records a command at the end of its pane's queue. If nothing is ahead
// of it, it is recorded as running, and the shell to send it to is returned.
func (s *Server) enqueue(p *pane, rec record, nested bool) (*job, *shell, error) {
	queue, err := s.lockQueue(p.key)
	if err != nil {
		return nil, nil, err
	}
	defer queue.Close()
	entry := make([]byte, indexEntry)
	n, _ := queue.ReadAt(entry, 0)
	rec.Key, rec.After = p.key, parseQueueEntry(entry[:n])

	var sh *shell
	v := p.look(rec.After)
	if (rec.After == "" || v.hasSpan) && p.atPrompt(&v) {
		sh = &v.shell
		rec.start(p, &v)
	} else if v.shell.command != "" && !nested {
		rec.Behind = v.shell.command
	} else if before, err := s.tracker.record(rec.After); err == nil && !v.hasSpan && !before.Status.Final() {
		rec.Behind = rec.After
	}
	line := s.tracker.opts.Retention.begin(&rec)
	file, err := s.tracker.store.create(rec.ID, line)
	if err != nil {
		return nil, nil, err
	}
	if _, err := queue.WriteAt(indexLine(rec.ID), 0); err != nil {
		return nil, nil, errors.Join(err, os.Remove(file.Name()), file.Close())
	}
	j := newJob(s.ctx, rec, p)
	j.file, j.applied, j.driving = file, int64(len(line)), true
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	s.tracker.jobs[j.id] = j
	return j, sh, nil
}

// start fills in what is known as a command goes to the shell.
func (r *record) start(p *pane, v *view) {
	info := p.known()
	r.Status, r.Started, r.SentAt = Running, time.Now(), v.scanned
	r.Width, r.Height = info.Width, info.Height
	r.StartCwd = cmp.Or(v.cwd, info.Cwd)
	r.Cwd = r.StartCwd
	if p.tappedHere() {
		r.Notes = []string{"This pane's pipe-pane is not ours to use, so the result will not survive a restart of tmux-mcp."}
	}
}

// send types a running command. If that fails, its driver finds no sign of it
// in the spool, and tries again.
func (s *Server) send(j *job, sh *shell) {
	p := j.pane
	rec, _ := j.current()
	if rec.Text = normalize(rec.Text + rec.Suffix); rec.Subshell {
		rec.Text = sh.family.subshell(rec.Text)
	}
	d := sh.deliver(&rec, p.site.base(p.key))
	files, err := p.site.stage(p.key, d)
	if err != nil {
		s.conclude(j, lost(fmt.Sprintf("the command could not be handed to the shell: %v", err)))
		return
	}
	p.noteTyping(typing{tracked: true, atPrompt: true})
	_ = p.input(j.ctx, d.input, files...)
}
