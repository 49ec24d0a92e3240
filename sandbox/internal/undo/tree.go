package undo

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// tree reaches the journal's paths, and follows no link on the way.
type tree struct {
	// workspace is where relative paths start, and root where absolute ones do.
	workspace, root int
}

func (t *tree) open(workspace string) (err error) {
	if t.workspace, err = unix.Open(workspace, journal.SearchFlags, 0); err != nil {
		return &os.PathError{Op: "open", Path: workspace, Err: err}
	}
	if t.root, err = unix.Open("/", journal.SearchFlags, 0); err != nil {
		return errors.Join(err, unix.Close(t.workspace))
	}
	return nil
}

func (t *tree) close() { _, _ = unix.Close(t.workspace), unix.Close(t.root) }

// isMissing also holds where a link or a file is in the place of a directory.
func isMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// at calls use with a path's directory and its name there.
func (t *tree) at(path string, use func(dir int, name string) error) error {
	start, parent := t.workspace, filepath.Dir(path)
	if filepath.IsAbs(path) {
		start, parent = t.root, "."+parent
	}
	if parent == "." {
		return use(start, filepath.Base(path))
	}
	dir, err := journal.OpenBeneath(start, filepath.Clean(parent), journal.SearchFlags)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return use(dir, filepath.Base(path))
}

func (t *tree) between(from, to string, use func(fromDir int, from string, toDir int, to string) error) error {
	return t.at(from, func(fromDir int, from string) error {
		return t.at(to, func(toDir int, to string) error { return use(fromDir, from, toDir, to) })
	})
}

// lstat returns what is at a path, without its hash.
func (t *tree) lstat(path string) (v journal.Version, err error) {
	err = t.at(path, func(dir int, name string) (err error) {
		v, _, err = journal.Lstat(dir, name)
		return err
	})
	if isMissing(err) {
		err = nil
	}
	return v, err
}

func (t *tree) withDir(path string, use func(*os.File) error) error {
	return t.at(path, func(parent int, name string) error {
		fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		dir := os.NewFile(uintptr(fd), path)
		defer dir.Close()
		return use(dir)
	})
}

func (t *tree) list(path string) (names []string, err error) {
	err = t.withDir(path, func(dir *os.File) (err error) {
		names, err = dir.Readdirnames(0)
		return err
	})
	return names, err
}

// removeStaging removes a directory of files and empty directories.
func (t *tree) removeStaging(path string) error {
	err := t.withDir(path, func(dir *os.File) error {
		names, err := dir.Readdirnames(0)
		for _, name := range names {
			if unix.Unlinkat(int(dir.Fd()), name, 0) != nil {
				_ = unix.Unlinkat(int(dir.Fd()), name, unix.AT_REMOVEDIR) // if it stays, so does the directory
			}
		}
		return err
	})
	if err == nil {
		err = t.at(path, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
	}
	if err != nil && !isMissing(err) {
		return &os.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

// setMode does nothing if another kind of file is at the path now.
func (t *tree) setMode(path string, v journal.Version) error {
	now, err := t.lstat(path)
	if err != nil || now.Mode == v.Mode || now.Mode&unix.S_IFMT != v.Mode&unix.S_IFMT {
		return nil //nolint:nilerr // a directory above it has its mode already, which is set last
	}
	if err := t.at(path, func(dir int, name string) error { return journal.Chmod(dir, name, v.Mode) }); err != nil {
		return &os.PathError{Op: "chmod", Path: path, Err: err}
	}
	return nil
}
