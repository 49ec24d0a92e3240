package cmdlog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

const (
	// maxLine is far more than we ever write.
	maxLine = 1 << 20
	// followInterval is how often Follow polls. Polling works on the shared and
	// network volumes where change notification does not.
	followInterval = 100 * time.Millisecond
)

// Read calls visit for each entry of the log at path and its previous file, until
// visit fails. A log that does not exist yet is empty, and a damaged line is skipped.
func Read(path string, visit func(Entry) error) error {
	r := reader{path: path, visit: visit}
	defer r.close()
	return r.catchUp()
}

// Follow is like [Read], but goes on with new entries until ctx ends, and then
// returns nil. It carries on when the log is created, emptied or rotated.
func Follow(ctx context.Context, path string, visit func(Entry) error) error {
	r := reader{path: path, visit: visit}
	defer r.close()
	for {
		if err := r.catchUp(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
	}
}

type reader struct {
	path  string
	visit func(Entry) error

	file   *os.File
	info   fs.FileInfo
	offset int64 // of the first line that has not been read
	lines  *bufio.Reader
}

func (r *reader) close() { _ = r.file.Close() }

func (r *reader) catchUp() error {
	file, info, err := open(r.path, os.O_RDONLY)
	if r.file == nil {
		// After opening the current file, so that a rotation meanwhile skips none of its lines.
		if err := r.readPrevious(info); err != nil {
			_ = file.Close()
			return err
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return r.drain()
	} else if err != nil {
		return err
	}
	if !os.SameFile(info, r.info) || info.Size() < r.offset {
		err = r.drain() // the last lines of the file that was rotated away
		r.offset = 0
	}
	r.close()
	r.file, r.info = file, info
	if err != nil {
		return err
	}
	return r.drain()
}

// readPrevious reads the file that was rotated away, unless that is current.
func (r *reader) readPrevious(current fs.FileInfo) error {
	file, info, err := open(r.path+previousSuffix, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if os.SameFile(info, current) {
		return file.Close()
	}
	r.file, r.info = file, info
	return r.drain()
}

// drain visits the whole lines after offset.
func (r *reader) drain() error {
	if r.file == nil {
		return nil
	}
	if _, err := r.file.Seek(r.offset, io.SeekStart); err != nil {
		return err
	}
	if r.lines == nil {
		r.lines = bufio.NewReaderSize(nil, maxLine)
	}
	r.lines.Reset(r.file)
	for {
		line, err := r.lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		r.offset += int64(len(line))
		entry, err := Parse(string(line))
		if errors.Is(err, ErrNewerFormat) {
			return err
		}
		if err == nil {
			if err := r.visit(entry); err != nil {
				return err
			}
		}
	}
}
