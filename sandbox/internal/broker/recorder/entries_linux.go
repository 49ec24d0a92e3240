package recorder

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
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

// pane follows the command that runs in one.
type pane struct {
	file    *os.File
	line    []byte
	command Command
}

// Caller is what is known of a thread.
type Caller struct {
	source source
	// group is the source that it would have as a background job.
	group source
	pane  *pane
	// command is the one that the pane had when this was found out.
	command string
}

func (p *pane) current() Command {
	if p == nil || p.file == nil {
		return Command{}
	}
	var buffer [maxCommand]byte
	if line := firstLine(p.file, &buffer); !bytes.Equal(line, p.line) {
		p.line, p.command = bytes.Clone(line), Command{}
		_ = json.Unmarshal(line, &p.command) // an empty line is no command
	}
	return p.command
}

func (r *Recorder) paneOf(pid int) *pane {
	const maxPanes = 64
	if r.panes[pid] == nil {
		if len(r.panes) == maxPanes {
			clear(r.panes) // the files are closed once no entry has them
		}
		r.panes[pid] = &pane{file: r.keeper.file(request{Operation: openPane, Pane: pid})}
	}
	return r.panes[pid]
}

// Started notes a process that the spawner started, which is no pane's.
func (r *Recorder) Started(pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started[r.startedCount%len(r.started)] = pid
	r.startedCount++
}

// ActFor says that the next changes are made for a call.
func (r *Recorder) ActFor(c *trap.Call) { r.call = c }

// ActAs says that the next changes are those of an earlier call.
func (r *Recorder) ActAs(c Caller) { r.call, r.actingAs = nil, c }

// Caller identifies the thread whose call is being handled.
func (r *Recorder) Caller() Caller {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.caller()
}

func (r *Recorder) caller() Caller {
	if r.call == nil {
		return r.actingAs
	}
	// Thread ids are used again, and a job may be brought to the foreground.
	if time.Since(r.callersSince) > time.Second {
		clear(r.callers)
		r.callersSince = time.Now()
	}
	c, known := r.callers[int(r.call.Thread)]
	if !known || c.pane.current().ID != c.command {
		c = r.identify(r.call.ProcessID())
		r.callers[int(r.call.Thread)] = c
	}
	return c
}

func (r *Recorder) identify(pid int) Caller {
	p, _ := procfs.Find(pid)
	job := source{origin: journal.Background, pid: p.Group}
	panePID := procfs.PaneOf(pid, func(pid int) bool { return pid == os.Getpid() })
	if panePID == 0 && slices.Contains(r.started[:], p.Session) {
		return Caller{source: source{origin: journal.Direct, pid: p.Session}, group: job}
	} else if panePID == 0 {
		return Caller{source: job, group: job}
	}
	c := Caller{source: job, group: job, pane: r.paneOf(panePID)}
	command := c.pane.current()
	c.command = command.ID
	switch {
	case isJob(p, panePID, command):
	case command.ID == "":
		c.source = source{origin: journal.Typed, pid: panePID}
	default:
		c.source = source{origin: journal.Command, id: command.ID}
	}
	return c
}

// isJob reports whether a process in a pane is left from before its present command, or is
// in the background while it has none. A command's own background jobs count as that command.
func isJob(p procfs.Process, pane int, command Command) bool {
	first, _ := procfs.Find(pane)
	// Look at the process and at those above it, up to the shell that started them.
	isOld := false
	for found, depth := true, 0; found && p.PID != os.Getpid(); depth++ {
		isShell := p.PID == pane || p.Interactive && p.PID == p.Group
		switch {
		case isShell && depth > 0:
			return isOld
		case p.Group == first.Foreground, isShell:
			return false
		}
		isOld = isOld || command.ID == "" || p.Started < command.Started || slices.Contains(command.Jobs, p.PID)
		p, found = procfs.Find(p.Parent)
	}
	return isOld
}

func (r *Recorder) entryOf(s source, p *pane) *entry {
	e := r.entries[s]
	if e == nil {
		h := journal.Header{ID: s.id, Origin: s.origin, Time: time.Unix(0, r.now()), Sandbox: r.scope.Sandbox, GitDirs: r.scope.GitDirs}
		if s.origin != journal.Command {
			h.ID = journal.NewID(s.origin)
		}
		r.listening.Do(r.listen)
		log := r.keeper.file(request{Operation: createLog, Entry: journal.Entry{ID: h.ID, Time: h.Time}, IsCommand: s.id != ""})
		e = &entry{Writer: journal.NewWriter(r.keeper, log, h), source: s, pane: p}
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
	if isDone {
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
	r.names = names{}
	switch err := e.Close(); {
	case e.incomplete, err != nil && changed:
		_, _, _ = r.keeper.ask(request{Operation: markIncomplete, Entry: e.Entry})
	case !changed:
		_, _, _ = r.keeper.ask(request{Operation: remove, Entry: e.Entry, Links: e.Links()})
	}
	if changed {
		_, _, _ = r.keeper.ask(request{Operation: ended, Entry: e.Entry})
	}
}

// listen serves [Commands.Seal].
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
		for {
			conn, err := listener.Accept()
			if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors, for now
				continue
			}
			go func() {
				defer conn.Close()
				var id string
				if json.NewDecoder(io.LimitReader(conn, maxCommand)).Decode(&id) == nil {
					_ = json.NewEncoder(conn).Encode(r.sealRequested(id))
				}
			}()
		}
	}()
}

func (r *Recorder) sealRequested(id string) (open []string) {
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
