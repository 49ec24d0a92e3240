package cmdlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

// appender adds lines to a file.
type appender struct {
	File
	// torn is set when a failed write left a partial line.
	torn atomic.Bool
}

// append opens the file for each line, so that it can be rotated or removed.
// One write to a file in append mode keeps the line whole among other writers.
func (a *appender) append(line string) error {
	if a.Path == "" {
		return nil
	}
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	f, info, err := open(a.Path, flags)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(a.Path), 0o700)
		if err == nil {
			f, info, err = open(a.Path, flags)
		}
	}
	if err != nil {
		return err
	}
	defer f.Close()

	// In a directory such as /tmp, someone else may have put the file there.
	st := info.Sys().(*syscall.Stat_t)
	if int(st.Uid) != os.Geteuid() || st.Nlink > 1 {
		return fmt.Errorf("%s belongs to another user or has a hard link; remove it or choose another path", a.Path)
	}
	if info.Mode().Perm() != 0o600 {
		if err := f.Chmod(0o600); err != nil {
			return err
		}
	}
	wasTorn := a.torn.Swap(false)
	if wasTorn {
		line = "\n" + line
	}
	n, err := f.WriteString(line)
	endsMidLine := n > 0 || wasTorn
	if err != nil && endsMidLine {
		a.torn.Store(true)
	}
	if err == nil && a.Limit > 0 && info.Size()+int64(n) >= a.Limit/2 {
		return a.rotate(f, info)
	}
	return err
}

// open opens a regular file, without following a symbolic link or blocking on a FIFO.
func open(path string, flags int) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if errors.Is(err, syscall.ELOOP) {
		return nil, nil, fmt.Errorf("%s is a symbolic link; name the file itself", path)
	} else if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}
