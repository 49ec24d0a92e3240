package native

import (
	"context"
	"encoding/hex"
	"errors"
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
	Screen          bool     `json:"screen" desc:"Get all of it"`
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
		Description: "Type into a pane, and get what is new on its screen. For prompts, REPLs and editors; use run for commands.",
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
	var seen core.SeenScreen
	input.Before = func(pane tmuxsvc.Pane) { seen = n.seenScreen(ctx, in, pane.ID) }
	if in.ExitCopyMode {
		input.InMode = core.LeaveMode
	}
	pane, err := n.core.Panes.Send(ctx, in.ref(), input)
	if err != nil {
		return sendOut{}, err
	}
	unseen, err := n.core.Panes.Unseen(ctx, in.ref().To(pane.ID.Target()), seen)
	if err != nil {
		mcpserver.Warn(ctx, "the input was sent, but the screen could not be read afterwards: "+err.Error())
	} else {
		n.reported.screens.put(ctx, n.paneOn(ctx, in.Server, pane.ID), unseen.Seen)
	}
	if unseen.Missed || len(unseen.Text) > maxOutput {
		mcpserver.Warn(ctx, "this is only the end of the text; read with lines and max_bytes gives more")
	}
	return sendOut{termtext.Tail(unseen.Text, maxOutput), pane.ID, unseen.AlternateScreen}, nil
}

// seenScreen returns what the reply need not repeat: the screen after the last send, so that
// a late answer is not lost, or else the screen before this input.
func (n native) seenScreen(ctx context.Context, in sendIn, pane tmuxsvc.PaneID) core.SeenScreen {
	if in.Screen {
		return core.SeenScreen{}
	}
	if seen, found := n.reported.screens.take(ctx, n.paneOn(ctx, in.Server, pane)); found {
		return seen
	}
	now, _ := n.core.Panes.Unseen(ctx, in.ref().To(pane.Target()), core.SeenScreen{}) // on an error, the reply has the whole screen
	return now.Seen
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
