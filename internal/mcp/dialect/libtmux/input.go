package libtmux

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) inputTools() []mcpserver.Tool {
	var keys, batch, text, buffer mcpserver.Handler
	if policy.HasRawInput {
		keys, batch, text, buffer = withTarget(d, d.sendKeys), mcpserver.Typed(d.sendKeysBatch), withTarget(d, d.pasteText), withTarget(d, d.pasteBuffer)
	}
	return []mcpserver.Tool{
		typing.tool("send_keys", policy.RawInput, keys,
			"Type text into a pane, or press one key. For REPLs, editors and control keys; use run_command for shell commands."),
		typing.tool("send_keys_batch", policy.RawInput, batch, "Do several send_keys in order, to one pane or many."),
		typing.tool("paste_text", policy.Interactive, text, "Paste text of any number of lines into a pane, with no Enter after it."),
		typing.tool("paste_buffer", policy.Interactive, buffer, "Paste a buffer from load_buffer into a pane. The buffer stays."),
	}
}

func (d *libtmux) send(ctx context.Context, target resolved, strokes ...tmuxsvc.Stroke) error {
	_, err := d.core.Panes.Send(ctx, target.Ref, core.Input{Strokes: strokes, InMode: core.IgnoreMode, Watched: true})
	return err
}

type keysIn struct {
	Keys            string `json:"keys" required:"true" desc:"Text, or the name of one key, such as C-c or Up"`
	Enter           bool   `json:"enter" default:"true" desc:"Press Enter afterwards"`
	Literal         bool   `json:"literal" default:"false" desc:"Type it as text even if it names a key"`
	SuppressHistory bool   `json:"suppress_history" default:"false" desc:"Put a space before it, which makes it text"`
}

func (in keysIn) strokes() []tmuxsvc.Stroke {
	first := tmuxsvc.Stroke{Text: in.Keys}
	if in.SuppressHistory {
		first.Text = " " + in.Keys
	} else if !in.Literal && len(in.Keys) > 1 {
		first = tmuxsvc.KeyOrText(in.Keys)
	}
	if in.Enter {
		// As a character, so that text can still be entered where special keys are denied.
		return []tmuxsvc.Stroke{first, {Text: "\r"}}
	}
	return []tmuxsvc.Stroke{first}
}

type sendKeysIn struct {
	keysIn
	paneIn
}

func (d *libtmux) sendKeys(ctx context.Context, target resolved, in sendKeysIn) (string, error) {
	return fmt.Sprint("Keys sent to pane ", target.pane.ID), d.send(ctx, target, in.strokes()...)
}

type sendKeysBatchIn struct {
	Operations []struct {
		keysIn
		paneNames
	} `json:"operations" required:"true"`
	onErrorIn
	Timeout *float64 `json:"timeout" desc:"Seconds for the whole batch"`
	socketIn
}

type keysResult struct {
	step
	Pane *string `json:"pane_id"`
}

type sendKeysBatchOut struct {
	Results []keysResult `json:"results"`
	batchCounts
}

func (d *libtmux) sendKeysBatch(ctx context.Context, in sendKeysBatchIn) (out sendKeysBatchOut, _ error) {
	if len(in.Operations) == 0 {
		return out, errors.New("operations must not be empty")
	}
	within := ctx
	if in.Timeout != nil {
		var cancel context.CancelFunc
		within, cancel = context.WithTimeoutCause(ctx, dialect.Seconds(*in.Timeout), fmt.Errorf("batch execution exceeded timeout of %ss", pythonFloat(*in.Timeout)))
		defer cancel()
	}
	for i, op := range in.Operations {
		start, err := time.Now(), context.Cause(within)
		var target resolved
		pane := op.PaneID // as given, for an operation that is not even tried
		if err == nil {
			target, err = d.find(within, paneIn{op.paneNames, in.socketIn}.selector())
			pane = target.pane.ID.String()
		}
		if err == nil {
			err = d.send(within, target, op.strokes()...)
		}
		out.Results = append(out.Results, keysResult{stepOf(i, start, "send_keys", err), orNull(pane)})
		if !out.count(i, err, in.onErrorIn) || ctx.Err() != nil {
			break
		}
	}
	return out, context.Cause(ctx)
}

type bracketIn struct {
	Bracket bool `json:"bracket" default:"true" desc:"Mark it as a paste, to a program that asks for that"`
}

type pasteTextIn struct {
	Text string `json:"text" required:"true"`
	bracketIn
	paneIn
}

func (d *libtmux) pasteText(ctx context.Context, target resolved, in pasteTextIn) (string, error) {
	err := d.send(ctx, target, tmuxsvc.Stroke{Kind: tmuxsvc.Pasted, Text: in.Text, Bracket: in.Bracket})
	return fmt.Sprint("Text pasted to pane ", target.pane.ID), err
}

type pasteBufferIn struct {
	bufferIn
	bracketIn
	paneIn
}

func (d *libtmux) pasteBuffer(ctx context.Context, target resolved, in pasteBufferIn) (string, error) {
	err := d.send(ctx, target, tmuxsvc.Stroke{Kind: tmuxsvc.PastedBuffer, Text: in.Name, Bracket: in.Bracket})
	return fmt.Sprintf("Buffer '%s' pasted to pane %s", in.Name, target.pane.ID), err
}
