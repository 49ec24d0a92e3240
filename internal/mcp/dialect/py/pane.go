package py

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d py) paneTools() []mcpserver.Tool {
	readPane := read.tool("read_pane", policy.Capture, handle(d, d.readPane),
		"Read a pane's screen and the history above it. A full-screen program has only its screen.")
	readPane.Defaults = map[string]string{"lines": strconv.Itoa(d.core.Settings().CaptureLines)}
	return []mcpserver.Tool{
		read.tool("list_panes", policy.List, handle(d, d.listPanes), "List the panes of the target's window, or every pane."),
		read.tool("get_pane_info", policy.List, handle(d, d.getPaneInfo),
			"Describe a pane: its program, directory, size and state. Gives {} if there is none."),
		readPane,
		read.tool("search_pane", policy.Capture, handle(d, d.searchPane), "Find the lines of a pane's history and screen that match, oldest first."),
		destructive.tool("clear_pane", policy.Reset, handle(d, d.clearPane), "Reset a pane's terminal, which blanks its screen."),
	}
}

type pane struct {
	ID          tmuxsvc.PaneID    `json:"id"`
	Index       int               `json:"index"`
	Active      bool              `json:"active"`
	Width       int               `json:"width"`
	Height      int               `json:"height"`
	Command     string            `json:"current_command"`
	Path        string            `json:"current_path"`
	PID         int               `json:"pid"`
	HistorySize int               `json:"history_size"`
	Dead        bool              `json:"dead"`
	Zoomed      bool              `json:"zoomed"`
	Window      tmuxsvc.WindowID  `json:"window_id"`
	Session     tmuxsvc.SessionID `json:"session_id"`
	AlternateOn bool              `json:"alternate_on"`
	InMode      bool              `json:"in_mode"`
}

func paneOf(p tmuxsvc.PaneDetail) pane {
	return pane{
		ID: p.ID, Index: p.Index, Active: p.Active, Width: p.Width, Height: p.Height,
		Command: p.Command, Path: p.Cwd, PID: p.PID, HistorySize: p.HistorySize, Dead: p.Dead, Zoomed: p.Zoomed,
		Window: p.Window, Session: p.Session, AlternateOn: p.AlternateScreen, InMode: p.InMode,
	}
}

func (d py) describePane(ctx context.Context, ref core.Ref) (any, error) {
	view, err := d.core.Layout.Describe(ctx, ref, tmuxsvc.PaneLevel)
	return paneOf(view.Pane), err
}

func (d py) getPaneInfo(ctx context.Context, ref core.Ref, _ targetIn) (any, error) {
	return orEmpty(d.describePane(ctx, ref))
}

type listPanesIn struct {
	targetIn
	AllPanes bool `json:"all_panes" default:"false"`
}

func (d py) listPanes(ctx context.Context, ref core.Ref, in listPanesIn) (_ any, err error) {
	var at tmuxsvc.Pane
	if !in.AllPanes {
		at, err = d.core.Layout.Find(ctx, ref, tmuxsvc.WindowLevel)
	}
	var panes []tmuxsvc.PaneDetail
	if err == nil {
		panes, err = d.core.Layout.PaneDetails(ctx, ref.Server)
	}
	return records(panes, err, paneOf, func(p tmuxsvc.PaneDetail) bool {
		inWindow := p.Window == at.Window && p.Session == at.Session
		return in.AllPanes || inWindow
	})
}

const (
	noScrollback = "A full-screen program has this pane on the alternate screen, which has no scrollback: "
	historyFull  = "The pane's history is full, so tmux may have dropped its oldest lines."
)

type readPaneIn struct {
	targetIn
	Lines         int  `json:"lines" desc:"Rows of history to read above the screen"`
	FullHistory   bool `json:"full_history" default:"false" desc:"Read all of the history"`
	IncludeColors bool `json:"include_colors" default:"false" desc:"Keep colours, as escape sequences"`
	Start         int  `json:"start" default:"0" desc:"The first row, in place of lines; negative rows are history"`
	End           int  `json:"end" default:"0" desc:"The last row; 0 for the bottom of the screen"`
	JoinWrapped   bool `json:"join_wrapped" default:"false" desc:"Rejoin lines that the pane's width split"`
}

