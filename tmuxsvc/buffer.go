package tmuxsvc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// smallBuffer is the largest buffer sent over the connection, where it blocks
// other calls. A larger one goes through a client of its own.
const smallBuffer = 64 << 10

var errEmptyBuffer = errors.New("tmux cannot hold an empty buffer; give some content, or delete the buffer")

// Buffer describes a paste buffer.
type Buffer struct {
	Name    string
	Size    int
	Created time.Time
	// Revision changes whenever the content does. It is set only by [Server.Buffer],
	// and is empty during the second in which the buffer was written.
	Revision string
}

var bufferFormat = newFormat(
	textField("buffer_name", func(b *Buffer) *string { return &b.Name }),
	intField("buffer_size", func(b *Buffer) *int { return &b.Size }),
	timeField("buffer_created", func(b *Buffer) *time.Time { return &b.Created }),
)

func listBuffers() command { return command{"list-buffers", "-F", bufferFormat.text} }

func parseBuffers(text string) ([]Buffer, error) {
	buffers, err := bufferFormat.parse(text)
	return slices.DeleteFunc(buffers, func(b Buffer) bool { return strings.HasPrefix(b.Name, scratchPrefix) }), err
}

// Buffers lists the paste buffers, newest first.
func (s *Server) Buffers(ctx context.Context) ([]Buffer, error) {
	texts, err := s.query(ctx, listBuffers())
	if err != nil {
		return nil, err
	}
	return parseBuffers(texts[0])
}

// Buffer describes the named buffer or, given no name, the newest.
func (s *Server) Buffer(ctx context.Context, name string) (Buffer, error) {
	return findBuffer(ctx, s.query, name)
}

// findBuffer runs cmds and then describes a buffer, in one batch.
func findBuffer(ctx context.Context, run func(context.Context, ...command) ([]string, error), name string, cmds ...command) (Buffer, error) {
	texts, err := run(ctx, append(cmds, command{"display-message", "-p", "%s"}, listBuffers())...)
	if err != nil {
		return Buffer{}, err
	}
	buffers, err := parseBuffers(texts[len(cmds)+1])
	i := slices.IndexFunc(buffers, func(b Buffer) bool { return b.Name == name || name == "" })
	if i < 0 {
		return Buffer{}, cmp.Or(err, fmt.Errorf("buffer %q %w", name, ErrNotFound))
	}
	// Every write sets the creation time, which counts in whole seconds. A rename keeps
	// it, so the revision also lists the buffers that could be renamed to this one unseen.
	b := buffers[i]
	now, _ := strconv.ParseInt(strings.TrimSpace(texts[len(cmds)]), 10, 64) // zero gives no revision
	if b.Created.Unix() < now {
		b.Revision = fmt.Sprint(slices.DeleteFunc(buffers, func(other Buffer) bool {
			return other.Size != b.Size || !other.Created.Equal(b.Created)
		}))
	}
	return b, nil
}

// ReadBuffer copies a buffer to w, byte for byte. A failure of w ends the copying.
func (s *Server) ReadBuffer(ctx context.Context, name string, w io.Writer) error {
	b, err := s.Buffer(ctx, name)
	if err != nil {
		return err
	}
	// tmux 3.0 prints no newline between the text and its %end line.
	version, _ := s.Version(ctx)
	if b.Size <= smallBuffer && version.atLeast(3, 1) {
		texts, err := s.query(ctx, command{"show-buffer", "-b", b.Name})
		if err != nil {
			return err
		}
		// Releases differ in what they escape or cut short here, but either changes the length.
		text := texts[0]
		if len(text) == b.Size+1 && !strings.Contains(text, `\`) {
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

// maxAppend is the most that one step appends: tmux takes quadratic time to read a long command.
const maxAppend = 1 << 20

// AppendBuffer adds text to a buffer, creating it if need be. tmux does it in one
// step for each megabyte, so appends from several processes are all kept.
func (s *Server) AppendBuffer(ctx context.Context, name, text string) (Buffer, error) {
	if err := checkBufferName(name); err != nil {
		return Buffer{}, err
	}
	if strings.Contains(text, "\x00") {
		return Buffer{}, fmt.Errorf("%w in an append; set or load the whole buffer", errNUL)
	}
	for done := 0; ; {
		end := min(done+maxAppend, len(text))
		b, err := findBuffer(ctx, s.do, name, command{"set-buffer", "-a", "-b", name, "--", text[done:end]})
		switch {
		case text == "" && errors.Is(err, ErrNotFound):
			return b, errEmptyBuffer
		case err != nil && done > 0:
			return b, fmt.Errorf("after appending %d bytes: %w", done, err)
		case err != nil || end == len(text):
			return b, err
		}
		done = end
	}
}

// fill loads r into a scratch buffer and runs then, which must delete or rename it.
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
