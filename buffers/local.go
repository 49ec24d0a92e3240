package buffers

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Local returns the files of this machine that rules allow. The rules hold
// even while another process renames directories or swaps in links.
func Local(rules Rules) Files { return local{rules.withDefaults()} }

type local struct{ rules Rules }

func (l local) Load(ctx context.Context, path string, w io.Writer) error {
	return pathError("load", path, l.load(ctx, path, w))
}

func (l local) Save(ctx context.Context, path string, r io.Reader) error {
	e, err := locate(l.rules, path, true)
	if err != nil {
		return pathError("save", path, err)
	}
	defer e.dir.Close()
	if l.rules.Writer != nil {
		return Remote(l.rules.Writer, l.rules).Save(ctx, path, r)
	}
	return pathError("save", path, l.save(ctx, e, r))
}

func (l local) Append(ctx context.Context, path string) (io.WriteCloser, error) {
	e, err := locate(l.rules, path, true)
	if err != nil {
		return nil, pathError("append to", path, err)
	}
	defer e.dir.Close()
	if l.rules.Writer != nil {
		return Remote(l.rules.Writer, l.rules).Append(ctx, path)
	}
	f, err := e.open(os.O_WRONLY | os.O_APPEND)
	if err != nil {
		return nil, pathError("append to", path, err)
	}
	return writeCloser{l.rules.limit(context.WithoutCancel(ctx), f), f}, nil
}

func (l local) load(ctx context.Context, path string, w io.Writer) error {
	e, err := locate(l.rules, path, false)
	if err != nil {
		return err
	}
	defer e.dir.Close()
	if e.info.Size() > l.rules.MaxBytes {
		return l.rules.tooLarge()
	}
	f, err := e.open(os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	return l.rules.copy(ctx, w, f)
}

// save writes a temporary file and renames it. google/renameio works on paths,
// which would be resolved again outside the open directory.
func (l local) save(ctx context.Context, e entry, r io.Reader) (err error) {
	mode := fs.FileMode(0o666)
	if e.info != nil {
		// A rename would replace even a file that may not be written.
		mode = e.info.Mode().Perm()
		if mode&0o222 == 0 {
			return fs.ErrPermission
		}
	}

	temp := tempName()
	f, err := e.dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = f.Close()
			_ = e.dir.Remove(temp)
		}
	}()
	if e.info != nil {
		if owner, ok := e.info.Sys().(*syscall.Stat_t); ok {
			_ = f.Chown(int(owner.Uid), int(owner.Gid)) // only root may change the owner
		}
		if err := f.Chmod(mode); err != nil {
			return err
		}
	}
	if err := l.rules.copy(ctx, f, r); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return e.dir.Rename(temp, e.name)
}

// entry is the name of a regular file, which may not exist yet, in an open directory.
type entry struct {
	dir  *os.Root
	name string
	info fs.FileInfo // nil if there is no file yet
}

// open opens the same file that was checked, or creates it if there was none.
func (e entry) open(flag int) (*os.File, error) {
	if e.info == nil {
		return e.dir.OpenFile(e.name, flag|os.O_CREATE|os.O_EXCL, 0o666)
	}
	// The type is checked again because inode numbers are reused.
	f, err := paths.OpenRegular(e.dir.OpenFile, e.name, flag)
	if errors.Is(err, paths.ErrNotRegular) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil || !os.SameFile(info, e.info) {
		_ = f.Close()
		return nil, errChanged
	}
	return f, nil
}
