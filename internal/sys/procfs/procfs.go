// Package procfs reads the process table from /proc. Where there is none, the table is empty.
package procfs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Process is the part of /proc/PID/stat that we use.
type Process struct {
	PID, Parent, Session int
	// Group is its process group, and Foreground the one that has its terminal, or -1.
	Group, Foreground int
	// Started is in clock ticks since the boot.
	Started uint64
	Name    string
	// State is the kernel's letter: S for sleeping, Z for a zombie, T for stopped.
	State rune
	// Terminal is the device number of its controlling terminal, or zero.
	Terminal int
	Threads  int
	// Interactive says that it ignores SIGTSTP, as a shell with job control does.
	Interactive bool
}

// HasTerminal reports whether the process has a controlling terminal.
func (p Process) HasTerminal() bool { return p.Terminal != 0 }

// Runs reports whether the process is named after program. It allows for a title, as in "tmux: server".
func (p Process) Runs(program string) bool {
	name, _, _ := strings.Cut(p.Name, ":")
	return name == filepath.Base(program)
}

// Args returns the process's command line.
func (p Process) Args() []string {
	argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
	return strings.Split(strings.TrimSuffix(string(argv), "\x00"), "\x00")
}

// Find returns a process, unless it has been reaped.
func Find(pid int) (p Process, ok bool) {
	p, err := Read("/proc/" + strconv.Itoa(pid))
	return p, err == nil
}

// Read returns the process or the thread with this directory. For one that has been reaped, the error is [fs.ErrNotExist].
func Read(dir string) (Process, error) {
	stat, err := ReadFile(dir + "/stat")
	if err != nil {
		return Process{}, err
	}
	p, ok := parseStat(stat)
	if !ok {
		return Process{}, fmt.Errorf("%s/stat is not a process's status", dir)
	}
	return p, nil
}

// Pane returns the first process of the pane that a process runs in, or zero: the one that the tmux
// server, a child of the sandbox's init, has started. An orphan is still in that one's session.
func (p Process) Pane(isInit func(pid int) bool) int {
	if pane := p.paneAbove(isInit); pane != 0 {
		return pane
	}
	leader, _ := Find(p.Session)
	return leader.paneAbove(isInit)
}

// PaneOf is [Process.Pane] for a process id.
func PaneOf(pid int, isInit func(pid int) bool) int {
	p, _ := Find(pid)
	return p.Pane(isInit)
}

func (p Process) paneAbove(isInit func(pid int) bool) int {
	for below := 0; p.PID != 0 && !isInit(p.PID); p, _ = Find(p.Parent) {
		if !p.HasTerminal() && p.Runs("tmux") && isInit(p.Parent) {
			return below
		}
		below = p.PID
	}
	return 0
}

// Table is a list of processes.
type Table []Process

// All returns every process that we can see.
func All() Table { return AllIn("/proc") }

// AllIn is [All] for the procfs of another pid namespace. [Process.Args] does not work on its processes.
func AllIn(proc string) Table {
	entries, _ := os.ReadDir(proc)
	var table Table
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		if p, err := Read(proc + "/" + entry.Name()); err == nil {
			table = append(table, p)
		}
	}
	return table
}

// Descendants returns the processes below pid.
func (t Table) Descendants(pid int) Table {
	children := map[int]Table{}
	for _, p := range t {
		children[p.Parent] = append(children[p.Parent], p)
	}
	found := children[pid]
	delete(children, pid)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID) // a reused pid could otherwise make a cycle
	}
	return found
}

// ForegroundOf returns the session whose foreground job p is in, or was started by, or zero.
// A background job does not count for the shell that started it.
func (t Table) ForegroundOf(p Process) (session int) {
	for range t {
		if p.Group == p.Foreground {
			return p.Session
		}
		parent := slices.IndexFunc(t, func(other Process) bool { return other.PID == p.Parent })
		if parent < 0 || t[parent].Interactive {
			break
		}
		p = t[parent]
	}
	return 0
}

func parseStat(stat []byte) (p Process, ok bool) {
	// A process chooses its own name, which may contain brackets.
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if start < 0 || end < start {
		return p, false
	}
	const lastNeeded, threads, startTime, ignoredSignals = 5, 17, 19, 30 // fields after the name
	fields := strings.Fields(string(stat[end+1:]))
	if len(fields) <= lastNeeded {
		return p, false
	}
	ok = true
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		ok = ok && err == nil
		return n
	}
	p = Process{
		PID: number(strings.TrimSpace(string(stat[:start]))), Name: string(stat[start+1 : end]), State: rune(fields[0][0]),
		Parent: number(fields[1]), Group: number(fields[2]), Session: number(fields[3]),
		Terminal: number(fields[4]), Foreground: number(fields[lastNeeded]),
	}
	if len(fields) > ignoredSignals {
		p.Threads = number(fields[threads])
		p.Started, _ = strconv.ParseUint(fields[startTime], 10, 64)
		ignored, _ := strconv.ParseUint(fields[ignoredSignals], 10, 64)
		p.Interactive = ignored&(1<<(syscall.SIGTSTP-1)) != 0
	}
	return p, ok
}
