package recorder

import (
	"bytes"
	"os"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// attributor finds the command, typed line or job that a change belongs to.
type attributor struct {
	// call is the one being handled. Without one, changes are those of actingAs.
	call     *trap.Call
	actingAs Caller
	keeper   keeper

	// The rest is guarded by [Recorder.mu].
	// identified is the call that latest was found for.
	identified   *trap.Call
	latest       Caller
	panes        map[int]*pane
	callers      map[int]Caller
	callersSince time.Time
	// started has the latest processes that the spawner started.
	started      [64]int
	startedCount int
}

// pane reads which command a pane is running from its file in [Commands].
type pane struct {
	file    *os.File
	line    []byte
	command Command
}

// Caller is the command, typed line or job that a thread belongs to.
type Caller struct {
	source source
	// group is the source that it would have as a background job.
	group source
	pane  *pane
	// command is the id of the pane's command when the thread was identified.
	command string
}

func (p *pane) current() Command {
	if p == nil || p.file == nil {
		return Command{}
	}
	var buffer [maxCommand]byte
	if line := firstLine(p.file, &buffer); !bytes.Equal(line, p.line) {
		p.line, p.command = bytes.Clone(line), parseCommand(line)
	}
	return p.command
}

// Started notes a process that the spawner started, which is no pane's.
func (r *Recorder) Started(pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := &r.attributor
	a.started[a.startedCount%len(a.started)] = pid
	a.startedCount++
}

// ActFor says that the next changes are made for a call.
func (r *Recorder) ActFor(c *trap.Call) { r.attributor.call = c }

// ActAs says that the next changes are those of an earlier call.
func (r *Recorder) ActAs(c Caller) { r.attributor.call, r.attributor.actingAs = nil, c }

// Caller identifies the thread whose call is being handled.
func (r *Recorder) Caller() Caller {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attributor.caller()
}

func (a *attributor) caller() Caller {
	switch a.call {
	case nil:
		return a.actingAs
	case a.identified:
		return a.latest
	}
	// Thread ids are used again, and a job may be brought to the foreground.
	if time.Since(a.callersSince) > time.Second {
		clear(a.callers)
		a.callersSince = time.Now()
	}
	c, known := a.callers[int(a.call.Thread)]
	if !known || c.pane.current().ID != c.command {
		c = a.identify(a.call.ProcessID())
		a.callers[int(a.call.Thread)] = c
	}
	a.identified, a.latest = a.call, c
	return c
}

func (a *attributor) identify(pid int) Caller {
	p, _ := procfs.Find(pid)
	job := source{origin: journal.Background, pid: p.Group}
	panePID := p.Pane(func(pid int) bool { return pid == os.Getpid() })
	if panePID == 0 && slices.Contains(a.started[:], p.Session) {
		return Caller{source: source{origin: journal.Direct, pid: p.Session}, group: job}
	} else if panePID == 0 {
		return Caller{source: job, group: job}
	}
	c := Caller{source: job, group: job, pane: a.paneOf(panePID)}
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

func (a *attributor) paneOf(pid int) *pane {
	const maxPanes = 64
	if a.panes[pid] == nil {
		if len(a.panes) == maxPanes {
			clear(a.panes) // the files are closed once no entry has them
		}
		a.panes[pid] = &pane{file: a.keeper.file(request{Operation: openPane, Pane: pid})}
	}
	return a.panes[pid]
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
