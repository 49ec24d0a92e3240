package tmuxsvc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// smallBuffer is the most that travels over the connection, where it would hold
// up other calls. More goes through a client of its own.
const smallBuffer = 64 << 10

var errEmptyBuffer = errors.New("tmux cannot hold an empty buffer; give some content, or delete the buffer")

// Buffer describes a paste buffer.
type Buffer struct {
	Name    string
	Size    int
	Created time.Time
}

// Buffers lists the paste buffers, newest first.
func (s *Server) Buffers(ctx context.Context) ([]Buffer, error) {
	buffers, err := list(ctx, s, newFormat(
		textField("buffer_name", func(b *Buffer) *string { return &b.Name }),
		intField("buffer_size", func(b *Buffer) *int { return &b.Size }),
		timeField("buffer_created", func(b *Buffer) *time.Time { return &b.Created }),
	), "list-buffers")
	return slices.DeleteFunc(buffers, func(b Buffer) bool { return strings.HasPrefix(b.Name, scratchPrefix) }), err
}

// Buffer describes the named buffer or, given no name, the newest.
func (s *Server) Buffer(ctx context.Context, name string) (Buffer, error) {
	buffers, err := s.Buffers(ctx)
	if err != nil {
		return Buffer{}, err
	}
	for _, b := range buffers {
		if b.Name == name || name == "" {
			return b, nil
		}
	}
	return Buffer{}, fmt.Errorf("buffer %q %w", name, ErrNotFound)
}

// ReadBuffer copies a buffer to w, byte for byte. A failure of w ends the copying.
func (s *Server) ReadBuffer(ctx context.Context, name string, w io.Writer) error {
	b, err := s.Buffer(ctx, name)
	if err != nil {
		return err
	}
	// tmux 3.0 would run the text into the guard that follows it.
	if version, _ := s.Version(ctx); b.Size <= smallBuffer && version.atLeast(3, 1) {
		texts, err := s.query(ctx, command{"show-buffer", "-b", b.Name})
		if err != nil {
			return err
		}
		// Releases differ in what they escape or cut short here, but either changes the length.
		if text := texts[0]; len(text) == b.Size+1 && !strings.Contains(text, `\`) {
			_, err := io.WriteString(w, text[:b.Size])
			return err
		}
	}
	return s.oneOff(ctx, nil, w, command{"save-buffer", "-b", b.Name, "-"})
}

// WriteBuffer creates or replaces a buffer with all that r holds. On failure
// the old content stays.
func (s *Server) WriteBuffer(ctx context.Context, name string, r io.Reader) error {
	if err := checkBufferName(name); err != nil {
		return err
	}
	scratch := newScratch()
	return s.fill(ctx, scratch, r, moveBuffer(scratch, name)...)
}

// fill loads a scratch buffer and runs then, which must use it up.
func (s *Server) fill(ctx context.Context, scratch string, r io.Reader, then ...command) error {
	head, err := io.ReadAll(io.LimitReader(r, smallBuffer+1))
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return errEmptyBuffer
	case len(head) <= smallBuffer && bytes.IndexByte(head, 0) < 0:
		then = slices.Insert(then, 0, command{"set-buffer", "-b", scratch, "--", string(head)})
	default:
		err = s.oneOff(ctx, io.MultiReader(bytes.NewReader(head), r), nil, command{"load-buffer", "-b", scratch, "-"})
	}
	if err == nil {
		err = s.run(ctx, then...)
	}
	if err != nil {
		s.dropScratch(ctx, scratch)
	}
	return err
}

// RenameBuffer renames a buffer, replacing any that has the new name.
func (s *Server) RenameBuffer(ctx context.Context, from, to string) error {
	if err := errors.Join(checkBufferName(from), checkBufferName(to)); err != nil {
		return err
	} else if from == to {
		return s.run(ctx, needBuffer(from))
	}
	return s.run(ctx, moveBuffer(from, to)...)
}

// DeleteBuffer deletes a buffer.
func (s *Server) DeleteBuffer(ctx context.Context, name string) error {
	if err := checkBufferName(name); err != nil {
		return err
	}
	return s.run(ctx, needBuffer(name), command{"delete-buffer", "-b", name})
}

// needBuffer fails its batch unless the buffer exists. Before 3.4, deleting or
// renaming a missing buffer takes the newest one in its place.
func needBuffer(name string) command { return command{"save-buffer", "-b", name, "/dev/null"} }

// dropBuffer deletes a buffer whether or not it exists.
func dropBuffer(name string) []command {
	return []command{{"set-buffer", "-b", name, "x"}, {"delete-buffer", "-b", name}}
}

func moveBuffer(from, to string) []command {
	return slices.Concat([]command{needBuffer(from)}, dropBuffer(to), []command{{"set-buffer", "-b", from, "-n", to}})
}

func checkBufferName(name string) error {
	switch {
	case name == "":
		return errors.New("a buffer needs a name")
	case strings.Contains(name, `\`):
		return fmt.Errorf("buffer name %q holds a backslash, which tmux would rewrite", name)
	case strings.HasPrefix(name, scratchPrefix):
		return fmt.Errorf("buffer names that start with %s are reserved", scratchPrefix)
	}
	return checkName("buffer name", name)
}
