package libtmux

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) readTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		readonly.tool("capture_pane", policy.Capture, withTarget(d, d.capturePane), "Read a pane's screen, or a range of its rows, as text."),
		alwaysLoaded(readonly.tool("snapshot_pane", policy.Capture, withTarget(d, d.snapshotPane),
			"Read a pane's screen with its state: the cursor, the program, copy-mode and size.")),
		readonly.tool("capture_since", policy.Capture, mcpserver.Typed(d.captureSince),
			"Read a pane's screen and get a cursor; given that cursor, read only the rows that are new or changed."),
		readonly.tool("display_message", policy.Inspect, withTarget(d, d.displayMessage), "Expand a tmux format for a pane, and return the text. Nothing is shown."),
	}
}

// maxResponse is about the most text that one result holds.
const maxResponse = 1_000_000

func lastLines(maxLines *int) core.TailLimit {
	return core.TailLimit{Lines: *cmp.Or(maxLines, new(-1)), Bytes: maxResponse}
}

type maxLinesIn struct {
	MaxLines *int `json:"max_lines" default:"500" nullable:"true" desc:"Keep only this many lines from the end; null for all"`
}

// lines returns a capture without its trailing spaces and blank lines.
func lines(screen tmuxsvc.Screen) string { return strings.TrimRight(screen.Text, " \n") }

type capturePaneIn struct {
	paneIn
	Start int  `json:"start" desc:"The first row: 0 is the top of the screen, and history is negative"`
	End   *int `json:"end" desc:"The last row"`
	maxLinesIn
}

func (d *libtmux) capturePane(ctx context.Context, target resolved, in capturePaneIn) (string, error) {
	screen, err := d.core.Panes.Capture(ctx, target.Ref, tmuxsvc.CaptureOptions{Start: in.Start, End: in.End})
	tail := lastLines(in.MaxLines).Keep(lines(screen))
	if tail.Truncated() {
		return fmt.Sprintf("[... truncated %d lines ...]\n%s", tail.DroppedLines, tail.Text), err
	}
	return tail.Text, err
}

type snapshotPaneIn struct {
	paneIn
	maxLinesIn
}

type content struct {
	Content        string `json:"content"`
	Truncated      bool   `json:"content_truncated"`
	TruncatedLines int    `json:"content_truncated_lines"`
}

func contentOf(tail core.Tail) content {
	return content{tail.Text, tail.Truncated(), tail.DroppedLines}
}

type snapshot struct {
	paneFields
	content
	CursorX        int     `json:"cursor_x"`
	CursorY        int     `json:"cursor_y"`
	Width          int     `json:"pane_width"`
	Height         int     `json:"pane_height"`
	PID            string  `json:"pane_pid"`
	Dead           bool    `json:"pane_dead"`
	AlternateOn    bool    `json:"alternate_on"`
	InMode         bool    `json:"pane_in_mode"`
	Mode           *string `json:"pane_mode"`
	ScrollPosition *int    `json:"scroll_position"`
	HistorySize    int     `json:"history_size"`
	Title          *string `json:"title"`
}

func (d *libtmux) snapshotPane(ctx context.Context, target resolved, in snapshotPaneIn) (snapshot, error) {
	screen, err := d.core.Panes.Capture(ctx, target.Ref, tmuxsvc.CaptureOptions{})
	if err != nil {
		return snapshot{}, err
	}
	view, err := d.core.Layout.Describe(ctx, target.Ref, tmuxsvc.PaneLevel)
	p := view.Pane
	out := snapshot{
		paneFields: d.caller(ctx, target.Server).fieldsOf(p), content: contentOf(lastLines(in.MaxLines).Keep(lines(screen))),
		CursorX: screen.CaretX, CursorY: screen.CaretY, Width: p.Width, Height: p.Height, PID: fmt.Sprint(p.PID), Dead: p.Dead,
		AlternateOn: screen.Pane.AlternateScreen, InMode: p.InMode, Mode: orNull(p.Mode), HistorySize: screen.HistorySize, Title: orNull(p.Title),
	}
	if p.InMode {
		out.ScrollPosition = &p.ScrollPosition
	}
	return out, err
}

// cursorPrefix names the cursor's format, which is a [core.Mark] as JSON in base64.
const cursorPrefix = "capture-since-v1:"

func encodeCursor(mark core.Mark) string {
	encoded, _ := json.Marshal(mark) // a mark always encodes
	return cursorPrefix + base64.RawURLEncoding.EncodeToString(encoded)
}

func decodeCursor(cursor string) (*core.Mark, error) {
	text, ours := strings.CutPrefix(strings.TrimSpace(cursor), cursorPrefix)
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	var mark core.Mark
	if !ours || err != nil || json.Unmarshal(encoded, &mark) != nil || mark.Pane.IsZero() || mark.Row < 0 {
		return nil, errors.New("invalid capture_since cursor: pass one just as an earlier result gave it, or leave it out")
	}
	return &mark, nil
}

type captureSinceIn struct {
	Cursor string `json:"cursor" desc:"From an earlier result; it names its own pane"`
	paneIn
	MaxLines *int `json:"max_lines" default:"500" nullable:"true" desc:"Keep only this many lines from the end; null for all"`
	MaxBytes *int `json:"max_bytes" default:"128000" nullable:"true"`
}

type captureSinceOut struct {
	Pane           tmuxsvc.PaneID `json:"pane_id"`
	Cursor         string         `json:"cursor"`
	Lines          []string       `json:"lines"`
	Elapsed        float64        `json:"elapsed_seconds"`
	Missed         bool           `json:"lines_missed"`
	Truncated      bool           `json:"truncated"`
	TruncatedLines int            `json:"truncated_lines"`
	TruncatedBytes int64          `json:"truncated_bytes"`
}

func (d *libtmux) captureSince(ctx context.Context, in captureSinceIn) (out captureSinceOut, err error) {
	start := time.Now()
	switch {
	case in.MaxLines != nil && *in.MaxLines <= 0:
		return out, errors.New("max_lines must be positive or None")
	case in.MaxBytes != nil && *in.MaxBytes <= 0:
		return out, errors.New("max_bytes must be positive or None")
	}
	var mark *core.Mark
	if in.Cursor != "" {
		if mark, err = decodeCursor(in.Cursor); err != nil {
			return out, err
		} else if in.paneNames == (paneNames{}) {
			in.PaneID = mark.Pane.String()
		}
	}
	target, err := d.find(ctx, in.selector())
	if err != nil {
		return out, err
	}
	update, err := d.core.Panes.Since(ctx, target.Ref, mark)
	limit := lastLines(in.MaxLines)
	limit.Bytes = min(limit.Bytes, *cmp.Or(in.MaxBytes, &limit.Bytes))
	tail := limit.Keep(strings.Join(update.Rows, "\n"))
	return captureSinceOut{
		Pane: target.pane.ID, Cursor: encodeCursor(update.Mark), Lines: tail.Split(), Elapsed: secondsSince(start), Missed: update.Missed,
		Truncated: tail.Truncated(), TruncatedLines: tail.DroppedLines, TruncatedBytes: tail.DroppedBytes,
	}, err
}

type displayMessageIn struct {
	Format string `json:"format_string" required:"true" desc:"As in #{pane_pid}. One that could run a command is refused"`
	paneIn
}

func (d *libtmux) displayMessage(ctx context.Context, target resolved, in displayMessageIn) (string, error) {
	if strings.Contains(in.Format, "#(") { // the policy refuses it too, in other words
		return "", errors.New("tmux format jobs (#(...)) are not allowed in display_message")
	}
	return d.core.Options.Expand(ctx, target.Ref, in.Format)
}
