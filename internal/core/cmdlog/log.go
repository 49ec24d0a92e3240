package cmdlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Log appends to a command log, which other processes may be appending to as
// well. It is safe for concurrent use. A nil Log records nothing.
type Log struct {
	path  string
	limit int64
	warn  func(error)
	once  sync.Once
	// torn is set when a failed write left a partial line.
	torn atomic.Bool
}

// New returns the log at path, or nil if path is empty. It touches no file
// yet. Unless limit is zero, the log is rotated at half that many bytes, and one
// previous file is kept. Only the first failure to write is passed to warn.
func New(path string, limit int64, warn func(error)) *Log {
	if path == "" {
		return nil
	}
	return &Log{path: path, limit: limit, warn: warn}
}

// Record appends an entry, dated now if it has no time. It cannot fail, since
// the log must never break the command that it records.
func (l *Log) Record(e Entry) {
	if l == nil {
		return
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	err := l.append(e.String() + "\n")
	if err != nil && l.warn != nil {
		l.once.Do(func() { l.warn(fmt.Errorf("commands are not being logged: %w", err)) })
	}
}

// append opens the file for each line, so that it can be rotated or removed.
// One write to a file in append mode keeps the line whole among other writers.
func (l *Log) append(line string) error {
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	f, info, err := open(l.path, flags)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(l.path), 0o700)
		if err == nil {
			f, info, err = open(l.path, flags)
		}
	}
	if err != nil {
		return err
	}
	defer f.Close()

	// In a directory such as /tmp, someone else may have put the file there.
	st := info.Sys().(*syscall.Stat_t)
	if int(st.Uid) != os.Geteuid() || st.Nlink > 1 {
		return fmt.Errorf("%s belongs to another user or has a hard link; remove it or choose another path", l.path)
	}
	if info.Mode().Perm() != 0o600 {
		if err := f.Chmod(0o600); err != nil {
			return err
		}
	}
	wasTorn := l.torn.Swap(false)
	if wasTorn {
		line = "\n" + line
	}
	n, err := f.WriteString(line)
	endsMidLine := n > 0 || wasTorn
	if err != nil && endsMidLine {
		l.torn.Store(true)
	}
	if err == nil && l.limit > 0 && info.Size()+int64(n) >= l.limit/2 {
		return l.rotate(f, info)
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
