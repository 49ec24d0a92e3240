package cast

import (
	"bytes"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// prunableField marks a header. A file without it is never deleted: it is the
// user's own, or was recorded with no limit.
const prunableField = `"env":{"TMUX_MCP_PRUNABLE":"1"},`

// prune deletes the oldest prunable recordings in dir until the rest fit in limit.
func prune(dir string, limit int64) {
	entries, _ := os.ReadDir(dir) // the next new file tries again
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && filepath.Ext(info.Name()) == extension {
			files = append(files, info)
		}
	}
	if totalSize(files) <= limit {
		return
	}
	files = slices.DeleteFunc(files, func(f fs.FileInfo) bool { return !isPrunable(filepath.Join(dir, f.Name())) })
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	excess := totalSize(files) - limit
	for _, f := range files {
		path := filepath.Join(dir, f.Name())
		if excess > 0 && removeUnlessLocked(path) {
			excess -= f.Size()
			slog.Warn("deleted an old recording to stay within TMUX_MCP_MAX_RECORDINGS", "file", path)
		}
	}
}

func totalSize(files []fs.FileInfo) (size int64) {
	for _, f := range files {
		size += f.Size()
	}
	return size
}

func isPrunable(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, pageSize)) // a failed read finds no mark
	header, _, _ := bytes.Cut(start, []byte("\n"))
	return bytes.Contains(header, []byte(prunableField))
}

func removeUnlessLocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return tryLock(f) && os.Remove(path) == nil
}

// tryLock locks a file until it is closed. A writer's lock keeps prune away.
func tryLock(f *os.File) bool {
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}
