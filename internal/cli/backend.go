package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/libtmux"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/native"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/py"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect/rs"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/version"
)

var dialects = map[config.Dialect]func() dialect.Definition{
	config.Native:  native.Definition,
	config.Rust:    rs.Definition,
	config.Python:  py.Definition,
	config.Libtmux: libtmux.Definition,
}

// A backend is the core with a dialect on top.
type backend struct {
	core       *core.Core
	definition dialect.Definition
	dialect    mcpserver.Dialect
	policy     *policy.Policy
}

func (a *app) openBackend(ctx context.Context, settings *config.Settings) (*backend, error) {
	b, err := newBackend(settings)
	if err != nil {
		return nil, err
	}
	return b, b.core.Start(ctx, b.policy, a.Stderr)
}

// newBackend returns one that has not been started.
func newBackend(settings *config.Settings) (_ *backend, err error) {
	define, ok := dialects[settings.Dialect]
	if !ok {
		return nil, fmt.Errorf("this build has no dialect %s", settings.Dialect)
	}
	b := &backend{definition: define()}
	b.core = core.New(settings, b.definition.Conventions)
	b.core.OnWarning(mcpserver.Warn)
	b.core.OnProgress(func(ctx context.Context, message string) { mcpserver.Progress(ctx, 0, 0, message) })
	b.core.NameClients(mcpserver.ClientName)
	b.dialect = b.definition.Declare(b.core)
	if warning := appliance.WorkspaceWarning(settings.Workspace); warning != "" {
		warnFirst(&b.dialect, warning)
	}
	b.dialect.Version = cmp.Or(b.dialect.Version, version.String())
	b.policy, err = policy.New(settings.Rules, b.dialect.PolicyTools())
	if err == nil && b.offersChanges() { // a client that only reads wants to see the agent's pane
		b.core.SeparateClients(func(ctx context.Context) (client core.Client) {
			client.Name, client.Connection = mcpserver.Peer(ctx)
			return client
		})
	}
	return b, err
}

func (b *backend) offersChanges() bool {
	return slices.ContainsFunc(b.dialect.PolicyTools(), func(tool policy.Tool) bool { return !tool.ReadOnly && b.policy.CheckTool(tool) == nil })
}

// warnFirst puts a warning in the instructions and, since some clients drop those, in the first result.
func warnFirst(d *mcpserver.Dialect, warning string) {
	d.Instructions += "\n" + warning
	var given atomic.Bool
	others := d.Notices
	d.Notices = func(ctx context.Context) (lines []string) {
		if others != nil {
			lines = others(ctx)
		}
		if !given.Swap(true) {
			lines = append(lines, warning)
		}
		return lines
	}
}

// serve calls run with the MCP server. With perClient, each client has a sandbox
// of its own for as long as it stays.
func (b *backend) serve(ctx context.Context, perClient bool, run func(context.Context, *mcpserver.Server) error) error {
	options := mcpserver.Options{Policy: b.policy, MaxMessage: b.core.Settings().MaxMessage, TempDir: b.core.Settings().StateDir}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if perClient {
		b.core.Sandboxes.Sweep()
		options.Join = func(ctx context.Context, id mcpserver.ClientID) (context.Context, func()) {
			return b.core.Sandboxes.Join(ctx, string(id))
		}
	} else if err := b.core.Sandboxes.Prepare(ctx, stop); err != nil {
		return err
	}
	err := run(serving, mcpserver.New(b.dialect, options))
	if ctx.Err() == nil && serving.Err() != nil {
		return context.Cause(serving)
	}
	return err
}

func (b *backend) close() {
	if b.definition.Close != nil {
		b.definition.Close()
	}
	b.core.Close()
}
