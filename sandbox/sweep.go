package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// Sweep clears what crashed sandboxes left, and stops those that have been idle
// for the given time, whose names it returns; zero stops none. A sandbox is idle
// while no process holds a handle on it, it has no unapplied changes, and
// nothing runs in it but [Spec.Programs], waiting.
func Sweep(ctx context.Context, stateDir string, idle time.Duration) (stopped []string, err error) {
	all, err := places(realPath(stateDir))
	for _, p := range all {
		ended, sweepErr := p.sweep(ctx, idle)
		if ended {
			stopped = append(stopped, p.name())
		}
		err = errors.Join(err, sweepErr)
	}
	return stopped, err
}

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
