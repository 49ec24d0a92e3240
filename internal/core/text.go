package core

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

// maxTextInMemory is the size above which a [Text] is kept in a file.
const maxTextInMemory = 64 << 10

// Text is a private copy of a buffer or a file. Close it once, when done.
type Text struct {
	*io.SectionReader
	store *textStore
}

// Close releases the copy.
func (t *Text) Close() {
	if t.store.readers.Add(-1) == 0 && t.store.file != nil {
		_ = t.store.file.Close()
	}
}

// share returns another reader of the same copy, to be closed separately.
func (t *Text) share() *Text {
	t.store.readers.Add(1)
	return &Text{io.NewSectionReader(t.Outer()), t.store}
}

func (svc Buffers) copyText(write func(io.Writer) error) (*Text, error) {
	t := &Text{store: &textStore{dir: svc.settings.StateDir}}
	t.store.readers.Add(1)
	bounded := boundedWriter{t.store, svc.settings.MaxBuffer, "a buffer (TMUX_MCP_MAX_BUFFER)"}
	if err := write(&bounded); err != nil {
		t.Close()
		return nil, err
	}
	var kept io.ReaderAt = bytes.NewReader(t.store.memory)
	if t.store.file != nil {
		kept = t.store.file
	}
	t.SectionReader = io.NewSectionReader(kept, 0, svc.settings.MaxBuffer-bounded.room)
	return t, nil
}

// textStore holds a small text in memory, and a large one in an unlinked file.
type textStore struct {
	dir     string
	memory  []byte
	file    *os.File
	readers atomic.Int32
}

func (s *textStore) Write(p []byte) (n int, err error) {
	if s.file == nil && len(s.memory)+len(p) <= maxTextInMemory {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	if s.file == nil {
		s.file, err = os.CreateTemp(s.dir, "spill-")
		if err != nil {
			return 0, err
		}
		_, err = s.file.Write(s.memory)
		s.memory = nil
		if err := errors.Join(err, os.Remove(s.file.Name())); err != nil {
			return 0, fmt.Errorf("cannot keep a copy in %s: %w", s.dir, err)
		}
	}
	return s.file.Write(p)
}

// boundedWriter refuses what would not fit in the room that is left.
type boundedWriter struct {
	w    io.Writer
	room int64
	what string
}

func (b *boundedWriter) Write(p []byte) (int, error) {
	if int64(len(p)) > b.room {
		return 0, fmt.Errorf("the text is larger than the limit for %s", b.what)
	}
	b.room -= int64(len(p))
	return b.w.Write(p)
}