type readPaneOut struct {
	Pane        string `json:"pane_id"`
	HistorySize int    `json:"history_size"`
	Lines       int    `json:"lines_returned"`
	Truncated   bool   `json:"truncated"`
	Scrollback  bool   `json:"scrollback_available"`
	AlternateOn bool   `json:"alternate_on"`
	Text        string `json:"text"`
	Warning     string `json:"warning,omitempty"`
	Error       string `json:"error,omitempty"`
}

func (d py) readPane(ctx context.Context, ref core.Ref, in readPaneIn) (any, error) {
	opts := tmuxsvc.CaptureOptions{Escapes: in.IncludeColors, Join: in.JoinWrapped, AllHistory: in.FullHistory}
	switch {
	case in.FullHistory:
	case in.End != 0:
		opts.Start, opts.End = in.Start, &in.End
	case in.Start != 0:
		opts.Start = in.Start
	default:
		opts.Start = -max(in.Lines, 0)
	}
	screen, err := d.core.Panes.Capture(ctx, ref, opts)
	if fromTmux(err) {
		return readPaneOut{Pane: string(ref.Target), Scrollback: true, Error: d.errorText(ctx, ref, err)}, nil
	}
	out := readPaneOut{
		Pane: screen.Pane.ID.String(), HistorySize: screen.HistorySize, Lines: strings.Count(screen.Text, "\n"),
		Truncated:  !in.FullHistory && in.Lines > 0 && screen.HistorySize > in.Lines,
		Scrollback: !screen.Pane.AlternateScreen, AlternateOn: screen.Pane.AlternateScreen, Text: screen.Text,
	}
	if in.FullHistory && screen.MayHaveDropped() {
		out.Warning = historyFull
	}
	if out.AlternateOn {
		out.Truncated, out.Warning = opts.AllHistory || opts.Start < 0, noScrollback+"what it showed earlier cannot be read."
	}
	return out, err
}

type searchPaneIn struct {
	targetIn
	Pattern    string `json:"pattern" desc:"A case-sensitive regular expression (RE2), tried on each row"`
	MaxResults int    `json:"max_results" default:"50"`
}

type match struct {
	Line int    `json:"line_no"`
	Text string `json:"text"`
}

type searchPaneOut struct {
	Pane       tmuxsvc.PaneID `json:"pane_id"`
	Total      int            `json:"total_matches"`
	Searched   int            `json:"searched_lines"`
	Scrollback bool           `json:"scrollback_available"`
	Matches    []match        `json:"matches"`
	Warning    string         `json:"warning,omitempty"`
}

// noSearch is the result for an empty pattern.
type noSearch struct {
	Pane    tmuxsvc.Target `json:"pane_id"`
	Total   int            `json:"total_matches"`
	Matches []match        `json:"matches"`
}

func (noSearch) oneLine() {}

func (d py) searchPane(ctx context.Context, ref core.Ref, in searchPaneIn) (any, error) {
	if in.Pattern == "" {
		return noSearch{Pane: ref.Target}, nil
	}
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return nil, fmt.Errorf("pattern: %w", err)
	}
	screen, err := d.core.Panes.Capture(ctx, ref, tmuxsvc.CaptureOptions{AllHistory: true})
	if err != nil {
		return nil, err
	}
	rows := strings.Split(strings.TrimSuffix(screen.Text, "\n"), "\n")
	out := searchPaneOut{Pane: screen.Pane.ID, Searched: len(rows), Scrollback: !screen.Pane.AlternateScreen}
	for i, row := range rows {
		if pattern.MatchString(row) {
			out.Matches = append(out.Matches, match{i + 1, row})
		}
	}
	found := len(out.Matches)
	out.Total = min(found, max(in.MaxResults, 1))
	out.Matches = out.Matches[:out.Total]
	switch {
	case found > out.Total:
		out.Warning = fmt.Sprintf("%d lines match; raise max_results for the later ones.", found)
	case screen.Pane.AlternateScreen:
		out.Warning = noScrollback + "of what it has drawn, only the visible screen was searched."
	case screen.MayHaveDropped():
		out.Warning = historyFull
	}
	return out, nil
}

type clearPaneIn struct {
	targetIn
	ClearHistory bool `json:"clear_history" default:"true" desc:"Drop its scrollback too"`
}

func (d py) clearPane(ctx context.Context, ref core.Ref, in clearPaneIn) (any, error) {
	_, err := d.core.Panes.Clear(ctx, ref, in.ClearHistory)
	return struct {
		done
		ClearHistory bool `json:"clear_history"`
	}{newDone("cleared", ref), in.ClearHistory}, err
}
