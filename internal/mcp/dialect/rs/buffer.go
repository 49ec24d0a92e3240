package rs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/resources"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

func (d *rs) bufferTools() []tool {
	return []tool{{
		name: "list-buffers", doing: "listing buffers", groups: policy.ListBuffers, handler: mcpserver.Typed(d.listBuffers),
		description: "List the paste buffers and their sizes, newest first.",
	}, {
		name: "show-buffer", doing: "showing buffer", groups: policy.BufferRead, handler: mcpserver.Typed(d.showBuffer),
		description: "Read a slice of a buffer. search-buffer finds the offsets worth reading.",
	}, {
		name: "set-buffer", doing: "setting buffer", groups: policy.BufferWrite, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.setBuffer),
		description: "Create or replace a buffer.",
	}, {
		name: "append-buffer", doing: "appending buffer", groups: policy.BufferWrite, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.appendBuffer),
		description: "Add to the end of a buffer, creating it if need be.",
	}, {
		name: "rename-buffer", doing: "renaming buffer", groups: policy.BufferWrite, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.renameBuffer),
		description: "Rename a buffer, replacing any that has the new name.",
	}, {
		name: "delete-buffer", doing: "deleting buffer", groups: policy.BufferWrite, hints: mcpserver.Destructive, handler: mcpserver.Typed(d.deleteBuffer),
		description: "Delete a buffer.",
	}, {
		name: "save-buffer", doing: "saving buffer", groups: policy.BufferWrite, hints: mcpserver.Destructive | mcpserver.OpenWorld, handler: mcpserver.Typed(d.saveBuffer),
		description: "Create or replace a file with a buffer's content. " + d.pathRules(),
	}, {
		name: "load-buffer", doing: "loading buffer", groups: policy.BufferWrite, hints: mcpserver.Destructive | mcpserver.OpenWorld, handler: mcpserver.Typed(d.loadBuffer),
		description: "Create or replace a buffer with a file's content. " + d.pathRules(),
	}}
}

// fileRules are those of tmux-mcp-rs, which hold while sandboxing is off.
func (d *rs) fileRules(usual buffers.Rules, temp, cwd string) buffers.Rules {
	settings := d.core.Settings()
	rules := buffers.Rules{Dir: cwd, MaxBytes: usual.MaxBytes, NoDotDot: settings.SecurityEnabled}
	dirs := settings.AllowedBufferPaths
	if !settings.SecurityEnabled {
		dirs = []string{"/"}
	} else if dirs == nil {
		rules.Dir, rules.RelativeOnly, rules.CreateDir = path.Join(temp, core.BufferDir), true, true
		dirs = []string{rules.Dir}
	}
	rules.Roots = resources.Each(dirs, func(dir string) buffers.Root { return buffers.Root{Path: dir} })
	return rules
}

func (d *rs) pathRules() string {
	switch settings := d.core.Settings(); {
	case settings.AllowedBufferPaths != nil:
		return "The file must be in one of the allowed buffer paths."
	case settings.Sandboxed():
		return "The file must be in the workspace or a mounted directory."
	case settings.SecurityEnabled:
		return "The path must be relative, and starts at " + core.BufferDir + " in the temporary directory."
	}
	return "A relative path starts at the working directory."
}

type bufferList struct {
	Buffers []buffer `json:"buffers"`
}

type buffer struct {
	Name       string `json:"name"`
	Size       int    `json:"size"`
	SizeBytes  int    `json:"sizeBytes"`
	OrderIndex int    `json:"orderIndex"`
	Created    int64  `json:"created"`
}

func (d *rs) listBuffers(ctx context.Context, in socketIn) (list bufferList, err error) {
	all, err := d.core.Buffers.List(ctx, d.server(in))
	for i, b := range all {
		list.Buffers = append(list.Buffers, buffer{b.Name, b.Size, b.Size, i, b.Created.Unix()})
	}
	return list, err
}

type showIn struct {
	Name     string `json:"name" desc:"By default the newest buffer"`
	Offset   int64  `json:"offsetBytes" min:"0"`
	MaxBytes int64  `json:"maxBytes" default:"65536" min:"0"`
	socketIn
}

// showBuffer ends a slice at exactly maxBytes, even inside a character, since
// callers page by adding maxBytes to the offset.
func (d *rs) showBuffer(ctx context.Context, in showIn) (string, error) {
	length := int(min(in.MaxBytes, d.core.Settings().MaxBuffer))
	if err := mcpserver.ReserveResult(ctx, int64(length)); err != nil {
		return "", err
	}
	slice := core.Slice{From: core.OffsetCursor(in.Offset), MaxBytes: length + utf8.UTFMax}
	page, err := d.core.Buffers.Read(ctx, d.server(in.socketIn), in.Name, slice)
	if errors.Is(err, core.ErrPastEnd) {
		return "", nil
	}
	return page.Text[:min(length, len(page.Text))], err
}

type bufferIn struct {
	Name id `json:"name" required:"true" desc:"The buffer's name"`
	socketIn
}

type contentIn struct {
	bufferIn
	Content string `json:"content" required:"true"`
}

func (d *rs) setBuffer(ctx context.Context, in contentIn) (string, error) {
	_, err := d.core.Buffers.Set(ctx, d.server(in.socketIn), string(in.Name), in.Content)
	return fmt.Sprintf("Buffer %s set", in.Name), err
}

func (d *rs) appendBuffer(ctx context.Context, in contentIn) (string, error) {
	_, err := d.core.Buffers.Append(ctx, d.server(in.socketIn), string(in.Name), in.Content)
	return fmt.Sprintf("Buffer %s appended", in.Name), err
}

type renameBufferIn struct {
	From string `json:"from" required:"true"`
	To   string `json:"to" required:"true"`
	socketIn
}

func (d *rs) renameBuffer(ctx context.Context, in renameBufferIn) (string, error) {
	return fmt.Sprintf("Buffer %s renamed to %s", in.From, in.To), d.core.Buffers.Rename(ctx, d.server(in.socketIn), in.From, in.To)
}

func (d *rs) deleteBuffer(ctx context.Context, in bufferIn) (string, error) {
	return fmt.Sprintf("Buffer %s deleted", in.Name), d.core.Buffers.Delete(ctx, d.server(in.socketIn), string(in.Name))
}

type fileIn struct {
	bufferIn
	Path string `json:"path" required:"true"`
}

func (d *rs) saveBuffer(ctx context.Context, in fileIn) (string, error) {
	_, err := d.core.Buffers.Save(ctx, d.server(in.socketIn), string(in.Name), in.Path)
	return fmt.Sprintf("Buffer %s saved to %s", in.Name, in.Path), err
}

func (d *rs) loadBuffer(ctx context.Context, in fileIn) (string, error) {
	_, err := d.core.Buffers.Load(ctx, d.server(in.socketIn), string(in.Name), in.Path)
	return fmt.Sprintf("Buffer %s loaded from %s", in.Name, in.Path), err
}
