// Package store keeps commands on disk: their records and output, the order in
// which they were submitted, and each pane's queue.
//
// Several processes share a store, and any of them may be killed or suspended at
// any moment. So none ever waits for a lock: every shared file is appended to.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"
)

const (
	recordSuffix = ".json"
	outputSuffix = ".out"
)

// Store is a directory of records and outputs.
type Store struct {
	dir       string
	retention Retention
	// index lists the commands in the order of submission.
	index Log
}

// Open opens the store in dir, creating it if need be. New commands are kept by retention.
func Open(dir string, retention Retention) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the directory for command records: %w", err)
	}
	return &Store{dir, retention, Log(filepath.Join(dir, "index"))}, nil
}

func (s *Store) recordPath(id ID) string { return filepath.Join(s.dir, string(id)+recordSuffix) }
func (s *Store) outputPath(id ID) string { return filepath.Join(s.dir, string(id)+outputSuffix) }

func unknown(id ID) error { return fmt.Errorf("%w %.60q", ErrUnknown, id) }

// NewestFirst yields the ids of the commands. Some may have been pruned.
func (s *Store) NewestFirst() iter.Seq[ID] { return s.index.NewestFirst() }

// Load reads a record.
func (s *Store) Load(id ID) (Record, error) {
	f, err := s.open(id, os.O_RDONLY)
	if err != nil {
		return Record{}, err
	}
	defer f.Close()
	return f.rec, nil
}

// File is an open record. It is not safe for concurrent use.
type File struct {
	file *os.File
	rec  Record
	// applied is how much of the file rec reflects.
	applied int64
	unsaved bool
}

// Create writes a new record. Other processes learn of it from [Store.Publish].
func (s *Store) Create(rec Record) (*File, error) {
	file, err := openFile(s.recordPath(rec.ID), os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	rec.Version = Version
	n, err := file.Write(append(s.retention.encode(), rec.encode()...))
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return &File{file: file, rec: rec, applied: int64(n)}, nil
}

// Publish adds a command to those that [Store.NewestFirst] yields.
func (s *Store) Publish(id ID) error {
	file, err := s.index.appendEntry(id)
	if err != nil {
		return err
	}
	return file.Close()
}

// OpenFile opens a record to follow and change it.
func (s *Store) OpenFile(id ID) (*File, error) { return s.open(id, os.O_RDWR|os.O_APPEND) }

func (s *Store) open(id ID, flag int) (*File, error) {
	if !id.Valid() {
		return nil, unknown(id)
	}
	file, err := openFile(s.recordPath(id), flag)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, unknown(id)
	} else if err != nil {
		return nil, err
	}
	f := &File{file: file}
	switch rec := f.Load(); {
	case rec.Version > Version:
		err = fmt.Errorf("command %s was recorded in format %d by %w: upgrade to read it", id, rec.Version, errNewerRelease)
	case rec.ID != id:
		err = unknown(id)
	default:
		return f, nil
	}
	f.Close()
	return nil, err
}

var errNewerRelease = errors.New("a newer tmux-mcp")

// Path is the file's path.
func (f *File) Path() string { return f.file.Name() }

// Load returns the record, with all that any process has appended so far.
func (f *File) Load() Record {
	if f.unsaved || f.rec.Status.Final() { // a final record accepts no change
		return f.rec
	}
	size, err := f.file.Seek(0, io.SeekEnd)
	if err != nil || size <= f.applied {
		return f.rec
	}
	lines := make([]byte, size-f.applied)
	if _, err := f.file.ReadAt(lines, f.applied); err == nil {
		f.rec.apply(lines)
		f.applied += int64(bytes.LastIndexByte(lines, '\n') + 1) // the rest may still be growing
	}
	return f.rec
}

// Append adds a change, and returns the record as it is afterwards. A change that
// cannot be written, as on a full disk, holds in this process alone.
func (f *File) Append(change Record) (Record, error) {
	line := change.encode()
	_, err := f.file.Write(line)
	if err != nil || f.unsaved {
		f.Load()
		f.rec.apply(line)
		f.unsaved = true
	}
	return f.Load(), err
}

// Unsaved reports whether the file lacks a change that [File.Load] reflects.
func (f *File) Unsaved() bool { return f.unsaved }

// Close closes the file. [File.Load] then returns the record as it last was.
func (f *File) Close() { _ = f.file.Close() }

// openFile opens a file of our own. O_NONBLOCK has no effect on a regular file,
// and saves the runtime four system calls in finding that out.
func openFile(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|syscall.O_NONBLOCK, 0o600)
}
