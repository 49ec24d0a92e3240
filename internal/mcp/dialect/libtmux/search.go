package libtmux

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) searchTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		readonly.tool("search_panes", policy.Capture, mcpserver.Typed(d.searchPanes),
			"Find the panes, in a session or anywhere, that show some text, with the lines that hold it."),
	}
}

type patternOptions struct {
	Regex     bool `json:"regex" default:"false" desc:"Read patterns as regular expressions (RE2), not as plain text"`
	MatchCase bool `json:"match_case" default:"false"`
}

func (o patternOptions) compile(pattern string) (*regexp.Regexp, error) {
	if !o.Regex {
		pattern = regexp.QuoteMeta(pattern)
	}
	if !o.MatchCase {
		pattern = "(?i)" + pattern
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, refuse("Invalid regex pattern: %v", err)
	}
	return compiled, nil
}

func matching(text string, patterns ...*regexp.Regexp) []string {
	return slices.DeleteFunc(strings.Split(core.TrimCapture(text), "\n"), func(line string) bool {
		return !slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(line) })
	})
}

type searchPanesIn struct {
	Pattern string `json:"pattern" required:"true"`
	patternOptions
	Start    int  `json:"content_start" desc:"The first row: 0 is the top of the screen, and history is negative"`
	End      *int `json:"content_end" desc:"The last row"`
	MaxLines int  `json:"max_matched_lines_per_pane" default:"50" desc:"The last ones are kept"`
	Limit    *int `json:"limit" default:"500" nullable:"true" desc:"Panes to return; null for all"`
	Offset   int  `json:"offset" default:"0" desc:"Matching panes to skip"`
	sessionIn
}

type match struct {
	paneFields
	Window      tmuxsvc.WindowID  `json:"window_id"`
	WindowName  string            `json:"window_name"`
	Session     tmuxsvc.SessionID `json:"session_id"`
	SessionName string            `json:"session_name"`
	Lines       []string          `json:"matched_lines"`
}

type searchPanesOut struct {
	Matches   []match          `json:"matches"`
	Truncated bool             `json:"truncated"`
	LeftOut   []tmuxsvc.PaneID `json:"truncated_panes"`
	Total     int              `json:"total_panes_matched"`
	Offset    int              `json:"offset"`
	Limit     *int             `json:"limit"`
}

func (d *libtmux) searchPanes(ctx context.Context, in searchPanesIn) (searchPanesOut, error) {
	out := searchPanesOut{Offset: in.Offset, Limit: in.Limit}
	limit := *cmp.Or(in.Limit, new(-1))
	pattern, err := in.compile(in.Pattern)
	if err != nil {
		return out, err
	}
	panes, err := d.panesIn(ctx, in.selector())
	if err != nil {
		return out, err
	}
	slices.SortStableFunc(panes, func(a, b tmuxsvc.PaneDetail) int { return cmp.Compare(a.ID.Number(), b.ID.Number()) })
	server := d.server(in.SocketName)
	caller, room := d.caller(ctx, server), maxResponse
	for _, p := range slices.CompactFunc(panes, func(a, b tmuxsvc.PaneDetail) bool { return a.ID == b.ID }) {
		screen, err := d.core.Panes.Capture(ctx, core.Ref{Server: server, Target: p.InSession()}, tmuxsvc.CaptureOptions{Start: in.Start, End: in.End, Join: true})
		if tmuxsvc.IsMissing(err) {
			continue // it has just ended
		} else if err != nil {
			return out, err
		}
		found := matching(screen.Text, pattern)
		if len(found) == 0 {
			continue
		}
		out.Total++
		switch {
		case out.Total <= in.Offset:
		case room <= 0 || len(out.Matches) == limit:
			out.Truncated, out.LeftOut = true, append(out.LeftOut, p.ID)
		default:
			tail := lastLines(&in.MaxLines).Keep(strings.Join(found, "\n") + "\n")
			out.Matches = append(out.Matches, match{caller.fieldsOf(p), p.Window, p.WindowName, p.Session, p.SessionName, tail.Split()})
			out.Truncated, room = out.Truncated || tail.Truncated(), room-len(tail.Text)
		}
	}
	return out, nil
}
