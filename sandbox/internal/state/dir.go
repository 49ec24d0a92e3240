// Package state is what is kept on disk about a sandbox: its directory and its record.
package state

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// PollInterval paces the waits for another process's start or stop.
const PollInterval = 2 * time.Millisecond

// Dir is a sandbox's directory. Only Home, Shared, Tmp and Sockets are ever writable from inside.
type Dir string

// DirOf returns the directory of the sandbox with this name.
func DirOf(stateDir, name string) Dir { return Dir(filepath.Join(spec.SandboxesDir(stateDir), name)) }

// Dirs returns the directory of each sandbox, running or not.
func Dirs(stateDir string) ([]Dir, error) {
	entries, err := os.ReadDir(spec.SandboxesDir(stateDir))
	if os.IsNotExist(err) {
		return nil, nil
	}
	var all []Dir
	for _, entry := range entries {
		if entry.IsDir() && spec.CheckName(entry.Name()) == nil {
			all = append(all, DirOf(stateDir, entry.Name()))
		}
	}
	return all, err
}

// Caches returns the directory of the caches that sandboxes share.
func Caches(stateDir string) string { return filepath.Join(stateDir, "caches") }

// History returns what is known of the directories that sandboxes have been given.
func History(stateDir string) gitrepo.History {
	return gitrepo.History(filepath.Join(stateDir, "workspaces"))
}

// Join returns a path in the directory.
func (d Dir) Join(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Name returns the sandbox's name.
func (d Dir) Name() string { return filepath.Base(string(d)) }

// RecordFile holds the [Record].
func (d Dir) RecordFile() string { return d.Join("sandbox.json") }

// UseFile is locked, shared, by each process that has the sandbox open.
func (d Dir) UseFile() string { return d.Join("in-use") }

// Home is the sandbox's home, which may outlast it.
func (d Dir) Home() string { return d.Join("home") }

// HomeManifest says what we put into the home.
func (d Dir) HomeManifest() string { return d.Join("home.json") }

// Changes holds an overlay's files, which outlast the sandbox until they are applied.
func (d Dir) Changes() string { return d.Join("changes") }

// Overlay returns the overlay of a workspace.
func (d Dir) Overlay(workspace string) changes.Overlay {
	return changes.Overlay{Workspace: workspace, Upper: d.Join("changes", "upper"), Baseline: d.Join("changes", "baseline")}
}

// Log is the keeper's standard error.
func (d Dir) Log() string { return d.Join("keeper.log") }

// Control is a FIFO that the keeper holds open for as long as it lives. Unlike a
// pid, it is never stale after a reboot or in another container. A byte written
// to it stops the keeper, of whichever release.
func (d Dir) Control() string { return d.Join("control") }

// Run returns a path in the directory that is removed when the sandbox stops.
func (d Dir) Run(names ...string) string { return d.Join("run", filepath.Join(names...)) }

// Instance exists while the start with this [Record.ID] runs.
func (d Dir) Instance(id string) string { return d.Run("id-" + id) }

// Shared is writable inside, at the same path as outside.
func (d Dir) Shared() string { return d.Run("shared") }

// Tmp holds the sandbox's temporary files.
func (d Dir) Tmp() string { return d.Run("tmp") }

// SettingsFile holds the result of the latest sync of the home.
func (d Dir) SettingsFile() string { return d.Run("settings.json") }

// SpawnSocket is where the spawner takes requests.
func (d Dir) SpawnSocket() string { return d.Run("spawn.sock") }

// KeeperSocket is where the keeper takes requests.
func (d Dir) KeeperSocket() string { return d.Run("keeper.sock") }

// openControl opens the FIFO for writing, which fails unless a keeper lives.
func (d Dir) openControl() (int, error) {
	return unix.Open(d.Control(), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// Alive reports whether the sandbox's keeper lives.
func (d Dir) Alive() bool {
	fd, err := d.openControl()
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}

// StopKeeper tells the keeper to end the sandbox, and waits until it has.
func (d Dir) StopKeeper(ctx context.Context) error {
	fd, err := d.openControl()
	if err == nil {
		_, _ = unix.Write(fd, []byte{'\n'})
		_ = unix.Close(fd)
	}
	for d.Alive() {
		if err := Pause(ctx); err != nil {
			return fmt.Errorf("sandbox %s is still stopping: %w", d.Name(), err)
		}
	}
	return nil
}

// Touch notes that the sandbox was in use just now.
func (d Dir) Touch() {
	now := time.Now()
	_ = os.Chtimes(d.UseFile(), now, now)
}

// LockFile guards starting and stopping. Lock files cannot be removed safely, so
// names share a fixed number of them.
func (d Dir) LockFile() string {
	return filepath.Join(filepath.Dir(string(d)), fmt.Sprintf(".lock-%02x", byte(crc32.ChecksumIEEE([]byte(d.Name())))))
}

// Release gives back what only a running sandbox needs.
func (d Dir) Release(r Record) error {
	return errors.Join(r.ReleaseOutside(), paths.RemoveTree(d.Run()), d.RemoveLayers(func(l Layer) bool { return !l.hasPackages() }))
}

// Pause waits for [PollInterval].
func Pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(PollInterval):
		return nil
	}
}

// Lock waits for an exclusive lock on a file, for at most limit.
func Lock(ctx context.Context, path string, limit time.Duration) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	l := flock.New(path)
	if _, err := l.TryLockContext(ctx, PollInterval); err != nil {
		return nil, fmt.Errorf("wait for another tmux-mcp, which may be suspended, to release %s: %w", path, err)
	}
	return l, nil
}
