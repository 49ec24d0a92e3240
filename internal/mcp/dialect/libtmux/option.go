package libtmux

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) optionTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		readonly.tool("show_option", policy.Inspect, mcpserver.Typed(d.showOption), "Read a tmux option. Its value is null unless it is set at that very level."),
		mutating.tool("set_option", policy.Options, mcpserver.Typed(d.setOption), "Set a tmux option."),
		readonly.tool("show_hooks", policy.Inspect, mcpserver.Typed(d.showHooks), "List the hooks that are set in a scope."),
		readonly.tool("show_hook", policy.Inspect, mcpserver.Typed(d.showHook), "List the commands of one hook."),
		readonly.tool("show_environment", policy.Inspect, mcpserver.Typed(d.showEnvironment),
			"List the variables that tmux gives new panes: a session's, or the global ones. A removed one shows as -NAME."),
		mutating.tool("set_environment", policy.Options, mcpserver.Typed(d.setEnvironment),
			"Set a variable for panes that start later: in a session, or globally."),
	}
}

type scopeIn struct {
	Scope  tmuxsvc.Level `json:"scope" enum:"server,session,window,pane"`
	Target string        `json:"target" desc:"A session's name, a window id or a pane id, as scope says"`
	Global bool          `json:"global_" default:"false" desc:"The defaults for that scope"`
	socketIn
}

func (d *libtmux) scope(ctx context.Context, in scopeIn) (core.Ref, tmuxsvc.Scope, error) {
	scope := tmuxsvc.Scope{Level: in.Scope, Global: in.Global}
	s := selector{level: in.Scope, socket: in.SocketName}
	switch {
	case in.Target == "" || in.Scope == tmuxsvc.ServerLevel:
		return core.Ref{Server: d.server(in.SocketName)}, scope, nil
	case in.Scope == tmuxsvc.SessionLevel:
		s.SessionName = in.Target
	case in.Scope == tmuxsvc.WindowLevel:
		s.windowID = in.Target
	case in.Scope == tmuxsvc.PaneLevel:
		s.paneID = in.Target
	default:
		return core.Ref{}, scope, errors.New("scope is required when target is specified")
	}
	target, err := d.find(ctx, s)
	return target.Ref, scope, err
}

type optionIn struct {
	Option string `json:"option" required:"true"`
	scopeIn
}

type showOptionOut struct {
	Option string `json:"option"`
	Value  any    `json:"value" desc:"An integer, a boolean, a string, null, or for an array an object by index"`
}

func typedValue(value string) any {
	if n, err := strconv.ParseUint(value, 10, 53); err == nil && strconv.FormatUint(n, 10) == value {
		return n
	} else if value == "on" || value == "off" {
		return value == "on"
	}
	return value
}

func (d *libtmux) showOption(ctx context.Context, in optionIn) (showOptionOut, error) {
	out := showOptionOut{Option: in.Option}
	ref, scope, err := d.scope(ctx, in.scopeIn)
	if err != nil {
		return out, err
	} else if in.Option == "" {
		return out, errors.New("option must not be empty")
	}
	options, err := d.core.Options.List(ctx, ref, scope, in.Option, false)
	items := map[int]any{}
	for _, option := range options {
		out.Value = typedValue(option.Value)
		if option.Index >= 0 {
			items[option.Index] = out.Value
			out.Value = items
		}
	}
	return out, err
}

type setOptionIn struct {
	optionIn
	Value string `json:"value" required:"true"`
}

type setOptionOut struct {
	Option string `json:"option"`
	Value  string `json:"value"`
	Status string `json:"status"`
}

func (d *libtmux) setOption(ctx context.Context, in setOptionIn) (setOptionOut, error) {
	ref, scope, err := d.scope(ctx, in.scopeIn)
	if err == nil {
		err = d.core.Options.Set(ctx, ref, scope, in.Option, &in.Value)
	}
	return setOptionOut{in.Option, in.Value, "set"}, err
}

type hook struct {
	Name    string `json:"hook_name"`
	Index   *int   `json:"index"`
	Command string `json:"command"`
}

type hooksOut struct {
	Entries []hook `json:"entries"`
}

type showHookIn struct {
	Name string `json:"hook_name" required:"true"`
	scopeIn
}

func (d *libtmux) showHooks(ctx context.Context, in scopeIn) (hooksOut, error) {
	return d.showHook(ctx, showHookIn{scopeIn: in})
}

func (d *libtmux) showHook(ctx context.Context, in showHookIn) (out hooksOut, _ error) {
	ref, scope, err := d.scope(ctx, in.scopeIn)
	if err != nil {
		return out, err
	}
	hooks, err := d.core.Options.Hooks(ctx, ref, scope, in.Name)
	for _, h := range hooks {
		entry := hook{Name: h.Name, Command: h.Value}
		if h.Index >= 0 {
			entry.Index = &h.Index
		}
		out.Entries = append(out.Entries, entry)
	}
	slices.SortStableFunc(out.Entries, func(a, b hook) int { return cmp.Compare(a.Name, b.Name) })
	return out, err
}

// environmentOf refers to the named session, or to nothing for the global environment.
func (d *libtmux) environmentOf(ctx context.Context, in sessionIn) (core.Ref, error) {
	if !in.given() {
		return core.Ref{Server: d.server(in.SocketName)}, nil
	}
	target, err := d.find(ctx, in.selector())
	return target.Ref, err
}

type environmentOut struct {
	Variables map[string]any `json:"variables" desc:"Strings, or true for a removed variable"`
}

func (d *libtmux) showEnvironment(ctx context.Context, in sessionIn) (environmentOut, error) {
	out := environmentOut{map[string]any{}}
	ref, err := d.environmentOf(ctx, in)
	if err != nil {
		return out, err
	}
	variables, err := d.core.Options.Environment(ctx, ref, !in.given())
	for _, v := range variables {
		if v.Removed {
			out.Variables["-"+v.Name] = true
		} else {
			out.Variables[v.Name] = v.Value
		}
	}
	return out, err
}

type variable struct {
	Name  string `json:"name" required:"true"`
	Value string `json:"value" required:"true"`
}

type setEnvironmentIn struct {
	variable
	sessionIn
}

type setEnvironmentOut struct {
	variable
	Status string `json:"status"`
}

func (d *libtmux) setEnvironment(ctx context.Context, in setEnvironmentIn) (setEnvironmentOut, error) {
	ref, err := d.environmentOf(ctx, in.sessionIn)
	if err == nil {
		err = d.core.Options.SetEnvironment(ctx, ref, !in.given(), in.Name, &in.Value)
	}
	return setEnvironmentOut{in.variable, "set"}, err
}
