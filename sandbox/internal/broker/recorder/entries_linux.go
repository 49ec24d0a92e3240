package recorder

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// source is what an entry collects the changes of.
type source struct {
	origin journal.Origin
	// id is a command's. pid is the pane of a typed line, the process group of a job, or the session of a direct process.
	id  string
	pid int
}

// entry is an entry that is being written.
type entry struct {
	*journal.Writer
	source source
	pane   *pane
	steps  []*step
	// hashed counts the bytes that were read only to identify files.
	hashed int64
	// incomplete says that a change could not be recorded.
	incomplete bool
	lastChange time.Time
}

func (r *Recorder) entryOf(s source, p *pane) *entry {
	e := r.entries[s]
	if e == nil {
		h := journal.Header{ID: s.id, Origin: s.origin, Time: time.Unix(0, r.now()), Sandbox: r.scope.Sandbox, GitDirs: r.scope.GitDirs}
		if s.origin != journal.Command {
			h.ID = journal.NewID(s.origin)
		}
		r.listening.Do(r.listen)
		room, log, _ := r.keeper.ask(request{Operation: createLog, Entry: journal.Entry{ID: h.ID, Time: h.Time}, IsCommand: s.id != ""})
		e = &entry{Writer: journal.NewWriter(r.keeper, log, h), source: s, pane: p}
		e.Grant(room)
		r.entries[s] = e
		time.AfterFunc(idleTime, func() { r.sealOnceIdle(e) })
	}
	e.lastChange = time.Now()
	return e
}

// idleTime is how long an entry stays open after its last change, at least.
const idleTime = time.Second

// maxJobTime is how long a job that goes on adds to one entry.
const maxJobTime = 10 * time.Minute

// sealOnceIdle ends an entry that nobody else will.
func (r *Recorder) sealOnceIdle(e *entry) {
	r.mu.Lock()
	defer r.unlock()
	if r.entries[e.source] != e {
		return
	}
	r.settleClosed()
	idle := time.Since(e.lastChange)
	isWriting := slices.ContainsFunc(e.steps, func(s *step) bool { return s.file != nil && s.file.isOpen() })
	isDone := idle >= idleTime && !isWriting
	switch e.source.origin {
	case journal.Command:
		isDone = !e.isRunning()
	case journal.Background:
		isGone := unix.Kill(-e.source.pid, 0) == unix.ESRCH
		isDone = !isWriting && (isGone || time.Since(e.Entry.Time) > maxJobTime)
	}
	// Any other entry can go on in a new one, long before it is full.
	isLong := e.source.origin != journal.Command && e.LogSize() > journal.MaxLog/8
	if isDone || isLong {
		r.seal(e)
	} else {
		time.AfterFunc(min(max(idle, idleTime), time.Minute), func() { r.sealOnceIdle(e) })
	}
}

func (e *entry) isRunning() bool { return e.source.id != "" && e.pane.current().ID == e.source.id }

// seal ends an entry. What is written later to a file that is still open goes to a job's entry.
func (r *Recorder) seal(e *entry) {
	delete(r.entries, e.source)
	r.settleFilesOf(e)
	changed := false
	for _, s := range e.steps {
		changed = changed || s.Changed()
		if r.latest[s.Path] == s {
			delete(r.latest, s.Path)
		}
	}
	r.links = linkIndex{}
	switch err := e.Close(); {
	case e.incomplete, err != nil && changed:
		_, _, _ = r.keeper.ask(request{Operation: markIncomplete, Entry: e.Entry})
	case !changed:
		_, _, _ = r.keeper.ask(request{Operation: remove, Entry: e.Entry, Links: e.Links()})
	}
	if changed {
		_ = r.keeper.send(request{Operation: ended, Entry: e.Entry})
	}
}

// listen serves each [Client].
func (r *Recorder) listen() {
	socket := r.keeper.file(request{Operation: listen})
	if socket == nil {
		return // entries still end once they are idle
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return
	}
	go func() {
		for conn := range accept.All(context.Background(), listener.Accept) {
			go func() {
				defer conn.Close()
				var id string
				for json.NewDecoder(io.LimitReader(conn, maxCommand)).Decode(&id) == nil {
					_ = json.NewEncoder(conn).Encode(r.sealRequested(id))
				}
			}()
		}
	}()
}

func (r *Recorder) sealRequested(id string) (open []string) {
	r.hashAndSettle()
	r.mu.Lock()
	defer r.unlock()
	var chosen []*entry
	for _, e := range r.entries {
		isOver := id == AllButRunning && !e.isRunning()
		if e.Entry.ID == id || id == All || isOver {
			chosen = append(chosen, e)
		} else {
			open = append(open, e.Entry.ID)
		}
	}
	for _, e := range chosen {
		r.seal(e)
	}
	return open
}
