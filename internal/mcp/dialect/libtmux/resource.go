package libtmux

import (
	"context"
	"errors"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// policyTool returns a tool's policy entry, for work that is allowed whenever that tool is.
func policyTool(name string, groups policy.Group, c class) policy.Tool {
	return policy.Tool{Name: name, Groups: groups, ReadOnly: c == readonly, Profile: c.tier}
}

func (d *libtmux) resources() mcpserver.Resources {
	const (
		session = "tmux://sessions/{session_name}"
		pane    = "tmux://panes/{pane_id}"
	)
	content := mcpserver.Resource{
		URI: pane + "/content{?socket_name}", Name: "get_pane_content", Title: title("pane_content"), Description: "A pane's screen.",
		MIME: "text/plain", Needs: []policy.Tool{policyTool("capture_pane", policy.Capture, readonly)}, Read: d.readScreen,
	}
	return mcpserver.Resources{Decode: true, Templates: []mcpserver.Resource{
		listing("tmux://sessions", "get_sessions", "Every session.", d.readSessions, "list_sessions"),
		listing(session, "get_session", "A session, with its windows.", d.readSession, "get_session_info", "list_windows"),
		listing(session+"/windows", "get_session_windows", "A session's windows.", d.readWindows, "list_windows"),
		listing(session+"/windows/{window_index}", "get_window", "A window, with its panes.", d.readWindow, "get_window_info", "list_panes"),
		listing(pane, "get_pane", "A pane.", d.readPane, "get_pane_info"),
		content,
	}}
}

// listing declares a resource of JSON, which is allowed while the tools that give the same data are.
func listing[T any](uri, name, description string, read func(context.Context, mcpserver.Variables) (T, error), tools ...string) mcpserver.Resource {
	r := mcpserver.Resource{
		URI: uri + "{?socket_name}", Name: name, Title: title(strings.TrimPrefix(name, "get_")), Description: description, MIME: "application/json",
		Read: func(ctx context.Context, v mcpserver.Variables) (string, error) {
			value, err := read(ctx, v)
			if err != nil {
				return "", err
			}
			return dialect.IndentedJSON(value)
		},
	}
	for _, tool := range tools {
		r.Needs = append(r.Needs, policyTool(tool, policy.List, readonly))
	}
	return r
}

func namedSession(v mcpserver.Variables) sessionIn {
	return sessionIn{sessionNames{SessionName: v["session_name"]}, socketIn{v["socket_name"]}}
}

func (d *libtmux) findSession(ctx context.Context, v mcpserver.Variables) (resolved, error) {
	target, err := d.find(ctx, namedSession(v).selector())
	return target, missingAs("Session not found: "+v["session_name"], err)
}

func missingAs(text string, err error) error {
	if _, missing := errors.AsType[*toolError](err); missing {
		return errors.New(text)
	}
	return err
}

func (d *libtmux) readSessions(ctx context.Context, v mcpserver.Variables) ([]session, error) {
	return d.listSessions(ctx, listSessionsIn{socketIn: socketIn{v["socket_name"]}})
}

type sessionTree struct {
	session
	Children []window `json:"windows"`
}

func (d *libtmux) readSession(ctx context.Context, v mcpserver.Variables) (tree sessionTree, _ error) {
	target, err := d.findSession(ctx, v)
	if err == nil {
		tree.session, err = d.session(ctx, target.Ref)
	}
	if err == nil {
		tree.Children, err = d.readWindows(ctx, v)
	}
	return tree, err
}

func (d *libtmux) readWindows(ctx context.Context, v mcpserver.Variables) ([]window, error) {
	windows, err := d.listWindows(ctx, listWindowsIn{sessionIn: namedSession(v)})
	return windows, missingAs("Session not found: "+v["session_name"], err)
}

type windowTree struct {
	window
	Children []pane `json:"panes"`
}

func (d *libtmux) readWindow(ctx context.Context, v mcpserver.Variables) (tree windowTree, _ error) {
	if _, err := d.findSession(ctx, v); err != nil {
		return tree, err
	}
	in := windowIn{WindowIndex: v["window_index"], sessionIn: namedSession(v)}
	target, err := d.find(ctx, in.selector())
	if err == nil {
		tree.window, err = d.window(ctx, target.Ref)
	}
	if err == nil {
		tree.Children, err = d.listPanes(ctx, listPanesIn{windowIn: in})
	}
	return tree, missingAs("Window not found: index "+in.WindowIndex, err)
}

func (d *libtmux) findPane(ctx context.Context, v mcpserver.Variables) (resolved, error) {
	return d.find(ctx, paneIDIn{v["pane_id"], socketIn{v["socket_name"]}}.selector())
}

func (d *libtmux) readPane(ctx context.Context, v mcpserver.Variables) (pane, error) {
	target, err := d.findPane(ctx, v)
	if err != nil {
		return pane{}, err
	}
	return d.pane(ctx, target.Ref)
}

func (d *libtmux) readScreen(ctx context.Context, v mcpserver.Variables) (string, error) {
	target, err := d.findPane(ctx, v)
	if err != nil {
		return "", err
	}
	screen, err := d.core.Panes.Capture(ctx, target.Ref, tmuxsvc.CaptureOptions{})
	return lines(screen), err
}
