package core

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// Text is a private copy of a buffer or a file. Close it when done.
type Text struct {
	*io.SectionReader
	spill spill
}

// Close releases the copy.
func (t *Text) Close() {
	if t.spill.file != nil {
		_ = t.spill.file.Close()
	}
}

func (c *Core) copyText(write func(io.Writer) error) (*Text, error) {
	t := &Text{spill: spill{dir: c.settings.StateDir}}
	bounded := boundedWriter{&t.spill, c.settings.MaxBuffer, "a buffer (TMUX_MCP_MAX_BUFFER)"}
	if err := write(&bounded); err != nil {
		t.Close()
		return nil, err
	}
	var kept io.ReaderAt = bytes.NewReader(t.spill.head)
	if t.spill.file != nil {
		kept = t.spill.file
	}
	t.SectionReader = io.NewSectionReader(kept, 0, c.settings.MaxBuffer-bounded.room)
	return t, nil
}

// spill holds little in memory, and more in a file that has no name.
type spill struct {
	dir  string
	head []byte
	file *os.File
}

func (s *spill) Write(p []byte) (n int, err error) {
	const inMemory = 256 << 10
	if s.file == nil && len(s.head)+len(p) <= inMemory {
		s.head = append(s.head, p...)
		return len(p), nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spill-"); err != nil {
			return 0, err
		}
		_, err = s.file.Write(s.head)
		if err = errors.Join(err, os.Remove(s.file.Name())); err != nil {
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
