package tracking

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lease"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/notify"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// job is an unfinished command that this process follows. Its goroutine runs the
// command's driver or, while another process does, stands by to take over.
type job struct {
	id     ID
	server *Server
	pane   *pane
	// changed wakes all who wait on the record.
	changed notify.Signal
	// whileQueued ends when the command is asked to cancel.
	whileQueued context.Context
	leaveQueue  context.CancelFunc
	unpin       func()
	watchTimer  *time.Timer

	mu   sync.Mutex
	file *store.File
	// nextPass is created by a waiter, and closed when the goroutine finishes its next iteration.
	// upToDate is set once an iteration has finished since the driver last changed.
	nextPass           chan struct{}
	upToDate, released bool
	// reported is the last prompt that ended a wait early.
	reported promptID
}

// addJob returns the job of a record's command. If it has none yet, file becomes the new one's.
func (s *Server) addJob(file *store.File, p *pane) (j *job, isNew bool) {
	t, id := s.tracker, file.Load().ID
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.jobs[id]; j != nil {
		file.Close()
		return j, false
	}
	j = &job{id: id, server: s, pane: p, file: file, unpin: p.pin(id)}
	j.whileQueued, j.leaveQueue = context.WithCancel(s.ctx)
	// Delay the file watch: most commands finish before another process changes their record.
	j.watchTimer = time.AfterFunc(firstSamplePause, j.watch)
	t.jobs[id] = j
	return j, true
}

// follow returns the job of an unfinished command, and starts one if this process has
// none. For any other command it returns only the record.
func (s *Server) follow(ctx context.Context, id ID) (*job, store.Record, error) {
	if j := s.tracker.job(id); j != nil {
		rec := j.record()
		if rec.Status.Final() {
			j = nil
		}
		return j, rec, nil
	}
	file, err := s.tracker.store.OpenFile(id)
	if err != nil {
		return nil, store.Record{}, err
	}
	rec := file.Load()
	key, valid := spool.ParseKey(rec.Key)
	var p *pane
	switch {
	case rec.Status.Final() || rec.Untracked:
	case !valid || rec.Server != s.cfg.Name:
		err = fmt.Errorf("command %s is not on this server", id)
	default:
		p, err = s.pane(ctx, key, rec.Pane)
	}
	if p == nil {
		file.Close()
		return nil, rec, err
	}
	j, isNew := s.addJob(file, p)
	if isNew {
		j.start(nil)
	}
	return j, rec, nil
}

// start starts the job's goroutine, with a driver if this process has one for it.
func (j *job) start(d *driver) {
	run := func() {
		defer j.release()
		if d != nil {
			d.run()
		}
		for d = j.standBy(); d != nil; d = j.standBy() {
			d.run()
		}
	}
	if !j.server.background(run) {
		run() // it returns at once, and releases all
	}
}

// standBy waits until the command needs a new driver, and returns one. It returns
// nil once the command has ended, or the server is closed.
func (j *job) standBy() (d *driver) {
	ctx := j.server.ctx
	_ = waitFor(ctx, func(next *wakeup) bool { // d says enough
		next.record, next.at = j.changed.Next(), time.Now().Add(recheckEvery)
		rec := j.record()
		if rec.Status.Final() || ctx.Err() != nil {
			return true
		}
		// An earlier release's driver has no name, and does not renew its lease.
		state := lease.Check(j.file.Path())
		suspended := state == lease.Expired && rec.Driver != ""
		if state == lease.Free || suspended {
			d = j.takeOver(rec.Driver, suspended)
		}
		if d == nil {
			j.beginPass()()
		}
		return d != nil
	})
	return d
}

// watch wakes the job's waiters whenever another process changes the record.
func (j *job) watch() {
	wake := func() {
		j.record()
		j.changed.Broadcast()
	}
	j.mu.Lock()
	if !j.released {
		_ = j.server.tracker.watcher.Add(j.file.Path(), wake) // without it, they look now and then
	}
	j.mu.Unlock()
	wake()
}

// record returns the record as it is now.
func (j *job) record() store.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	rec := j.file.Load()
	if rec.CancelAsked {
		j.leaveQueue()
	}
	return rec
}

// update appends a change, and returns the record as it is afterwards. A new status is
// observed before anyone in this process can see it, so the log is in order.
func (j *job) update(change store.Record) (store.Record, error) {
	defer j.changed.Broadcast()
	j.mu.Lock()
	defer j.mu.Unlock()
	before := j.file.Load()
	if before.Status.Final() || j.released {
		return before, nil
	}
	rec, err := j.file.Append(change)
	if rec.Status == change.Status && rec.Driver == change.By {
		j.server.tracker.opts.Observe(rec.Command)
	}
	return rec, err
}

// beginPass marks the start of one iteration of the job's goroutine. The goroutine calls end
// when it has no work left, which wakes [job.refresh].
func (j *job) beginPass() (end func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	pass := j.nextPass
	j.nextPass = nil
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.upToDate = true
		if pass != nil {
			close(pass)
		}
	}
}

// takeOverTimeout bounds the wait for a new driver to read the spool up to the present.
const takeOverTimeout = 5 * time.Second

// refresh waits until the record and the output reflect all that has happened so far.
// It reports false if ctx ends first.
func (j *job) refresh(ctx context.Context) bool {
	j.mu.Lock()
	j.nextPass = cmp.Or(j.nextPass, make(chan struct{}))
	pass, upToDate := j.nextPass, j.upToDate
	// A queued command has no output, and its driver may be blocked in [ServerConfig.Turn].
	nothingDue := j.released || j.file.Load().Status != Running
	j.mu.Unlock()
	if nothingDue {
		return true
	} else if !upToDate {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(j.server.ctx, takeOverTimeout)
		defer cancel()
	}
	j.changed.Broadcast()
	select {
	case <-pass:
		return true
	case <-ctx.Done():
		return false
	}
}

// isNewPrompt reports whether no wait has returned for this prompt yet. If remember is set, it
// marks the prompt as reported.
func (j *job) isNewPrompt(id promptID, remember bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	isNew := j.reported != id
	if remember {
		j.reported = id
	}
	return isNew
}

func (j *job) release() {
	t := j.server.tracker
	j.watchTimer.Stop()
	j.leaveQueue()
	j.unpin()
	j.mu.Lock()
	onlyHere := j.file.Load().Status.Final() && j.file.Unsaved()
	j.released = true
	j.file.Close()
	j.mu.Unlock()
	t.watcher.Remove(j.file.Path())
	if !onlyHere {
		t.mu.Lock()
		delete(t.jobs, j.id)
		t.mu.Unlock()
	}
	j.beginPass()()
	j.changed.Broadcast()
}
