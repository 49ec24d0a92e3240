package host

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// bare implements what is the same for all hosts that have no sandbox around them.
type bare struct {
	opts   *Options
	config Config
}

func (b *bare) Config() Config { return b.config }

func (b *bare) Diff(io.Writer, DiffOptions) (DiffResult, error) {
	return DiffResult{}, fmt.Errorf("%s is not sandboxed, so what its commands change is not recorded", b.config.Address)
}

func (b *bare) Ports() ([]Port, error) {
	return nil, fmt.Errorf("%s is not sandboxed, so its ports are its machine's: run `ss -ltnp` there", b.config.Address)
}

func (*bare) Connected(context.Context, *tmuxsvc.Server)       {}
func (*bare) PaneStarted(context.Context, tmuxsvc.Pane)        {}
func (*bare) TakeNotes(context.Context, tmuxsvc.Pane) []string { return nil }
func (*bare) Admit(context.Context, Work) error                { return nil }
func (*bare) Ended() (string, bool)                            { return "", false }

func (b *bare) info(attach string) Info {
	return Info{
		Address: b.config.Address, Running: true, Tier: config.Off,
		Gaps:      []string{"This server is not sandboxed: its commands can do whatever its user can."},
		Workspace: b.config.Tmux.Dir, Mode: sandbox.ReadWrite, Mounts: b.opts.Settings.Mounts,
		Attach: attach, Relay: relayCommand(b.opts.Settings, b.config.Address),
	}
}

// BufferDir is where, in a temporary directory, buffer files go that have no workspace.
const BufferDir = "tmux-mcp-buffers"

func (b *bare) fileRules(tempDir, workDir string) buffers.Rules {
	s := b.opts.Settings
	rules := buffers.Rules{Allowed: s.AllowedBufferPaths, MaxBytes: s.MaxBuffer}
	switch workspace := b.config.Tmux.Dir; {
	case workspace != "":
		rules.Roots = []buffers.Root{{Path: workspace}}
	case len(rules.Allowed) > 0:
		for _, dir := range rules.Allowed {
			rules.Roots = append(rules.Roots, buffers.Root{Path: dir})
		}
	default:
		rules.Roots, rules.CreateDir = []buffers.Root{{Path: path.Join(tempDir, BufferDir)}}, true
	}
	for _, mount := range s.Mounts {
		if paths.IsDir(mount.Path) {
			rules.Roots = append(rules.Roots, buffers.Root{Path: mount.Path, ReadOnly: mount.ReadOnly})
		}
	}
	if b.opts.UnconfinedFiles != nil && !s.Sandboxed() {
		return b.opts.UnconfinedFiles(rules, tempDir, workDir)
	}
	return rules
}
