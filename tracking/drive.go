package tracking

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// follow returns the job of an unfinished command, starting to follow it if
// this process does not yet. For any other command it returns just the record.
func (s *Server) follow(ctx context.Context, id ID) (*job, record, error) {
	t := s.tracker
	j := t.job(id)
	rec, err := t.record(id)
	if err != nil || rec.Status.Final() || rec.Untracked {
		return nil, rec, err
	} else if j != nil {
		return j, rec, nil
	}
	key, ok := parseKey(string(rec.Key))
	if !ok || rec.Server != s.cfg.Name {
		return nil, rec, fmt.Errorf("command %s is not on this server", id)
	}
	p, err := s.pane(ctx, key, rec.Pane)
	if err != nil {
		return nil, rec, err
	}
	j = newJob(s.ctx, rec, p)
	if j.file, err = openFile(t.store.recordPath(id), os.O_RDWR|os.O_APPEND); err != nil {
		return nil, rec, err
	}
	t.mu.Lock()
	first := t.jobs[id]
	if first == nil {
		t.jobs[id] = j
	}
	t.mu.Unlock()
	if first != nil {
		j.release()
		return first, rec, nil
	}
	if !s.background(func() { s.takeOver(j) }) {
		s.release(j)
	}
	return j, rec, nil
}

// takeOver waits for the process that drives a command to finish it, or to end,
// and drives whatever is left.
func (s *Server) takeOver(j *job) {
	lock, err := openFile(s.tracker.store.recordPath(j.id), os.O_RDONLY)
	if err != nil {
		s.release(j)
		return
	}
	if !tryLock(lock) {
		j.settle()
		if !awaitLock(j.ctx, lock) {
			s.release(j)
			return
		}
	}
	defer lock.Close()
	j.mu.Lock()
	j.reloadLocked()
	j.driving = true
	j.mu.Unlock()
	if m := j.pane.mirror; m != nil && !j.reload().Status.Final() {
		_ = m.catchUp(j.ctx) // if the host is down, the driver waits for it
	}
	s.drive(j, nil)
}

// awaitLock waits for a file's lock. If ctx ends first, the file is closed.
func awaitLock(ctx context.Context, file *os.File) bool {
	locked := make(chan struct{})
	go func() {
		if lock(file, 0) == nil {
			select {
			case locked <- struct{}{}:
				return
			case <-ctx.Done():
			}
		}
		_ = file.Close()
	}()
	select {
	case <-locked:
		return true
	case <-ctx.Done():
		return false
	}
}

// monitor is what [ServerConfig.Monitor] returns.
type monitor func() (limit string, notes []string)

func (s *Server) startMonitor() monitor {
	if s.cfg.Monitor == nil {
		return nil
	}
	return s.cfg.Monitor()
}

// drive takes a command from wherever it is to its end.
func (s *Server) drive(j *job, m monitor) {
	defer s.release(j)
	rec, _ := j.current()
	s.followPrevious(j, rec.After)
	if rec.Status == Queued {
		j.settle()
		sh, err := s.reachHead(j)
		if sh == nil {
			if j.ctx.Err() == nil && err != nil {
				s.conclude(j, lost(err.Error()))
			}
			return
		}
		m = s.startMonitor()
		s.send(j, sh)
	}
	if rec, _ = j.current(); rec.Status == Running {
		s.collect(j, rec, m)
	}
}

// followPrevious sees to it that somebody finishes the command before j, in
// case the process that drove it has ended.
func (s *Server) followPrevious(j *job, previous ID) {
	p := j.pane
	p.mu.Lock()
	ours := p.lastJob == previous
	p.lastJob = j.id
	p.mu.Unlock()
	if !ours && previous != "" {
		_, _, _ = s.follow(j.ctx, previous)
	}
}

