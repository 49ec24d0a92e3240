package resources

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// listedCommands keeps the list short, since clients fetch it after every command.
const listedCommands = 100

func (p provider) list(ctx context.Context) ([]mcpserver.Entry, error) {
	var entries []mcpserver.Entry
	if _, err := p.core.Servers.Default(ctx); err == nil {
		if entries, err = p.listServer(ctx); err != nil {
			return nil, err
		}
	}
	commands, err := listable(p.core.Commands.Recent(policy.WithTool(ctx, p.results), listedCommands))
	for _, cmd := range commands {
		const nameBytes = 60
		firstLine, _, _ := strings.Cut(cmd.Text, "\n")
		entries = append(entries, mcpserver.Entry{URI: CommandURI(cmd.ID), Name: "Command: " + termtext.Head(firstLine, nameBytes)})
	}
	return entries, err
}

func (p provider) listServer(ctx context.Context) ([]mcpserver.Entry, error) {
	sessions, err := listable(p.core.Layout.Sessions(policy.WithTool(ctx, p.sessions), core.Address{}))
	var windows map[tmuxsvc.SessionID][]windowPanes
	if len(sessions) > 0 {
		windows, err = p.layout(ctx)
	}
	var entries []mcpserver.Entry
	listed := map[string]bool{} // a window can be in several sessions
	add := func(uri, format string, args ...any) {
		if !listed[uri] {
			entries, listed[uri] = append(entries, mcpserver.Entry{URI: uri, Name: fmt.Sprintf(format, args...)}), true
		}
	}
	add(serverURI, "Server")
	for _, session := range sessions {
		for _, window := range windows[session.ID] {
			for _, pane := range window.visible {
				uri := "tmux://pane/" + pane.ID.String()
				add(uri, "Pane: %s - %s - %s", session.Name, pane.ID, pane.Title)
				add(uri+"/info", "Pane info: %s - %s", session.Name, pane.ID)
			}
			if window.allVisible() {
				add("tmux://window/"+window.ID.String()+"/info", "Window info: %s - %s", session.Name, window.Name)
			}
		}
		add("tmux://session/"+session.ID.String()+"/tree", "Session tree: %s", session.Name)
	}
	add(clientsURI, "Clients")
	return entries, err
}

// windowPanes is a window with the panes that the policy allows to be listed.
type windowPanes struct {
	tmuxsvc.Window
	visible []tmuxsvc.Pane
}

func (w windowPanes) allVisible() bool { return len(w.visible) >= w.Panes }

// layout returns each session's windows.
func (p provider) layout(ctx context.Context) (map[tmuxsvc.SessionID][]windowPanes, error) {
	windows, err := listable(p.core.Layout.Windows(policy.WithTool(ctx, p.windows), core.Address{}))
	if err != nil {
		return nil, err
	}
	panes, err := listable(p.core.Layout.Panes(policy.WithTool(ctx, p.panes), core.Address{}))
	type link struct {
		session tmuxsvc.SessionID
		index   int
	}
	panesAt := map[link][]tmuxsvc.Pane{}
	for _, pane := range panes {
		at := link{pane.Session, pane.WindowIndex}
		panesAt[at] = append(panesAt[at], pane)
	}
	bySession := map[tmuxsvc.SessionID][]windowPanes{}
	for _, w := range windows {
		bySession[w.Session] = append(bySession[w.Session], windowPanes{w, panesAt[link{w.Session, w.Index}]})
	}
	return bySession, err
}

// listable turns a list that is denied, or whose server is not running, into an empty one.
func listable[T any](records []T, err error) ([]T, error) {
	if _, denied := errors.AsType[*policy.Denial](err); denied {
		return nil, nil
	}
	return core.OrNone(records, err)
}
