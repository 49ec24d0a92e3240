package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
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
	old, err := s.tmux.Buffer(ctx, name)
	if err != nil && !errors.Is(err, tmuxsvc.ErrNotFound) {
		return 0, err
	}
	if err := c.checkBufferSize(int64(old.Size + len(text))); err != nil {
		return 0, err
	}
	now, err := s.tmux.AppendBuffer(ctx, name, text)
	return int64(now.Size), err
}

func (c *Core) reachToStore(ctx context.Context, a Address, text string) (*server, error) {
	if err := firstError(c.policy.Allow(ctx, policy.BufferWrite), c.policy.CheckBuffer(text)); err != nil {
		return nil, err
	}
	return c.reachRunning(ctx, policy.BufferWrite, a)
}

func (c *Core) checkBufferSize(size int64) error {
	if limit := c.settings.MaxBuffer; size > limit {
		return fmt.Errorf("the buffer would be %d bytes, and the limit is %d (TMUX_MCP_MAX_BUFFER)", size, limit)
	}
	return nil
}

func (c *Core) writeBuffer(ctx context.Context, s *server, name string, r io.Reader, size int64) (int64, error) {
	if err := c.checkBufferSize(size); err != nil {
		return 0, err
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
	whole, err := c.OpenBuffer(ctx, a, name)
	if err != nil {
		return Page{}, err
	}
	defer whole.Close()
	size := whole.Size()
	offset, err := slice.From.offsetIn(size)
	if err != nil {
		return Page{}, err
	}
	part := make([]byte, min(int64(slice.MaxBytes+utf8.UTFMax), size-offset))
	if n, err := whole.ReadAt(part, offset); n < len(part) {
		return Page{}, err
	}
	text := slice.cut(string(part))
	next := offset + int64(len(text))
	return Page{Text: text, Next: OffsetCursor(next), More: next < size, Size: size}, nil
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
	buffer, err := s.tmux.Buffer(ctx, name)
	if err != nil {
		return nil, err
	}
	if text := s.copies.get(buffer); text != nil {
		return text, nil
	}
	text, err := c.copyText(func(w io.Writer) error { return s.tmux.ReadBuffer(ctx, buffer.Name, w) })
	if err == nil {
		s.copies.put(buffer, text)
	}
	return text, err
}

// copyLifetime is how long an unused copy of a buffer is kept.
const copyLifetime = time.Minute

// bufferCopies caches large buffers by name. tmux can only send a buffer whole,
// so without it, paging through one would take quadratic time.
type bufferCopies struct {
	mu     sync.Mutex
	byName map[string]*bufferCopy
}

type bufferCopy struct {
	revision string
	text     *Text
	expiry   *time.Timer
}

// get returns nil unless the cached copy is current.
func (b *bufferCopies) get(buffer tmuxsvc.Buffer) *Text {
	b.mu.Lock()
	defer b.mu.Unlock()
	cached := b.byName[buffer.Name]
	if cached == nil || cached.revision != buffer.Revision {
		return nil
	}
	cached.expiry.Reset(copyLifetime)
	return cached.text.share()
}

func (b *bufferCopies) put(buffer tmuxsvc.Buffer, text *Text) {
	if buffer.Revision == "" || text.Size() <= maxTextInMemory {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byName == nil {
		b.byName = map[string]*bufferCopy{}
	}
	if old := b.byName[buffer.Name]; old != nil {
		old.text.Close()
	}
	cached := &bufferCopy{revision: buffer.Revision, text: text.share()}
	cached.expiry = time.AfterFunc(copyLifetime, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.byName[buffer.Name] == cached {
			delete(b.byName, buffer.Name)
			cached.text.Close()
		}
	})
	b.byName[buffer.Name] = cached
}
