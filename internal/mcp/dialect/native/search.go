package native

import (
	"context"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	// matchContext is how much of its line surrounds a match on each side.
	matchContext = 120
	// maxSnippet keeps a page small when a regex matches a great deal.
	maxSnippet = 2 << 10
)

type searchIn struct {
	Pattern    string       `json:"pattern" required:"true"`
	Mode       buffers.Mode `json:"mode" enum:"literal,regex,fuzzy" default:"literal"`
	IgnoreCase bool         `json:"ignore_case"`
	Limit      int          `json:"limit" default:"50" min:"1" max:"1000"`
	sourceIn
}

type searchOut struct {
	Matches []match `json:"matches"`
	// NextCursor is there only while Truncated, so that paging until it is absent ends.
	NextCursor core.Cursor `json:"next_cursor,omitzero"`
	Truncated  bool        `json:"truncated"`
	Notes      []string    `json:"notes,omitempty"`
}

type match struct {
	Text   string      `json:"text"`
	Cursor core.Cursor `json:"cursor"`
	Offset int64       `json:"offset"`
	Length int         `json:"length"`
	Score  float64     `json:"score,omitempty"`
}

func (n native) searchTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "search",
		Description: "Search a pane's scrollback, a command's whole output or a buffer. Gives cursors for read.",
		Policy:      policy.Tool{Groups: readsText, Profile: policy.ProfileRead},
		Hints:       mcpserver.ReadOnly,
		Handler:     mcpserver.Typed(n.search),
	}
}

func (n native) search(ctx context.Context, in searchIn) (out searchOut, err error) {
	if err := in.check(); err != nil {
		return out, err
	}
	search := core.Search{From: in.Cursor, MaxMatches: in.Limit, Context: matchContext}
	search.Searcher, err = buffers.Compile(buffers.Query{Pattern: in.Pattern, Mode: in.Mode, IgnoreCase: in.IgnoreCase, Threshold: buffers.DefaultThreshold})
	var found core.Matches
	switch {
	case err != nil:
	case in.CommandID != "":
		found, err = n.core.Commands.SearchOutput(ctx, in.CommandID, search)
	case in.Buffer != "":
		found, err = n.core.Buffers.Search(ctx, in.Server, in.Buffer, search)
	default:
		var screen tmuxsvc.Screen
		screen, found, err = n.core.Panes.Search(ctx, in.ref(), search)
		if screen.Pane.AlternateScreen {
			out.Notes = []string{noScrollback}
		} else if screen.MayHaveDropped() {
			out.Notes = []string{"The pane's scrollback is full, so its oldest lines may be gone. A command's whole output is searched by its command_id."}
		}
	}
	for _, m := range found.Matches {
		out.Matches = append(out.Matches, match{termtext.Head(m.Snippet, maxSnippet), m.Cursor, m.Offset, m.Length, m.Score})
	}
	out.Truncated = found.More
	if found.More {
		out.NextCursor = found.Next
	}
	out.Notes = append(out.Notes, found.Notes...)
	if found.LongMatchPossible {
		out.Notes = append(out.Notes, buffers.LongMatchNote)
	}
	if found.SkippedLines > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("%d lines were too long for a fuzzy search.", found.SkippedLines))
	}
	return out, err
}
