package cmdlog

import (
	"io/fs"
	"os"
	"syscall"
)

// Beside a log that has been rotated are its previous file and, once an older
// one has been deleted, a note that says so.
const (
	previousSuffix = ".1"
	droppedSuffix  = ".dropped"
)

const droppedNote = "older entries were dropped to keep the log within TMUX_MCP_MAX_LOG"

// rotate renames the open log, unless another process is doing so or has done so.
func (a *appender) rotate(f *os.File, opened fs.FileInfo) error {
	// gofrs/flock locks a path, which may be the next file by now.
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil
	}
	current, err := os.Lstat(a.Path)
	if err != nil || !os.SameFile(current, opened) {
		return nil
	}
	if _, err := os.Lstat(a.Path + previousSuffix); err == nil {
		if err := os.WriteFile(a.Path+droppedSuffix, []byte(droppedNote+"\n"), 0o600); err != nil {
			return err
		}
	}
	return os.Rename(a.Path, a.Path+previousSuffix)
}

// DroppedNote returns a sentence for the reader of a log whose oldest entries
// have been dropped, or "".
func (f Files) DroppedNote() string {
	for _, file := range []File{f.Events, f.Commands} {
		if _, err := os.Lstat(file.Path + droppedSuffix); err == nil && file.Path != "" {
			return droppedNote
		}
	}
	return ""
}
