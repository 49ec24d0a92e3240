package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Buffers reads and writes tmux's paste buffers.
type Buffers struct{ *shared }

// List lists the paste buffers, newest first.
func (svc Buffers) List(ctx context.Context, a Address) ([]tmuxsvc.Buffer, error) {
	return svc.list(ctx, policy.ListBuffers, a)
}

// ListReadable is [Buffers.List] for a caller that needs only the permission to read buffers.
func (svc Buffers) ListReadable(ctx context.Context, a Address) ([]tmuxsvc.Buffer, error) {
	return svc.list(ctx, policy.BufferRead, a)
}

func (svc Buffers) list(ctx context.Context, op policy.Group, a Address) ([]tmuxsvc.Buffer, error) {
	s, err := svc.gate.open(ctx, op, a)
	if err != nil {
		return nil, err
	}
	return s.tmux.Buffers(ctx)
}

// Set creates or replaces a buffer, and returns its size.
func (svc Buffers) Set(ctx context.Context, a Address, name, text string) (int64, error) {
	s, err := svc.openToStore(ctx, a, text)
	if err != nil {
		return 0, err
	}
	return svc.write(ctx, s, name, strings.NewReader(text), int64(len(text)))
}

// Append adds to a buffer, creating it if need be, and returns its size.
func (svc Buffers) Append(ctx context.Context, a Address, name, text string) (int64, error) {
	s, err := svc.openToStore(ctx, a, text)
	if err != nil {
		return 0, err
	}
	old, err := s.tmux.Buffer(ctx, name)
	if err != nil && !errors.Is(err, tmuxsvc.ErrNotFound) {
		return 0, err
	}
	if err := svc.checkSize(int64(old.Size + len(text))); err != nil {
		return 0, err
	}
	now, err := s.tmux.AppendBuffer(ctx, name, text)
	return int64(now.Size), err
}

func (svc Buffers) openToStore(ctx context.Context, a Address, text string) (*server, error) {
	if err := cmp.Or(svc.policy.Allow(ctx, policy.BufferWrite), svc.policy.CheckBuffer(text)); err != nil {
		return nil, err
	}
	return svc.gate.openRunning(ctx, policy.BufferWrite, a)
}

func (svc Buffers) checkSize(size int64) error {
	if limit := svc.settings.MaxBuffer; size > limit {
		return fmt.Errorf("the buffer would be %d bytes, and the limit is %d (TMUX_MCP_MAX_BUFFER)", size, limit)
	}
	return nil
}

func (svc Buffers) write(ctx context.Context, s *server, name string, r io.Reader, size int64) (int64, error) {
	if err := svc.checkSize(size); err != nil {
		return 0, err
	}
	return size, s.tmux.WriteBuffer(ctx, name, r)
}

// Rename renames a buffer, replacing any that has the new name.
func (svc Buffers) Rename(ctx context.Context, a Address, from, to string) error {
	s, err := svc.gate.open(ctx, policy.BufferWrite, a)
	if err != nil {
		return err
	}
	return s.tmux.RenameBuffer(ctx, from, to)
}

// Delete deletes a buffer.
func (svc Buffers) Delete(ctx context.Context, a Address, name string) error {
	s, err := svc.gate.open(ctx, policy.BufferWrite, a)
	if err != nil {
		return err
	}
	return s.tmux.DeleteBuffer(ctx, name)
}

// Read reads a part of a buffer, byte for byte; given no name, of the newest.
func (svc Buffers) Read(ctx context.Context, a Address, name string, slice Slice) (Page, error) {
	whole, err := svc.Open(ctx, a, name)
	if err != nil {
		return Page{}, err
	}
	defer whole.Close()
	size := whole.Size()
	offset, err := slice.From.offsetIn(size)
	if err != nil {
		return Page{}, err
	}
	if slice.Tail {
		text, start, err := slice.end(whole.SectionReader, offset)
		return tailPage(text, offset, start, size), err
	}
	part := make([]byte, min(int64(slice.MaxBytes+utf8.UTFMax), size-offset))
	if n, err := whole.ReadAt(part, offset); n < len(part) {
		return Page{}, err
	}
	text := slice.cut(string(part))
	next := offset + int64(len(text))
	return Page{Text: text, Next: OffsetCursor(next), More: next < size, Size: size}, nil
}

// Open copies a buffer, or given no name the newest, for reading at any offset.
func (svc Buffers) Open(ctx context.Context, a Address, name string) (*Text, error) {
	s, err := svc.gate.open(ctx, policy.BufferRead, a)
	if err != nil {
		return nil, err
	}
	return svc.copyBuffer(ctx, s, name)
}

func (svc Buffers) copyBuffer(ctx context.Context, s *server, name string) (*Text, error) {
	buffer, err := s.tmux.Buffer(ctx, name)
	if err != nil {
		return nil, err
	}
	if text := s.copies.get(buffer); text != nil {
		return text, nil
	}
	text, err := svc.copyText(func(w io.Writer) error { return s.tmux.ReadBuffer(ctx, buffer.Name, w) })
	if err == nil {
		s.copies.put(buffer, text)
	}
	return text, err
}
