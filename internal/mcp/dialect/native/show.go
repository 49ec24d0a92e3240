package native

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/version"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// maxShown is how much of a diff or a format a result holds.
const maxShown = 64 << 10

type showIn struct {
	Kind      string   `json:"kind" enum:"server,options,environment,hooks,format,changes" default:"server"`
	Name      string   `json:"name" desc:"One option, variable or hook; or the tmux format"`
	CommandID string   `json:"command_id"`
	Paths     []string `json:"paths"`
	scopeIn
}

// scopeIn says whose options or variables are meant.
type scopeIn struct {
	Global bool `json:"global"`
	targetIn
}

func (in scopeIn) scope() tmuxsvc.Scope {
	scope := tmuxsvc.Scope{Global: in.Global}
	if level := in.Target.Level(); level != tmuxsvc.SessionLevel {
		scope.Level = level
	}
	return scope
}

type showOut struct {
	*ServerReport
	Options     *map[string]string `json:"options,omitempty"`
	Environment *map[string]string `json:"environment,omitempty"`
	Hooks       *map[string]string `json:"hooks,omitempty"`
	Text        *string            `json:"text,omitempty"`
	Truncated   bool               `json:"truncated,omitempty"`
}

// ServerReport is exported only so that encoding/json can reach it through a pointer.
type ServerReport struct {
	Name          core.Address `json:"name"`
	Kind          string       `json:"kind"`
	Tier          sandbox.Tier `json:"tier"`
	Gaps          []string     `json:"gaps"`
	Workspace     string       `json:"workspace"`
	WorkspaceMode sandbox.Mode `json:"workspace_mode"`
	Mounts        []string     `json:"mounts"`
	Network       string       `json:"network"`
	Image         string       `json:"image,omitempty"`
	Limits        limits       `json:"limits"`
	Versions      versions     `json:"versions"`
	Attach        string       `json:"attach"`
	Notes         []string     `json:"notes,omitempty"`
}

// limits holds only those in force.
type limits struct {
	Memory int64   `json:"memory,omitempty"`
	CPUs   float64 `json:"cpus,omitempty"`
	Pids   int64   `json:"pids,omitempty"`
	By     string  `json:"by,omitempty"`
}

type versions struct {
	Self string `json:"tmux-mcp"`
	Tmux string `json:"tmux,omitempty"`
}

func (n native) showTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "show",
		Description: "Show the sandbox and how a person attaches; tmux's options, environment, hooks or a format; or changes, as a diff.",
		Policy:      policy.Tool{Groups: policy.List | policy.Inspect, Profile: policy.ProfileRead},
		Hints:       mcpserver.ReadOnly,
		Handler:     mcpserver.Typed(n.show),
	}
}

func (n native) show(ctx context.Context, in showIn) (showOut, error) {
	if asksForChanges := in.CommandID != "" || len(in.Paths) > 0; asksForChanges && in.Kind == "server" {
		in.Kind = "changes"
	}
	switch in.Kind {
	case "options":
		options, err := n.core.Options.List(ctx, in.ref(), in.scope(), in.Name, true)
		return showOut{Options: byName(options)}, err
	case "hooks":
		hooks, err := n.hooks(ctx, in)
		return showOut{Hooks: byName(hooks)}, err
	case "environment":
		variables, err := n.environment(ctx, in)
		return showOut{Environment: &variables}, err
	case "format":
		if in.Name == "" {
			return showOut{}, errors.New("give the format as name, such as #{pane_current_path}")
		}
		text, err := n.core.Options.Expand(ctx, in.ref(), in.Name)
		return textOut(text), err
	case "changes":
		var diff strings.Builder
		truncated, err := n.core.Sandboxes.Diff(ctx, in.Server, &diff, sandbox.DiffOptions{CommandID: in.CommandID, Paths: in.Paths, Limit: maxShown})
		return showOut{Text: new(termtext.Valid(diff.String())), Truncated: truncated}, err
	}
	info, err := n.core.Servers.Describe(ctx, in.Server)
	return showOut{ServerReport: n.report(info)}, err
}

func textOut(text string) showOut {
	return showOut{Text: new(termtext.Head(text, maxShown)), Truncated: len(text) > maxShown}
}

func (n native) report(info core.ServerInfo) *ServerReport {
	report := &ServerReport{
		Name: info.Address, Kind: info.Address.Kind(), Tier: info.Tier, Gaps: append([]string{}, info.Gaps...),
		Workspace: info.Workspace, WorkspaceMode: info.Mode, Mounts: *entries(info.Mounts, sandbox.Mount.String),
		Network: info.Network.String(), Image: info.Image,
		Limits:   limits{info.Limits.Memory, info.Limits.CPUs, info.Limits.Pids, info.LimitsBy},
		Versions: versions{version.String(), info.Tmux}, Attach: info.Attach,
	}
	for _, passed := range info.Unavailable {
		report.Notes = append(report.Notes, fmt.Sprintf("The tier %s is not available: %s.", passed.Tier, passed.Problem))
	}
	if n.core.Settings().Scratch {
		report.Notes = append(report.Notes, "The workspace is a scratch directory; set TMUX_MCP_WORKSPACE to work on a project.")
	}
	return report
}

func byName(options []tmuxsvc.Option) *map[string]string {
	values := map[string]string{}
	for _, option := range options {
		if option.Index >= 0 {
			option.Name += fmt.Sprintf("[%d]", option.Index)
		}
		values[option.Name] = option.Value
	}
	return &values
}

// hooks gives those in force: the target's own, and the global ones that it does not override.
func (n native) hooks(ctx context.Context, in showIn) ([]tmuxsvc.Option, error) {
	global, err := n.core.Options.Hooks(ctx, in.ref(), tmuxsvc.Scope{Level: tmuxsvc.ServerLevel}, in.Name)
	if err != nil || in.Global {
		return global, err
	}
	own, err := n.core.Options.Hooks(ctx, in.ref(), in.scope(), in.Name)
	inherited := slices.DeleteFunc(global, func(hook tmuxsvc.Option) bool {
		return slices.ContainsFunc(own, func(other tmuxsvc.Option) bool { return other.Name == hook.Name })
	})
	return append(inherited, own...), err
}

// environment gives what a new pane would get: the global variables under the session's.
func (n native) environment(ctx context.Context, in showIn) (map[string]string, error) {
	variables, err := n.core.Options.Environment(ctx, in.ref(), true)
	if err == nil && !in.Global {
		var own []tmuxsvc.Variable
		own, err = n.core.Options.Environment(ctx, in.ref(), false)
		variables = append(variables, own...)
	}
	values := map[string]string{}
	for _, v := range variables {
		values[v.Name] = v.Value
		unwanted := in.Name != "" && v.Name != in.Name
		if v.Removed || unwanted {
			delete(values, v.Name)
		}
	}
	return values, err
}
