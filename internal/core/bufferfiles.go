package core

import (
	"context"
	"io"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

// Load creates or replaces a buffer with a file's content, and returns its size.
func (svc Buffers) Load(ctx context.Context, a Address, name, file string) (int64, error) {
	if _, err := svc.gate.openForWork(ctx, policy.BufferWrite, a); err != nil {
		return 0, err
	}
	s, err := svc.gate.openRunning(ctx, policy.BufferWrite, a)
	if err != nil {
		return 0, err
	}
	text, err := svc.copyText(func(w io.Writer) error { return s.host.Files().Load(ctx, file, w) })
	if err != nil {
		return 0, err
	}
	defer text.Close()
	return svc.write(ctx, s, name, text, text.Size())
}

// Save creates or replaces a file with a buffer's content, and returns its size.
func (svc Buffers) Save(ctx context.Context, a Address, name, file string) (int64, error) {
	s, err := svc.gate.open(ctx, policy.BufferWrite, a)
	if err != nil {
		return 0, err
	}
	text, err := svc.copyBuffer(ctx, s, name) // first, since a restart drops the buffers
	if err != nil {
		return 0, err
	}
	defer text.Close()
	if s, err = svc.gate.openForWork(ctx, policy.BufferWrite, a); err != nil {
		return 0, err
	}
	return text.Size(), s.host.Files().Save(ctx, file, text)
}
