package native

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type sendIn struct {
	Text            string   `json:"text"`
	Keys            []string `json:"keys" desc:"After the text: Enter, C-c, Up..."`
	Enter           bool     `json:"enter"`
	Paste           bool     `json:"paste"`
	Hex             string   `json:"hex" desc:"Raw bytes"`
	ExitCopyMode    bool     `json:"exit_copy_mode"`
	SuppressHistory bool     `json:"suppress_history"`
	targetIn
}

type sendOut struct {
	Text            string         `json:"text"`
	Pane            tmuxsvc.PaneID `json:"pane"`
	AlternateScreen bool           `json:"alternate_screen"`
}

func (n native) sendTool() mcpserver.Tool {
	tool := mcpserver.Tool{
		Name:        "send",
		Description: "Type into a pane, and get the settled screen. For prompts, REPLs and editors; use run for commands.",
		Policy:      policy.Tool{Groups: policy.RawInput, Profile: policy.ProfileStandard},
		Hints:       mcpserver.Destructive | mcpserver.OpenWorld,
		InOrder:     true,
	}
	if policy.HasRawInput {
		tool.Handler = mcpserver.Typed(n.send)
	}
	return tool
}

func (n native) send(ctx context.Context, in sendIn) (sendOut, error) {
	strokes, err := in.strokes()
	if err != nil {
		return sendOut{}, err
	}
	input := core.Input{Strokes: strokes, Settle: len(strokes) > 0}
	if in.ExitCopyMode {
		input.InMode = core.LeaveMode
	}
	pane, err := n.core.Panes.Send(ctx, in.ref(), input)
	if err != nil {
		return sendOut{}, err
	}
	screen, err := n.core.Panes.Capture(ctx, in.ref().To(pane.ID.Target()), tmuxsvc.CaptureOptions{Join: true})
	if err != nil {
		mcpserver.Warn(ctx, "the input was sent, but the screen could not be read afterwards: "+err.Error())
	}
	text := core.TrimCapture(screen.Text)
	if len(text) > maxOutput {
		mcpserver.Warn(ctx, fmt.Sprintf("the screen has %d bytes, and this is its end; read gives all of it", len(text)))
	}
	return sendOut{termtext.Tail(text, maxOutput), pane.ID, screen.Pane.AlternateScreen}, nil
}

func (in sendIn) strokes() ([]tmuxsvc.Stroke, error) {
	switch in.Hex { // some models pass it as a flag, like paste
	case "true":
		in.Hex, in.Text = in.Text, ""
	case "false":
		in.Hex = ""
	}
	var strokes []tmuxsvc.Stroke
	if in.Text != "" && in.SuppressHistory {
		strokes = append(strokes, tmuxsvc.Stroke{Text: " "})
	}
	if in.Text != "" && in.Paste {
		strokes = append(strokes, tmuxsvc.Stroke{Kind: tmuxsvc.Pasted, Text: in.Text, Bracket: true})
	} else if in.Text != "" {
		strokes = append(strokes, tmuxsvc.Stroke{Text: in.Text})
	}
	raw, err := parseHex(in.Hex)
	if err != nil {
		return nil, err
	} else if len(raw) > 0 {
		strokes = append(strokes, tmuxsvc.Stroke{Text: string(raw)})
	}
	for _, key := range in.Keys {
		strokes = append(strokes, tmuxsvc.Stroke{Kind: tmuxsvc.Pressed, Text: keyName(key)})
	}
	if in.Enter {
		strokes = append(strokes, tmuxsvc.Stroke{Kind: tmuxsvc.Pressed, Text: "Enter"})
	}
	if len(strokes) == 0 && !in.ExitCopyMode {
		return nil, errors.New("there is nothing to send: give text, keys, hex or enter")
	}
	return strokes, nil
}

// parseHex reads bytes that are run together, or set apart by blanks, commas, colons, 0x or \x.
func parseHex(text string) (raw []byte, err error) {
	for group := range strings.FieldsSeq(strings.NewReplacer("0x", " ", `\x`, " ", ",", " ", ":", " ").Replace(strings.ToLower(text))) {
		if raw, err = hex.AppendDecode(raw, []byte(group)); err != nil {
			return nil, errors.New("hex takes two hex digits for each byte, as in 1b5b41")
		}
	}
	return raw, nil
}

// keycaps translates the names printed on keyboards into tmux's.
var keycaps = strings.NewReplacer(
	"ctrl-", "C-", "ctrl+", "C-", "alt-", "M-", "alt+", "M-", "shift-", "S-", "shift+", "S-",
	"return", "Enter", "escape", "Escape", "esc", "Escape", "backspace", "BSpace", "arrow", "",
)

// keyName leaves a name as it is unless another spelling makes it a key.
func keyName(name string) string {
	other := keycaps.Replace(strings.ToLower(strings.TrimSpace(name)))
	if !tmuxsvc.IsKey(name) && tmuxsvc.IsKey(other) {
		return other
	}
	return name
}