// reachHead waits for a queued command's turn and a free shell, and records it
// as running. With neither a shell nor an error, it was cancelled.
func (s *Server) reachHead(j *job) (*shell, error) {
	if err := s.awaitPrevious(j); err != nil {
		return nil, err
	}
	for {
		v, err := j.pane.awaitShell(j.ctx)
		if err != nil {
			return nil, err
		}
		queue, err := s.lockQueue(j.pane.key)
		if err != nil {
			return nil, err
		}
		status := j.reload().Status
		now := j.pane.look("")
		unchanged := now.shell == v.shell
		var change record
		if status == Queued && unchanged {
			change.start(j.pane, &now)
			change, err = j.update(change)
		}
		_ = queue.Close()
		switch {
		case err != nil:
			return nil, fmt.Errorf("the command was not started, because that could not be recorded: %w", err)
		case status != Queued:
			return nil, nil
		case unchanged:
			s.tracker.opts.Observe(change.Command)
			j.announce()
			return &now.shell, nil
		}
	}
}

// awaitPrevious waits until the commands ahead of j have reached the shell, or
// never will. Whether the pane is free again is then for its markers to say.
func (s *Server) awaitPrevious(j *job) error {
	rec, _ := j.current()
	for id := rec.After; id != ""; {
		ahead, rec, err := s.follow(j.ctx, id)
		switch {
		case errors.Is(err, ErrUnknown):
			return nil
		case err != nil:
			return err
		case ahead == nil && !rec.Started.IsZero():
			return nil
		case ahead == nil:
			id = rec.After
			continue
		}
		rec, changed := ahead.current()
		v := j.pane.look(id)
		if v.hasSpan {
			return nil
		} else if rec.Status.Final() {
			continue
		}
		if rec.Status == Queued && ahead.isDriving() {
			v.grown = nil // a long queue need not wake for every byte
		}
		select {
		case <-changed:
		case <-v.grown:
		case <-j.ctx.Done():
			return context.Cause(j.ctx)
		}
	}
	return nil
}

// awaitShell waits until a shell with hooks is free, and installs them in one
// that lacks them.
func (p *pane) awaitShell(ctx context.Context) (view, error) {
	pace := newPace()
	defer pace.timer.Stop()
	var a activity
	for waited := false; ; waited = true {
		if turn := p.server.cfg.Turn; turn != nil {
			if err := turn(ctx, p.id); err != nil {
				return view{}, err
			}
		}
		v := p.look("")
		current := a.id == v.promptID()
		var err error
		switch {
		case v.ended():
			err = p.reopen(ctx, &v)
		case p.atPrompt(&v) || current && a.prompt == hookedShell:
			if waited || p.known().PID == 0 {
				p.verify(ctx) // for its size, if nothing else
			}
			return v, nil
		case current && (a.prompt == strangeShell || a.prompt == successorShell):
			err = p.adopt(ctx, a)
		case current && a.attention >= listening && v.shell.phase == continuing && v.shell.command == "" && p.stillEditing(&v):
			err = p.input(ctx, interrupt)
		}
		if a = (activity{id: promptID{printed: -1}}); err != nil {
			return v, err
		}
		select {
		case <-v.grown:
		case <-pace.timer.C:
			a = p.activity(ctx)
			pace.next(a, recheckEvery)
		case <-ctx.Done():
			return v, context.Cause(ctx)
		}
	}
}

// reopen feeds the spool again if only the pipe has ended, and not the pane.
func (p *pane) reopen(ctx context.Context, v *view) error {
	if reason := p.whyEnded(ctx, v); reason != pipeClosed {
		return errors.New(reason)
	}
	info := p.known()
	info.ID, info.Piped = p.id, false
	_, _, err := p.server.open(ctx, info)
	return err
}

func lost(reason string) record { return record{Command: Command{Status: Lost, Reason: reason}} }

// conclude records how a command ended, unless that is recorded already.
func (s *Server) conclude(j *job, end record) {
	rec := j.reload()
	if rec.Status.Final() {
		return
	}
	end.Ended = time.Now()
	// Observed first: whoever sees the end may at once start the next command.
	rec.apply(end.encode())
	s.tracker.opts.Observe(rec.Command)
	_, _ = j.update(end) // on a full disk, the job stays in memory
	j.announce()
}

func (s *Server) release(j *job) {
	rec, _ := j.current()
	t := s.tracker
	t.mu.Lock()
	if j.mu.Lock(); !j.unsaved || !rec.Status.Final() {
		delete(t.jobs, j.id)
	}
	j.mu.Unlock()
	t.mu.Unlock()
	j.release()
}
