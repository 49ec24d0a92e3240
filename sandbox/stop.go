package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Stop ends the sandbox and everything in it, and removes what it kept but for
// the home of a workspace's default sandbox. Unless forced, it refuses with
// [ErrUnapplied] to drop an overlay's changes. It closes the handle.
func (s *Sandbox) Stop(ctx context.Context, force bool) error {
	if err := s.place.stopLocking(ctx, force); err != nil {
		return err
	}
	return s.use.Close()
}

// Stop is [Sandbox.Stop] by name. Forced, it needs no readable record.
func Stop(ctx context.Context, stateDir, name string, force bool) error {
	box, err := Find(stateDir, name)
	if err == nil {
		defer box.Close()
		return box.Stop(ctx, force)
	}
	if !force || CheckName(name) != nil || errors.Is(err, ErrNotFound) || errors.Is(err, errNewerRecord) {
		return err
	}
	return placeOf(realPath(stateDir), name).stopLocking(ctx, true)
}

func (p place) stopLocking(ctx context.Context, force bool) error {
	held, err := lock(ctx, p.lockFile())
	if err != nil {
		return err
	}
	defer held.Close()
	r, err := p.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !force {
		return err
	}
	return p.stop(ctx, r, force)
}

func (p place) stop(ctx context.Context, r record, force bool) error {
	if !force && p.unapplied(r) {
		return p.unappliedError(r)
	}
	if fd, err := p.openControl(); err == nil {
		_, _ = unix.Write(fd, []byte{'\n'})
		_ = unix.Close(fd)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for p.alive() {
		if err := pause(ctx); err != nil {
			return fmt.Errorf("sandbox %s is still stopping: %w", p.name(), err)
		}
	}
	// Changes made since the check above are kept too.
	return p.clear(r, force)
}

// clear removes what a sandbox that no longer runs has left.
func (p place) clear(r record, dropChanges bool) error {
	err := errors.Join(p.release(r), os.RemoveAll(p.control()))
	if err != nil || !dropChanges && p.unapplied(r) {
		return err
	}
	if r.Spec.Name != "" && r.Spec.Name != DefaultName(r.Spec.Workspace) {
		return removeTree(string(p))
	}
	err = errors.Join(removeTree(p.changes()), os.RemoveAll(p.useFile()), os.RemoveAll(p.log()), os.RemoveAll(p.recordFile()))
	_ = os.Remove(string(p)) // stays if it holds a home
	return err
}

// release gives back what only a running sandbox needs.
func (p place) release(r record) error {
	err := errors.Join(removeCgroups(r.Cgroups), removeTree(p.run()))
	if r.Borrowed != "" {
		err = errors.Join(err, removeTree(r.Borrowed))
	}
	return err
}
