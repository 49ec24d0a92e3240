package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// processEntry is the part of /proc/PID/stat that we use.
type processEntry struct {
	pid, parent, session int
	name                 string
	state                rune
	terminal             bool
	// interactive says that it ignores SIGTSTP, as a shell with job control does.
	interactive bool
}

// is allows for a title after the name, as in "name: server".
func (p processEntry) is(program string) bool {
	name, _, _ := strings.Cut(p.name, ":")
	return name == filepath.Base(program)
}

// mentions reports whether text is in the process's arguments.
func (p processEntry) mentions(text string) bool {
	argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid))
	return strings.Contains(string(argv), text)
}

func processTable() []processEntry {
	entries, _ := os.ReadDir("/proc")
	var table []processEntry
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if p, ok := parseStat(stat); ok {
			table = append(table, p)
		}
	}
	return table
}

func parseStat(stat []byte) (p processEntry, ok bool) {
	// The name is the process's own to choose, brackets and all.
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if start < 0 || end < start {
		return p, false
	}
	var group, terminal int
	_, err := fmt.Sscanf(string(stat[:start])+string(stat[end+1:]), "%d %c %d %d %d %d",
		&p.pid, &p.state, &p.parent, &group, &p.session, &terminal)
	p.name, p.terminal = string(stat[start+1:end]), terminal != 0
	const ignoredSignals = 30 // fields after the name
	if fields := bytes.Fields(stat[end+1:]); len(fields) > ignoredSignals {
		ignored, _ := strconv.ParseUint(string(fields[ignoredSignals]), 10, 64)
		p.interactive = ignored&(1<<(syscall.SIGTSTP-1)) != 0
	}
	return p, err == nil
}

func descends(table []processEntry, pid, ancestor int) bool {
	parents := make(map[int]int, len(table))
	for _, p := range table {
		parents[p.pid] = p.parent
	}
	for range table {
		if pid = parents[pid]; pid == ancestor {
			return true
		}
	}
	return false
}
