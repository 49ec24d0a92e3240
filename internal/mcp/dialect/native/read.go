package native

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// sourceIn names a text: a pane's, a command's output or a buffer.
type sourceIn struct {
	CommandID tracking.ID `json:"command_id"`
	Buffer    string      `json:"buffer"`
	Cursor    core.Cursor `json:"cursor"`
	targetIn
}

func (in sourceIn) check() error {
	given := slices.DeleteFunc([]string{in.Buffer, string(in.CommandID), string(in.Target)}, func(source string) bool { return source == "" })
	if len(given) > 1 {
		return errors.New("give only one of target, command_id and buffer")
	}
	return nil
}

// maxRead bounds a page, whatever is asked for. The rest is on the next.
const maxRead = 8 << 20

const readsText = policy.Capture | policy.Results | policy.BufferRead

type readIn struct {
	sourceIn
	Lines    int    `json:"lines" min:"0" desc:"Of a pane: its last, with scrollback"`
	MaxBytes int    `json:"max_bytes" default:"16384" min:"1"`
	Tail     bool   `json:"tail"`
	Format   string `json:"format" enum:"text,ansi,image,base64" default:"text"`
}

type readOut struct {
	Text            string          `json:"text"`
	NextCursor      core.Cursor     `json:"next_cursor,omitzero"`
	Truncated       bool            `json:"truncated"`
	TotalBytes      *int64          `json:"total_bytes,omitempty"`
	Status          tracking.Status `json:"status,omitempty"`
	Pane            tmuxsvc.PaneID  `json:"pane,omitzero"`
	AlternateScreen *bool           `json:"alternate_screen,omitempty"`
	Caret           *caret          `json:"caret,omitempty"`
	Notes           []string        `json:"notes,omitempty"`

	picture []byte
}

// caret counts from the top left of the screen.
type caret struct {
	X int `json:"x"`
	Y int `json:"y"`
}

func (n native) readTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "read",
		Description: "Read a pane's screen, a command's whole output or a buffer. With a cursor, only what follows it.",
		Policy:      policy.Tool{Groups: readsText, Profile: policy.ProfileRead},
		Hints:       mcpserver.ReadOnly,
		Handler:     mcpserver.Typed(n.read),
	}
}

func (n native) read(ctx context.Context, in readIn) (readOut, error) {
	in.MaxBytes = min(in.MaxBytes, maxRead)
	if err := mcpserver.ReserveResult(ctx, int64(in.MaxBytes)); err != nil {
		return readOut{}, err
	}
	onScreen := in.CommandID == "" && in.Buffer == "" && in.Cursor.IsZero()
	switch err := in.check(); {
	case err != nil:
		return readOut{}, err
	case in.Format == "base64" && in.Buffer == "":
		return readOut{}, errors.New("format base64 is for a buffer")
	case onScreen && in.Format == "image":
		return n.readPicture(ctx, in)
	case onScreen:
		return n.readScreen(ctx, in)
	case in.Format == "ansi" || in.Format == "image":
		return readOut{}, errors.New("formats ansi and image are for a pane, with no cursor")
	case in.Tail && in.CommandID == "" && in.Buffer == "":
		return readOut{}, errors.New("for the end of a pane, give lines and no cursor")
	}
	slice := core.Slice{From: in.Cursor, MaxBytes: in.MaxBytes, MaxLines: in.Lines, Tail: in.Tail}
	switch {
	case in.CommandID != "":
		cmd, page, err := n.core.Commands.ReadOutput(ctx, in.CommandID, slice)
		out := pageOut(page)
		out.TotalBytes, out.Status = &page.Size, cmd.Status
		if cmd.Incomplete {
			out.Notes = append(out.Notes, cmd.Notes...)
		}
		return out, err
	case in.Buffer != "":
		page, err := n.core.Buffers.Read(ctx, in.Server, in.Buffer, slice)
		out := pageOut(page)
		out.TotalBytes = &page.Size
		if in.Format == "base64" {
			out.Text = base64.StdEncoding.EncodeToString([]byte(page.Text))
		} else if !utf8.ValidString(page.Text) || strings.Contains(page.Text, "\x00") {
			out.Notes = append(out.Notes, "Some bytes are not text; format base64 gives them exactly.")
		}
		return out, err
	}
	screen, page, err := n.core.Panes.Read(ctx, in.ref(), slice)
	n.forgetScreen(ctx, in.Server, screen.Pane.ID)
	return pageOut(page).of(screen), err
}

func pageOut(page core.Page) readOut {
	out := readOut{Text: page.Text, NextCursor: page.Next, Truncated: page.More}
	if page.Missed {
		out.Notes = []string{"Some of the text after the cursor is no longer kept."}
	}
	if page.Skipped.Len() > 0 {
		out.Truncated = true
		out.Notes = append(out.Notes, leftOut(page.Skipped))
	}
	return out
}

func (out readOut) of(screen tmuxsvc.Screen) readOut {
	out.Pane, out.AlternateScreen, out.Caret = screen.Pane.ID, &screen.Pane.AlternateScreen, &caret{screen.CaretX, screen.CaretY}
	return out
}

const noScrollback = "A full-screen program has the alternate screen up, which has no scrollback."

func (n native) readScreen(ctx context.Context, in readIn) (readOut, error) {
	opts := tmuxsvc.CaptureOptions{Start: -in.Lines, Escapes: in.Format == "ansi", Join: true}
	screen, cursor, err := n.core.Panes.CaptureWithCursor(ctx, in.ref(), opts)
	text := core.TrimCapture(screen.Text)
	// Wrapped lines take several rows, so the rows asked for may hold too few whole ones.
	for err == nil && in.Lines > 0 && strings.Count(text, "\n") < in.Lines && -opts.Start < screen.HistorySize && len(text) < in.MaxBytes {
		opts.Start *= 4
		screen, cursor, err = n.core.Panes.CaptureWithCursor(ctx, in.ref(), opts)
		text = core.TrimCapture(screen.Text)
	}
	if err == nil && in.Lines > 0 && screen.Pane.AlternateScreen {
		opts.Start = 0 // what lies above belongs to the other screen
		screen, cursor, err = n.core.Panes.CaptureWithCursor(ctx, in.ref(), opts)
		text = core.TrimCapture(screen.Text)
	}
	n.forgetScreen(ctx, in.Server, screen.Pane.ID)
	text = lastLines(text, in.Lines)
	out := readOut{Text: termtext.Tail(text, in.MaxBytes), NextCursor: cursor, Truncated: len(text) > in.MaxBytes}.of(screen)
	if screen.Pane.AlternateScreen {
		out.Notes = []string{noScrollback}
	}
	if out.Truncated {
		out.Notes = append(out.Notes, "The start is cut off, and next_cursor does not lead to it: raise max_bytes, or use search.")
	}
	return out, err
}

// lastLines returns the last count lines of text, or with zero all of them.
func lastLines(text string, count int) string {
	start := len(text)
	for range count {
		start = strings.LastIndexByte(text[:start], '\n')
		if start < 0 {
			break
		}
	}
	if count == 0 {
		return text
	}
	return text[start+1:]
}
