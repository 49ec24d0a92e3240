package paths

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Errors of the functions that read files which an untrusted process may have made.
var (
	ErrNotRegular = errors.New("not a regular file")
	ErrTooLarge   = errors.New("too large")
)

// Opener is [os.OpenFile], or the same method of an [os.Root].
type Opener func(name string, flag int, perm fs.FileMode) (*os.File, error)

// OpenRegular opens a regular file. It does not block on a FIFO.
func OpenRegular(open Opener, name string, flag int) (*os.File, error) {
	file, err := open(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// ReadRegular reads a regular file. If that has more than limit bytes, it
// returns the first limit of them with [ErrTooLarge].
func ReadRegular(open Opener, name string, limit int64) ([]byte, error) {
	file, err := OpenRegular(open, name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return data[:limit], &fs.PathError{Op: "read", Path: name, Err: ErrTooLarge}
	}
	return data, err
}

// RemoveTree is [os.RemoveAll] for trees with read-only directories in them, such
// as a Go module cache or the work directory of an overlay.
func RemoveTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	root, err := os.OpenRoot(path)
	if err == nil {
		defer root.Close()
		_ = root.Chmod(".", 0o700)
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(path)
}

// Replace gives a private file new content, atomically. It is for files that are
// written as a sandbox starts: with renameio's fsync, a new file took 1.5 ms on
// ext4, against 0.1 ms here. It survives a killed process, but not a power cut.
func Replace(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	err = errors.Join(err, draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}
