package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Buffers lists the paste buffers, newest first.
func (c *Core) Buffers(ctx context.Context, a Address) ([]tmuxsvc.Buffer, error) {
	return c.buffers(ctx, policy.ListBuffers, a)
}

// ReadableBuffers is [Core.Buffers] as a part of reading them all.
func (c *Core) ReadableBuffers(ctx context.Context, a Address) ([]tmuxsvc.Buffer, error) {
	return c.buffers(ctx, policy.BufferRead, a)
}

func (c *Core) buffers(ctx context.Context, op policy.Group, a Address) ([]tmuxsvc.Buffer, error) {
	s, err := c.reach(ctx, op, a)
	if err != nil {
		return nil, err
	}
	return s.tmux.Buffers(ctx)
}

// SetBuffer creates or replaces a buffer, and returns its size.
func (c *Core) SetBuffer(ctx context.Context, a Address, name, text string) (int64, error) {
	s, err := c.reachToStore(ctx, a, text)
	if err != nil {
		return 0, err
	}
	return c.writeBuffer(ctx, s, name, strings.NewReader(text), int64(len(text)))
}

// AppendBuffer adds to a buffer, creating it if need be, and returns its size.
func (c *Core) AppendBuffer(ctx context.Context, a Address, name, text string) (int64, error) {
	s, err := c.reachToStore(ctx, a, text)
	if err != nil {
		return 0, err
	}
	s.appending.Lock()
	defer s.appending.Unlock()
	old, err := c.copyBuffer(ctx, s, name)
	if errors.Is(err, tmuxsvc.ErrNotFound) {
		return c.writeBuffer(ctx, s, name, strings.NewReader(text), int64(len(text)))
	} else if err != nil {
		return 0, err
	}
	defer old.Close()
	return c.writeBuffer(ctx, s, name, io.MultiReader(old, strings.NewReader(text)), old.Size()+int64(len(text)))
}

func (c *Core) reachToStore(ctx context.Context, a Address, text string) (*server, error) {
	if err := firstError(c.policy.Allow(ctx, policy.BufferWrite), c.policy.CheckBuffer(text)); err != nil {
		return nil, err
	}
	return c.reachRunning(ctx, policy.BufferWrite, a)
}

func (c *Core) writeBuffer(ctx context.Context, s *server, name string, r io.Reader, size int64) (int64, error) {
	if limit := c.settings.MaxBuffer; size > limit {
		return 0, fmt.Errorf("the buffer would be %d bytes, and the limit is %d (TMUX_MCP_MAX_BUFFER)", size, limit)
	}
	return size, s.tmux.WriteBuffer(ctx, name, r)
}

// RenameBuffer renames a buffer, replacing any that has the new name.
func (c *Core) RenameBuffer(ctx context.Context, a Address, from, to string) error {
	s, err := c.reach(ctx, policy.BufferWrite, a)
	if err != nil {
		return err
	}
	return s.tmux.RenameBuffer(ctx, from, to)
}

// DeleteBuffer deletes a buffer.
func (c *Core) DeleteBuffer(ctx context.Context, a Address, name string) error {
	s, err := c.reach(ctx, policy.BufferWrite, a)
	if err != nil {
		return err
	}
	return s.tmux.DeleteBuffer(ctx, name)
}

// ReadBuffer reads a part of a buffer, byte for byte; given no name, of the newest.
func (c *Core) ReadBuffer(ctx context.Context, a Address, name string, slice Slice) (Page, error) {
	s, err := c.reach(ctx, policy.BufferRead, a)
	if err != nil {
		return Page{}, err
	}
	buffer, err := s.tmux.Buffer(ctx, name)
	if err != nil {
		return Page{}, err
	}
	size := int64(buffer.Size)
	offset, err := slice.From.offsetIn(size)
	if err != nil {
		return Page{}, err
	}
	part := window{skip: offset, keep: slice.MaxBytes + utf8.UTFMax}
	if err := s.tmux.ReadBuffer(ctx, buffer.Name, &part); err != nil && !errors.Is(err, errWindowFull) {
		return Page{}, err
	}
	text := slice.cut(string(part.data))
	next := offset + int64(len(text))
	return Page{Text: text, Next: OffsetCursor(next), More: next < size, Size: size}, nil
}

var errWindowFull = errors.New("the window is full")

// window keeps one stretch of what is written to it.
type window struct {
	skip int64
	keep int
	data []byte
}

func (w *window) Write(p []byte) (int, error) {
	skipped := min(w.skip, int64(len(p)))
	w.skip -= skipped
	rest := p[skipped:]
	if w.data = append(w.data, rest[:min(len(rest), w.keep-len(w.data))]...); len(w.data) == w.keep {
		return len(p), errWindowFull
	}
	return len(p), nil
}

// OpenBuffer copies a buffer, or given no name the newest, for reading at any offset.
func (c *Core) OpenBuffer(ctx context.Context, a Address, name string) (*Text, error) {
	s, err := c.reach(ctx, policy.BufferRead, a)
	if err != nil {
		return nil, err
	}
	return c.copyBuffer(ctx, s, name)
}

func (c *Core) copyBuffer(ctx context.Context, s *server, name string) (*Text, error) {
	return c.copyText(func(w io.Writer) error { return s.tmux.ReadBuffer(ctx, name, w) })
}
