package tracking

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	recordSuffix = ".json"
	outputSuffix = ".out"
	// indexEntry is the width of a line of the index, so it can be read backwards.
	indexEntry = 41
)

// store is the directory of records and outputs. Its index lists their ids in
// the order of submission.
type store struct{ dir string }

func (s store) recordPath(id ID) string { return filepath.Join(s.dir, string(id)+recordSuffix) }
func (s store) outputPath(id ID) string { return filepath.Join(s.dir, string(id)+outputSuffix) }
func (s store) indexPath() string       { return filepath.Join(s.dir, "index") }

// create writes a new record and returns its file, locked.
func (s store) create(id ID, line []byte) (*os.File, error) {
	file, err := openLocked(s.recordPath(id), os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	if _, err = file.Write(line); err == nil {
		err = s.index(id)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (s store) index(id ID) error {
	file, err := openLocked(s.indexPath(), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		// Rounding down overwrites an entry that a full disk cut short.
		_, err = file.WriteAt(indexLine(id), info.Size()-info.Size()%indexEntry)
	}
	return err
}

func indexLine(id ID) []byte { return fmt.Appendf(nil, "%-*s\n", indexEntry-1, id) }

// newestFirst yields the ids in the index. Some may have been pruned since.
func (s store) newestFirst() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		file, err := os.Open(s.indexPath())
		if err != nil {
			return
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return
		}
		page := make([]byte, 100*indexEntry)
		for end := info.Size() - info.Size()%indexEntry; end > 0; end -= int64(len(page)) {
			page = page[:min(int64(len(page)), end)]
			n, _ := file.ReadAt(page, end-int64(len(page)))
			for ; n >= indexEntry; n -= indexEntry {
				if !yield(ID(strings.TrimSpace(string(page[n-indexEntry : n])))) {
					return
				}
			}
		}
	}
}

func (s store) load(id ID) (record, error) {
	if !id.valid() {
		return record{}, fmt.Errorf("%w %.60q", ErrUnknown, id)
	}
	lines, err := os.ReadFile(s.recordPath(id))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, err
	}
	return decodeRecord(id, lines)
}

// openLocked opens a file and waits for its lock, which closing it releases.
func openLocked(path string, flag int) (*os.File, error) {
	file, err := openFile(path, flag)
	if err != nil {
		return nil, err
	}
	if err := lock(file, 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// openFile opens a file of our own. O_NONBLOCK means nothing to it, and saves
// the runtime four system calls in finding that out.
func openFile(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|syscall.O_NONBLOCK, 0o600)
}

func tryLock(file *os.File) bool { return lock(file, syscall.LOCK_NB) == nil }

func lock(file *os.File, flag int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flag); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
