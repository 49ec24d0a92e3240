package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

func (p place) sweep(ctx context.Context, idle time.Duration) (stopped bool, err error) {
	// Whoever holds the lock is using the sandbox.
	held := flock.New(p.lockFile())
	if ok, err := held.TryLock(); !ok {
		return false, err
	}
	defer held.Close()
	r, err := p.read()
	if os.IsNotExist(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if !p.alive() {
		return false, p.clear(r, false)
	}
	if idle <= 0 || r.Tier == "" || time.Since(p.lastUse()) < idle {
		return false, nil
	}
	use := flock.New(p.useFile())
	if ok, err := use.TryLock(); !ok {
		return false, err
	}
	defer use.Close()
	if p.unapplied(r) || working(r, processTable()) {
		return false, nil
	}
	err = p.stop(ctx, r, false)
	return err == nil, err
}

// lastUse is when a handle was last opened or closed, or output last written.
func (p place) lastUse() time.Time {
	var last time.Time
	note := func(_ string, info os.FileInfo, err error) error {
		if err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
		return nil
	}
	_ = filepath.Walk(p.useFile(), note)
	_ = filepath.Walk(p.shared(), note)
	return last
}

// working reports whether anything runs in the sandbox beyond its server, the
// server's helpers and shells that wait on a terminal. In doubt it says so.
func working(r record, table []processEntry) bool {
	spawner := slices.IndexFunc(table, func(p processEntry) bool { return p.pid == r.SpawnerPID })
	if spawner < 0 {
		return true // it lives in a pid namespace that we cannot see
	}
	programs := r.Spec.Programs
	var busyBelow func(parent int, underServer bool) bool
	busyBelow = func(parent int, underServer bool) bool {
		return slices.ContainsFunc(table, func(p processEntry) bool {
			if p.parent != parent || p.state == 'Z' {
				return false
			}
			server := !p.terminal && len(programs) > 0 && p.is(programs[0])
			helper := !p.terminal && underServer
			shell := p.terminal && p.session == p.pid && slices.ContainsFunc(programs, p.is)
			return p.state != 'S' || !server && !helper && !shell || busyBelow(p.pid, server || helper)
		})
	}
	return busyBelow(r.SpawnerPID, false)
}

// processEntry is the part of /proc/PID/stat that we use.
type processEntry struct {
	pid, parent, session int
	name                 string
	state                rune
	terminal             bool
}

// is allows for a title after the name, as in "name: server".
func (p processEntry) is(program string) bool {
	name, _, _ := strings.Cut(p.name, ":")
	return name == filepath.Base(program)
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
	return p, err == nil
}
