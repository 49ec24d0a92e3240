package py

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d py) inputTools() []mcpserver.Tool {
	var text, key mcpserver.Handler
	if policy.HasRawInput {
		text = handle(d, d.sendKeys)
	}
	if policy.HasSpecialKeys {
		key = handle(d, d.sendSpecialKey)
	}
	return []mcpserver.Tool{
		input.tool("send_keys", policy.Interactive, text,
			"Type literal text into a pane. For prompts, REPLs and editors; use run_command for shell commands."),
		input.tool("send_special_key", policy.SpecialKeys, key, "Press a key in a pane."),
	}
}

type modeIn struct {
	ExitCopyMode bool `json:"exit_copy_mode" default:"false" desc:"Leave copy-mode first, though a person may be scrolling; otherwise such a pane is refused"`
}

func (in modeIn) rule() core.ModeRule {
	if in.ExitCopyMode {
		return core.LeaveMode
	}
	return core.RefuseMode
}

type sendKeysIn struct {
	targetIn
	Keys  string `json:"keys" desc:"The text; a key's name is typed as text too"`
	Enter bool   `json:"enter" default:"false" desc:"Press Enter after it"`
	modeIn
}

func (d py) sendKeys(ctx context.Context, ref core.Ref, in sendKeysIn) (any, error) {
	var strokes []tmuxsvc.Stroke
	if in.Keys != "" {
		strokes = append(strokes, tmuxsvc.Stroke{Text: in.Keys})
	}
	if in.Enter {
		strokes = append(strokes, tmuxsvc.Stroke{Kind: tmuxsvc.Pressed, Text: "Enter"})
	}
	_, err := d.core.Panes.Send(ctx, ref, core.Input{Strokes: strokes, InMode: in.rule()})
	if len(strokes) == 0 {
		return status{"no_op"}, err
	}
	return struct {
		done
		Keys  string `json:"keys"`
		Enter bool   `json:"enter"`
	}{newDone("sent", ref), in.Keys, in.Enter}, err
}

type sendSpecialKeyIn struct {
	targetIn
	Key    string `json:"key" default:"Enter" desc:"A character or a name such as Escape, Tab, Up or F5, after any of C-, M- and S-; or Prefix for tmux's prefix key"`
	Repeat int    `json:"repeat" default:"1" desc:"Up to 10000"`
	modeIn
	PrefixOverride string `json:"prefix_override" desc:"The key that Prefix stands for, as for a nested tmux"`
}

func (d py) sendSpecialKey(ctx context.Context, ref core.Ref, in sendSpecialKeyIn) (_ any, err error) {
	key := cmp.Or(strings.TrimSpace(in.Key), in.Key)
	if strings.EqualFold(key, "Prefix") {
		key = strings.TrimSpace(in.PrefixOverride)
		if key == "" {
			if key, err = d.prefix(ctx, ref); err != nil {
				return nil, err
			}
		}
	}
	const maxRepeat = 10_000
	stroke := tmuxsvc.Stroke{Kind: tmuxsvc.Pressed, Text: key}
	if err := stroke.Check(); err != nil {
		return nil, fmt.Errorf("unknown key name: '%.32s' is %w", key, err)
	}
	if in.Repeat > maxRepeat {
		return nil, fmt.Errorf("repeat must be at most %d", maxRepeat)
	}
	strokes := slices.Repeat([]tmuxsvc.Stroke{stroke}, max(in.Repeat, 1))
	_, err = d.core.Panes.Send(ctx, ref, core.Input{Strokes: strokes, InMode: in.rule()})
	return struct {
		done
		Key    string `json:"key"`
		Repeat int    `json:"repeat"`
	}{newDone("sent_special", ref), key, in.Repeat}, err
}

func (d py) prefix(ctx context.Context, ref core.Ref) (string, error) {
	options, err := d.core.Options.List(ctx, ref, tmuxsvc.Scope{Global: true}, "prefix", false)
	if len(options) == 0 {
		return "", cmp.Or(err, errors.New("tmux has no prefix key"))
	}
	return options[0].Value, nil
}
