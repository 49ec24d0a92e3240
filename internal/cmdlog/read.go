package cmdlog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

const (
	// maxLine is far more than we ever write.
	maxLine = 1 << 20
	// followInterval is how often Follow polls. Polling works on the shared and
	// network volumes where change notification does not.
	followInterval = 100 * time.Millisecond
)

// Read returns the entries for which keep is true, oldest first. A log that does not
// exist yet is empty, and a damaged line is skipped.
func (f Files) Read(keep func(Entry) bool) ([]Entry, error) {
	events := reader{path: f.Events.Path, parse: parseEvent}
	defer events.close()
	return f.merge(&events, keep)
}

// merge reads the event log, and adds the lines that only the command log has.
func (f Files) merge(events *reader, keep func(Entry) bool) (kept []Entry, err error) {
	type key struct {
		commandID string
		event     Event
	}
	// Writers append to the command log last, so whatever it has from them is in the event log by now.
	var plain []Entry
	commands := reader{path: f.Commands.Path, parse: parsePlain, visit: func(e Entry) error {
		if keep(e) {
			plain = append(plain, e)
		}
		return nil
	}}
	defer commands.close()
	if err := commands.catchUp(); err != nil {
		return nil, err
	}
	logged := map[key]bool{}
	events.visit = func(e Entry) error {
		logged[key{e.CommandID, e.Event}] = true
		if keep(e) {
			kept = append(kept, e)
		}
		return nil
	}
	if err := events.catchUp(); err != nil {
		return nil, err
	}
	plain = slices.DeleteFunc(plain, func(e Entry) bool { return logged[key{e.CommandID, e.Event}] })
	kept = append(plain, kept...)
	slices.SortStableFunc(kept, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return kept, nil
}

// Follow calls visit for what [Files.Read] returns, and then for new entries until ctx
// ends or visit fails. It carries on when the log is created, emptied or rotated.
func (f Files) Follow(ctx context.Context, keep func(Entry) bool, visit func(Entry) error) error {
	events := reader{path: f.Events.Path, parse: parseEvent}
	defer events.close()
	earlier, err := f.merge(&events, keep)
	for _, e := range earlier {
		if err := visit(e); err != nil {
			return err
		}
	}
	events.visit = func(e Entry) error {
		if !keep(e) {
			return nil
		}
		return visit(e)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
			err = events.catchUp()
		}
	}
	return err
}

// reader reads one of the log's files, after its previous one.
type reader struct {
	path  string
	parse func([]byte) (Entry, error)
	visit func(Entry) error

	file   *os.File
	info   fs.FileInfo
	offset int64 // of the first line that has not been read
	lines  *bufio.Reader
}

func (r *reader) close() { _ = r.file.Close() }

func (r *reader) catchUp() error {
	if r.path == "" {
		return nil
	}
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
		entry, err := r.parse(line)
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
