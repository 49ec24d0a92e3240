package libtmux

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) bufferTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		typing.tool("load_buffer", policy.BufferWrite, mcpserver.Typed(d.loadBuffer),
			"Store text in a new paste buffer, for paste_buffer. It lasts until delete_buffer, or until this program ends."),
		readonly.tool("show_buffer", policy.BufferRead, mcpserver.Typed(d.showBuffer), "Read a buffer from load_buffer."),
		mutating.tool("delete_buffer", policy.BufferWrite, mcpserver.Typed(d.deleteBuffer), "Delete a buffer from load_buffer."),
	}
}

// bufferName keeps these tools away from a person's buffers, which may hold their clipboard.
// Counted repeats are slow to compile, which every start of the program would pay for.
var bufferName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^libtmux_mcp_[0-9a-f]{32}_[A-Za-z0-9_.-]{1,64}$`) })

type bufferIn struct {
	Name string `json:"buffer_name" required:"true" desc:"As load_buffer returned it"`
}

func (in bufferIn) check() error {
	if !bufferName().MatchString(in.Name) {
		return refuse("Invalid buffer name: %s; only one that load_buffer returned can be used", pythonString(clip(in.Name)))
	}
	return nil
}

// ownBuffer is a buffer that this process created.
type ownBuffer struct {
	server core.Address
	name   string
}

type loadBufferIn struct {
	Content     string `json:"content" required:"true"`
	LogicalName string `json:"logical_name" desc:"A label of up to 64 letters, digits and _.-"`
	socketIn
}

type loadBufferOut struct {
	Name        string  `json:"buffer_name"`
	LogicalName *string `json:"logical_name"`
}

func (d *libtmux) loadBuffer(ctx context.Context, in loadBufferIn) (loadBufferOut, error) {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	buffer := ownBuffer{d.server(in.SocketName), fmt.Sprintf("libtmux_mcp_%x_%s", random, cmp.Or(in.LogicalName, "buf"))}
	if !bufferName().MatchString(buffer.name) {
		return loadBufferOut{}, refuse("Invalid logical buffer name: %s; it takes 1 to 64 letters, digits and _.-", pythonString(clip(in.LogicalName)))
	}
	_, err := d.core.Buffers.Set(ctx, buffer.server, buffer.name, in.Content)
	// A client's own sandbox ends with the client, and its buffers with it.
	if err == nil && !d.core.Settings().SandboxPerClient {
		d.buffers.Store(buffer, nil)
	}
	return loadBufferOut{buffer.name, orNull(in.LogicalName)}, prefixTmuxError("load-buffer failed", err)
}

type showBufferIn struct {
	bufferIn
	maxLinesIn
	socketIn
}

type showBufferOut struct {
	Name string `json:"buffer_name"`
	content
}

func (d *libtmux) showBuffer(ctx context.Context, in showBufferIn) (showBufferOut, error) {
	if err := in.check(); err != nil {
		return showBufferOut{}, err
	}
	server, limit := d.server(in.SocketName), lastLines(in.MaxLines)
	page, err := d.core.Buffers.Read(ctx, server, in.Name, core.Slice{MaxBytes: limit.Bytes})
	tail := limit.Keep(page.Text)
	if page.More {
		tail, err = d.core.Buffers.Tail(ctx, server, in.Name, limit)
	} else if !tail.Truncated() {
		tail.Text = page.Text // with its final newline
	}
	return showBufferOut{in.Name, contentOf(tail)}, prefixTmuxError("show-buffer failed for '"+in.Name+"'", err)
}

type deleteBufferIn struct {
	bufferIn
	socketIn
}

func (d *libtmux) deleteBuffer(ctx context.Context, in deleteBufferIn) (string, error) {
	if err := in.check(); err != nil {
		return "", err
	}
	server := d.server(in.SocketName)
	err := d.core.Buffers.Delete(ctx, server, in.Name)
	if err == nil {
		d.buffers.Delete(ownBuffer{server, in.Name})
	}
	return fmt.Sprintf("Buffer '%s' deleted", in.Name), prefixTmuxError("delete-buffer failed for '"+in.Name+"'", err)
}

func (d *libtmux) deleteOwnBuffers() {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// The cleanup is allowed wherever load_buffer is.
	ctx = policy.WithTool(ctx, policyTool("load_buffer", policy.BufferWrite, typing))
	for key := range d.buffers.Range {
		buffer := key.(ownBuffer)
		if err := d.core.Buffers.Delete(ctx, buffer.server, buffer.name); err != nil && !tmuxsvc.IsMissing(err) {
			slog.Warn("cannot delete a buffer", "name", buffer.name, "error", err)
		}
	}
}
