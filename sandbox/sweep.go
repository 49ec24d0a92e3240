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
// nothing runs in it but its server, shells at a prompt, and sleeping helpers of
// the server whose arguments name [Sandbox.SharedDir].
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
	if p.unapplied(r) || p.working(r, processTable()) {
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

// shells may be found waiting, beside those among [Spec.Programs].
var shells = []string{"sh", "ash", "dash", "bash", "zsh", "fish"}

// working reports whether anything runs in the sandbox beyond its server, the
// server's helpers and shells that wait at a prompt. In doubt it says so.
func (p place) working(r record, table []processEntry) bool {
	if !slices.ContainsFunc(table, func(e processEntry) bool { return e.pid == r.SpawnerPID }) {
		return true // it lives in a pid namespace that we cannot see
	}
	children := map[int][]processEntry{}
	for _, e := range table {
		if e.state != 'Z' {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	programs := r.Spec.Programs
	var busyBelow func(parent int, inHelper bool) bool
	busyBelow = func(parent int, inHelper bool) bool {
		return slices.ContainsFunc(children[parent], func(e processEntry) bool {
			server := !e.terminal && len(programs) > 0 && e.is(programs[0])
			helper := !e.terminal && !server && parent != r.SpawnerPID && (inHelper || e.mentions(p.shared()))
			// The first on a terminal may be a script that waits for the real one.
			launcher := e.session == e.pid && len(children[e.pid]) > 0
			shell := e.terminal && (e.interactive || launcher) && slices.ContainsFunc(slices.Concat(shells, programs), e.is)
			return e.state != 'S' || !server && !helper && !shell || busyBelow(e.pid, helper)
		})
	}
	return busyBelow(r.SpawnerPID, false)
}
