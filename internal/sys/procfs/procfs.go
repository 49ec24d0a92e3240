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
	State       rune
	HasTerminal bool
	// Interactive says that it ignores SIGTSTP, as a shell with job control does.
	Interactive bool
}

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
func Find(pid int) (p Process, ok bool) { return findIn("/proc", pid) }

func findIn(proc string, pid int) (p Process, ok bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("%s/%d/stat", proc, pid))
	return parseStat(stat)
}

// PaneOf returns the first process of the pane that a process runs in, or zero: the one that the tmux
// server, a child of the sandbox's init, has started. An orphan is still in that one's session.
func PaneOf(pid int, isInit func(pid int) bool) int {
	caller, _ := Find(pid)
	for _, pid := range []int{caller.PID, caller.Session} {
		var below int
		for p, found := Find(pid); found && !isInit(p.PID); p, found = Find(p.Parent) {
			if !p.HasTerminal && p.Runs("tmux") && isInit(p.Parent) {
				return below
			}
			below = p.PID
		}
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
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, ok := findIn(proc, pid); ok {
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
	var terminal int
	_, err := fmt.Sscanf(string(stat[:start])+string(stat[end+1:]), "%d %c %d %d %d %d %d",
		&p.PID, &p.State, &p.Parent, &p.Group, &p.Session, &terminal, &p.Foreground)
	p.Name, p.HasTerminal = string(stat[start+1:end]), terminal != 0
	const startTime, ignoredSignals = 19, 30 // fields after the name
	if fields := bytes.Fields(stat[end+1:]); len(fields) > ignoredSignals {
		p.Started, _ = strconv.ParseUint(string(fields[startTime]), 10, 64)
		ignored, _ := strconv.ParseUint(string(fields[ignoredSignals]), 10, 64)
		p.Interactive = ignored&(1<<(syscall.SIGTSTP-1)) != 0
	}
	return p, err == nil
}
