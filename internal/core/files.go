package core

import (
	"context"
	"io"
	"path"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// BufferDir is where, in a temporary directory, buffer files go that have no workspace.
const BufferDir = "tmux-mcp-buffers"

// LoadBuffer creates or replaces a buffer with a file's content, and returns its size.
func (c *Core) LoadBuffer(ctx context.Context, a Address, name, file string) (int64, error) {
	defer c.warnOfRestart(ctx, a)
	if _, err := c.reachFresh(ctx, policy.BufferWrite, a); err != nil {
		return 0, err
	}
	s, err := c.reachRunning(ctx, policy.BufferWrite, a)
	if err != nil {
		return 0, err
	}
	text, err := c.copyText(func(w io.Writer) error { return c.files(s).Load(ctx, file, w) })
	if err != nil {
		return 0, err
	}
	defer text.Close()
	return c.writeBuffer(ctx, s, name, text, text.Size())
}

// SaveBuffer creates or replaces a file with a buffer's content, and returns its size.
func (c *Core) SaveBuffer(ctx context.Context, a Address, name, file string) (int64, error) {
	s, err := c.reach(ctx, policy.BufferWrite, a)
	if err != nil {
		return 0, err
	}
	text, err := c.copyBuffer(ctx, s, name) // first, since a restart drops the buffers
	if err != nil {
		return 0, err
	}
	defer text.Close()
	defer c.warnOfRestart(ctx, a)
	if s, err = c.reachFresh(ctx, policy.BufferWrite, a); err != nil {
		return 0, err
	}
	return text.Size(), c.files(s).Save(ctx, file, text)
}

// files returns the files that a tool may read and write for a server.
func (c *Core) files(s *server) buffers.Files {
	rules := c.fileRules(s)
	if adjust := c.conventions.UnconfinedFiles; adjust != nil && !c.settings.Sandboxed() {
		rules = adjust(rules, s.remote != nil)
	}
	if s.remote != nil {
		return buffers.Remote(s.remote, rules)
	}
	return buffers.Local(rules)
}

func (c *Core) fileRules(s *server) buffers.Rules {
	rules := buffers.Rules{Allowed: c.settings.AllowedBufferPaths, MaxBytes: c.settings.MaxBuffer}
	switch {
	case s.box != nil:
		for _, root := range s.box.Roots() {
			rules.Roots = append(rules.Roots, buffers.Root{Path: root.Path, ReadOnly: root.ReadOnly, Open: root.Open})
		}
		return rules
	case s.config.Dir != "":
		rules.Roots = []buffers.Root{{Path: s.config.Dir}}
	case len(rules.Allowed) > 0:
		// A host without our workspace has only what the operator names, or a directory of our own.
		for _, dir := range rules.Allowed {
			rules.Roots = append(rules.Roots, buffers.Root{Path: dir})
		}
	default:
		rules.Roots = []buffers.Root{{Path: path.Join(c.settings.RemoteTmpDir, BufferDir)}}
		rules.CreateDir = true
	}
	for _, mount := range c.settings.Mounts {
		if paths.IsDir(mount.Path) {
			rules.Roots = append(rules.Roots, buffers.Root{Path: mount.Path, ReadOnly: mount.ReadOnly})
		}
	}
	return rules
}
