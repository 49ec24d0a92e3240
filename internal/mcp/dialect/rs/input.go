package rs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// In a build without them, these tools keep their names, which a tool filter may
// hold. They get no handlers, so the linker drops the code.

func (d *rs) inputTools() []tool {
	var keys, hex, paste mcpserver.Handler
	if policy.HasRawInput {
		keys, hex, paste = mcpserver.Typed(d.sendKeys), mcpserver.Typed(d.sendHex), mcpserver.Typed(d.pasteText)
	}
	return []tool{{
		name: "send-keys", doing: "sending keys", groups: policy.Interactive, hints: mcpserver.Destructive | mcpserver.OpenWorld, handler: keys,
		description: "Type text, or press one key, in a pane. For prompts, REPLs and editors; use execute-command for commands.",
	}, {
		name: "send-hex", doing: "sending hex", groups: policy.Interactive, hints: mcpserver.Destructive | mcpserver.OpenWorld, handler: hex,
		description: "Send raw bytes to a pane, such as an escape sequence that has no key name.",
	}, {
		name: "paste-text", doing: "pasting text", groups: policy.Interactive, hints: mcpserver.Destructive | mcpserver.OpenWorld, handler: paste,
		description: "Paste text into a pane, without Enter. A program that knows bracketed paste takes many lines as one piece.",
	}}
}

var specialKeys = []struct{ suffix, key, description string }{
	{"cancel", "C-c", "Press Ctrl-C, to interrupt what a pane runs."},
	{"eof", "C-d", "Press Ctrl-D, to end a program's input. At a shell's prompt it ends the shell."},
	{"escape", "Escape", "Press Escape in a pane."},
	{"enter", "Enter", "Press Enter in a pane."},
	{"tab", "Tab", "Press Tab in a pane."},
	{"backspace", "BSpace", "Press Backspace in a pane."},
	{"up", "Up", "Press the up arrow in a pane."},
	{"down", "Down", "Press the down arrow in a pane."},
	{"left", "Left", "Press the left arrow in a pane."},
	{"right", "Right", "Press the right arrow in a pane."},
	{"page-up", "PPage", "Press Page Up in a pane."},
	{"page-down", "NPage", "Press Page Down in a pane."},
	{"home", "Home", "Press Home in a pane."},
	{"end", "End", "Press End in a pane."},
}

func (d *rs) specialKeyTools() []tool {
	tools := make([]tool, len(specialKeys))
	for i, k := range specialKeys {
		tools[i] = tool{name: "send-" + k.suffix, doing: "sending " + k.key, description: k.description, groups: policy.SpecialKeys, hints: mcpserver.Destructive | mcpserver.OpenWorld}
		if policy.HasSpecialKeys {
			tools[i].handler = mcpserver.Typed(func(ctx context.Context, in paneIn) (string, error) {
				return fmt.Sprintf("%s sent to pane %s", k.key, in.Pane), d.send(ctx, in, core.Input{Strokes: []tmuxsvc.Stroke{press(k.key)}})
			})
		}
	}
	return tools
}

func press(key string) tmuxsvc.Stroke { return tmuxsvc.Stroke{Kind: tmuxsvc.Pressed, Text: key} }

func characters(text string) []tmuxsvc.Stroke {
	var strokes []tmuxsvc.Stroke
	for character := range strings.SplitSeq(text, "") {
		strokes = append(strokes, tmuxsvc.Stroke{Text: character})
	}
	return strokes
}

// send sends input to a pane. Paced typing does not block later calls.
func (d *rs) send(ctx context.Context, in paneIn, input core.Input) error {
	if input.Pause > 0 {
		mcpserver.Queued(ctx)
	}
	input.InMode = core.IgnoreMode
	d.noteScreen(ctx, d.pane(in))
	_, err := d.core.Panes.Send(ctx, d.pane(in), input)
	return err
}

type keysIn struct {
	paneIn
	Keys    string `json:"keys" required:"true" desc:"Text, or one key's name: Enter, C-c, Up, F5..."`
	Literal bool   `json:"literal" desc:"Type it even if it is a key's name"`
	Enter   bool   `json:"enter" desc:"Press Enter after each repetition"`
	Repeat  int    `json:"repeat" default:"1" min:"0" max:"10000"`
	DelayMS int64  `json:"delayMs" min:"0" desc:"The pause between repetitions and, if literal, between characters"`
}

func (d *rs) sendKeys(ctx context.Context, in keysIn) (string, error) {
	repeat := max(in.Repeat, 1)
	if limit := d.core.Settings().MaxCommand; int64(len(in.Keys))*int64(repeat) > limit {
		return "", fmt.Errorf("keys and repeat make more than %d bytes (TMUX_MCP_MAX_COMMAND); use paste-text", limit)
	}
	once := []tmuxsvc.Stroke{tmuxsvc.KeyOrText(in.Keys)}
	if in.Literal && in.DelayMS > 0 {
		once = characters(in.Keys)
	} else if in.Literal {
		once = []tmuxsvc.Stroke{{Text: in.Keys}}
	}
	if in.Enter {
		once = append(once, press("Enter"))
	}
	input := core.Input{Strokes: slices.Repeat(once, repeat), Pause: milliseconds(in.DelayMS)}
	return fmt.Sprintf("Keys sent to pane %s", in.Pane), d.send(ctx, in.paneIn, input)
}

type hexIn struct {
	paneIn
	Hex string `json:"hex" required:"true" desc:"Bytes with spaces between them, as in 1b 5b 41; not 08, 15, 17 or 7f"`
}

func (in hexIn) bytes() ([]byte, error) {
	var raw []byte
	for token := range strings.FieldsSeq(in.Hex) {
		b, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(token), "0x"), 16, 8)
		switch {
		case err != nil:
			return nil, fmt.Errorf("invalid hex byte %.20q; give bytes from 00 to ff with spaces between them", token)
		case b == 0x08 || b == 0x15 || b == 0x17 || b == 0x7f:
			return nil, fmt.Errorf("send-hex rejects line-editing control byte 0x%02x; press that key with send-keys or send-backspace", b)
		}
		raw = append(raw, byte(b))
	}
	if len(raw) == 0 {
		return nil, errors.New("invalid hex: there are no bytes to send")
	}
	return raw, nil
}

func (d *rs) sendHex(ctx context.Context, in hexIn) (string, error) {
	raw, err := in.bytes()
	if err == nil {
		err = d.send(ctx, in.paneIn, core.Input{Strokes: []tmuxsvc.Stroke{{Text: string(raw)}}})
	}
	return fmt.Sprintf("Hex bytes sent to pane %s", in.Pane), err
}

type pasteIn struct {
	paneIn
	Content string `json:"content" required:"true"`
}

func (d *rs) pasteText(ctx context.Context, in pasteIn) (string, error) {
	paste := tmuxsvc.Stroke{Kind: tmuxsvc.Pasted, Text: in.Content, Bracket: true}
	return fmt.Sprintf("Pasted text into pane %s", in.Pane), d.send(ctx, in.paneIn, core.Input{Strokes: []tmuxsvc.Stroke{paste}})
}
