package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// Log is the path of a list of ids that processes append to with no lock: the
// index, or a pane's queue. Each entry is a line of the same width. Entries never
// move; an erased one is zeros, which take no space on the disk.
type Log string

const entryBytes = maxID + 1

// Append adds id, and returns the id before it and how many there have ever been.
func (l Log) Append(id ID) (previous ID, count int64, err error) {
	file, err := l.appendEntry(id)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekCurrent)
	for previous = range entriesBefore(file, 0, end-entryBytes) {
		break
	}
	return previous, end / entryBytes, err
}

// appendEntry adds id, and returns the file, positioned after it.
func (l Log) appendEntry(id ID) (*os.File, error) {
	file, err := openFile(string(l), os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(file, "%-*s\n", maxID, id); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// NewestFirst yields the ids from the last to the first.
func (l Log) NewestFirst() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		file, err := openFile(string(l), os.O_RDONLY)
		if err != nil {
			return
		}
		defer file.Close()
		for id := range entries(file) {
			if !yield(id) {
				return
			}
		}
	}
}

// Before returns the id before id, or "" if there is none.
func (l Log) Before(id ID) ID {
	found := false
	for entry := range l.NewestFirst() {
		if found {
			return entry
		}
		found = entry == id
	}
	return ""
}

// Erase drops the entries that gone accepts, except the last. It asks newest first.
func (l Log) Erase(gone func(ID) bool) {
	file, err := openFile(string(l), os.O_RDWR)
	if err != nil {
		return
	}
	defer file.Close()
	// From start to end is the current run of entries to erase. end is -1 at first, which spares the last entry.
	var start, end int64 = 0, -1
	for id, offset := range entries(file) {
		if gone(id) && end >= 0 {
			start = offset
			continue
		}
		zero(file, start, end)
		start, end = offset, offset
	}
	zero(file, 0, end)
}

func zero(file *os.File, start, end int64) {
	if start < end && punchHole(file, start, end-start) != nil {
		_, _ = file.WriteAt(make([]byte, end-start), start)
	}
}

func entries(file *os.File) iter.Seq2[ID, int64] {
	start, _ := file.Seek(0, unix.SEEK_DATA)
	end, _ := file.Seek(0, io.SeekEnd)
	return entriesBefore(file, start, end)
}

// entriesBefore yields each entry between two offsets, with its offset, last first. It splits
// at newlines, since a full disk may have cut an entry short.
func entriesBefore(file *os.File, start, end int64) iter.Seq2[ID, int64] {
	return func(yield func(ID, int64) bool) {
		for size := int64(2 * entryBytes); end-start >= entryBytes; size = min(8*size, 64<<10) {
			from := max(start, end-size)
			page := make([]byte, end-from)
			if _, err := file.ReadAt(page, from); err != nil {
				return
			}
			for len(page) >= entryBytes {
				n := bytes.LastIndexByte(page, '\n') + 1
				if n < entryBytes {
					page = page[:n]
					break
				}
				id := ID(bytes.TrimSpace(page[n-entryBytes : n]))
				page = page[:n-entryBytes]
				if id.Valid() && !yield(id, from+int64(len(page))) {
					return
				}
			}
			end = from + int64(len(page))
		}
	}
}
